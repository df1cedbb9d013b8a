package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var limits = []scenario{
	{"the client's Receive Maximum bounds what is in flight", only5, func(s *scene) {
		for _, qos := range []byte{1, 2} {
			o := s.fleeting()
			o.Properties.ReceiveMaximum = new(uint16(3))
			s.expectWindow(s.connect(o), qos, 3)
		}
	}},
	{"without a Receive Maximum the server chooses the window", both, func(s *scene) {
		s.expectWindow(s.client(), 1, either(s, defaultWindow, 32, 20))
	}},
	{"QoS 2 holds its place in the window until PUBCOMP", only5, func(s *scene) {
		topic, o := s.topic("a"), s.fleeting()
		o.Properties.ReceiveMaximum = new(uint16(1))
		sub, pub := s.connect(o), s.client()
		sub.Subscribe(topic, 2)
		pub.Publish(topic, "first", 2)
		pub.Publish(topic, "second", 2)
		id := sub.ExpectPublish(topic, "first", 2).PacketID
		sub.Record(id)
		sub.ExpectQuiet()
		sub.Send(&packets.Pubcomp{PacketID: id})
		sub.Take(topic, "second", 2)
	}},
	{"a smaller Receive Maximum bounds what is sent again", only5, func(s *scene) {
		topic, pub := s.topic("a"), s.client()
		o := s.absentee(topic, 1)
		sub := s.resume(o)
		var sent []*mqtttest.Message
		for _, payload := range []string{"a", "b", "c"} {
			pub.Publish(topic, payload, 1)
			sent = append(sent, sub.ExpectPublish(topic, payload, 1))
		}
		sub.Drop()
		o.Properties.ReceiveMaximum = new(uint16(1))
		sub = s.resume(o)
		if s.departs(resendWindow) {
			s.expectResent(sub, sent[0])
			s.expectResent(sub, sent[1])
			return
		}
		for _, first := range sent {
			m := s.expectResent(sub, first)
			sub.ExpectQuiet()
			sub.Ack(m)
		}
	}},
	{"a client that exceeds the server's Receive Maximum is closed", only5, func(s *scene) {
		c := s.client()
		most := stated(s, "Receive Maximum", c.Connack.Properties.ReceiveMaximum)
		unreleased := func() *packets.Publish { return &packets.Publish{Topic: s.topic("a"), QoS: 2, PacketID: c.NextID()} }
		for range most {
			c.Send(unreleased())
			equal(s, "PUBREC is an error", mqtttest.Expect[*packets.Pubrec](c).ReasonCode >= 0x80, false)
		}
		c.Send(unreleased())
		if s.departs(tooManyInFlight) {
			equal(s, "PUBREC", mqtttest.Expect[*packets.Pubrec](c).ReasonCode, 0x97)
			return
		}
		c.ExpectClosed(0x93)
	}},
	{"a message over the client's Maximum Packet Size is dropped for that client", only5, func(s *scene) {
		for qos := range byte(3) {
			topic, pub := s.topic(fmt.Sprint(qos)), s.client()
			roomy, fits := s.subscriber(topic, qos), strings.Repeat("x", 50)
			pub.Publish(topic, fits, qos)
			o := s.fleeting()
			o.Properties.MaximumPacketSize = new(uint32(roomy.Take(topic, fits, qos).Size))
			sub := s.connect(o)
			sub.Subscribe(topic, qos)
			longest := fits + either(s, packetSize, "", "x")
			pub.Publish(topic, longest+"x", qos)
			pub.Publish(topic, longest, qos)
			sub.Take(topic, longest, qos)
			roomy.Take(topic, longest+"x", qos)
		}
	}},
	{"a message dropped for its size takes no place in the window", only5, func(s *scene) {
		topic, o := s.topic("a"), s.fleeting()
		o.Properties.MaximumPacketSize, o.Properties.ReceiveMaximum = new(uint32(100)), new(uint16(1))
		sub, pub := s.connect(o), s.client()
		sub.Subscribe(topic, 1)
		pub.Publish(topic, strings.Repeat("x", 100), 1)
		pub.Publish(topic, "small", 1)
		if s.departs(droppedDelivery) {
			sub.ExpectQuiet()
			return
		}
		sub.Take(topic, "small", 1)
	}},
	{"a packet over the server's Maximum Packet Size closes the connection", both, func(s *scene) {
		most := stated(s, "Maximum Packet Size", s.connect(mqtttest.Options{}).Connack.Properties.MaximumPacketSize)
		c := s.client()
		c.SendRaw(c.Encode(message(s.topic("a"), strings.Repeat("x", int(most)), 0))[:64]) // the length says enough
		c.ExpectClosed(0x95)
	}},
}

// expectWindow checks that sub is sent size messages, and then one for each
// that it acknowledges.
func (s *scene) expectWindow(sub *mqtttest.Conn, qos byte, size int) {
	s.Helper()
	topic, pub := s.topic(unique("")), s.client()
	sub.Subscribe(topic, qos)
	for i := range size + 3 {
		pub.Publish(topic, fmt.Sprint(i), qos)
	}
	var inFlight []*mqtttest.Message
	for i := range size + 3 {
		if len(inFlight) == size {
			sub.ExpectQuiet()
			sub.Ack(inFlight[0])
			inFlight = inFlight[1:]
		}
		m := sub.ExpectPublish(topic, fmt.Sprint(i), qos)
		equal(s, "the packet ID is in use", slices.ContainsFunc(inFlight, func(o *mqtttest.Message) bool { return o.PacketID == m.PacketID }), false)
		inFlight = append(inFlight, m)
	}
}
