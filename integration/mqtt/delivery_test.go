package mqtt

import (
	"fmt"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var delivery = []scenario{
	{"a message arrives at the lower of the two QoS", both, func(s *scene) {
		for granted := range byte(3) {
			topic := s.topic(fmt.Sprint(granted))
			sub, pub := s.subscriber(topic, granted), s.client()
			for sent := range byte(3) {
				equal(s, "reason code", pub.Publish(topic, "hello", sent), 0)
				m := sub.Take(topic, "hello", min(sent, granted))
				equal(s, "DUP or RETAIN", m.Duplicate || m.Retain, false)
				equal(s, "has a packet ID", m.PacketID != 0, m.QoS > 0)
			}
			sub.ExpectNoMore(pub, topic, granted)
		}
	}},
	{"messages keep their order", both, func(s *scene) {
		for qos := range byte(3) {
			filter := s.topic(fmt.Sprint(qos))
			sub, pub := s.subscriber(filter, qos), s.client()
			for i := range 100 {
				pub.Publish(filter, fmt.Sprint(i), qos)
			}
			for i := range 100 {
				sub.Take(filter, fmt.Sprint(i), qos)
			}
		}
	}},
	{"acknowledgements keep the order of their messages", both, func(s *scene) {
		pub, ids := s.client(), []uint16{7, 65535, 1, 256}
		var batch []packets.Packet
		for _, id := range ids {
			batch = append(batch, &packets.Publish{Topic: s.topic("a"), QoS: 1, PacketID: id})
		}
		pub.Send(batch...)
		for _, id := range ids {
			equal(s, "packet ID", mqtttest.Expect[*packets.Puback](pub).PacketID, id)
		}
	}},
	{"every subscriber gets a copy whatever its version", both, func(s *scene) {
		topic := s.topic("a")
		var subs []*mqtttest.Conn
		for _, version := range both {
			o := s.fleeting()
			o.Version = version
			subs = append(subs, s.connect(o))
		}
		pub := s.client()
		subs = append(subs, pub)
		for _, sub := range subs {
			sub.Subscribe(topic, 1)
		}
		pub.PublishPacket(described(message(topic, "hello", 1)))
		for _, sub := range subs {
			sub.Take(topic, "hello", 1)
		}
	}},
	{"payloads are any bytes of any length", both, func(s *scene) {
		topic := s.topic("a")
		sub, pub := s.subscriber(topic, 1), s.client()
		for _, size := range []int{0, 1, 127, 128, 16383, 16384, 300_000} {
			payload := strings.Repeat("\x00\xff\r\n\x80", size/5+1)[:size]
			pub.Publish(topic, payload, 1)
			sub.Take(topic, payload, 1)
		}
	}},
	{"a packet may arrive a byte at a time", both, func(s *scene) {
		topic, payload := s.topic("a"), strings.Repeat("x", 200)
		sub, pub := s.subscriber(topic, 0), s.client()
		for _, b := range pub.Encode(message(topic, payload, 0)) {
			pub.SendRaw([]byte{b})
		}
		sub.Take(topic, payload, 0)
	}},
	{"a message just before DISCONNECT is delivered", both, func(s *scene) {
		topic := s.topic("a")
		sub := s.subscriber(topic, 0)
		s.client().Send(message(topic, "last", 0), &packets.Disconnect{})
		sub.Take(topic, "last", 0)
	}},
	{"the publisher's DUP flag is not passed on", both, func(s *scene) {
		p := message(s.topic("a"), "again", 1)
		p.Duplicate = true
		sub := s.subscriber(p.Topic, 1)
		s.client().PublishPacket(p)
		equal(s, "DUP", sub.Take(p.Topic, "again", 1).Duplicate, false)
	}},
	{"the publisher learns that nobody is subscribed", only5, func(s *scene) {
		pub := s.client()
		equal(s, "PUBACK", pub.Publish(s.topic("a"), "", 1), 0x10)
		equal(s, "PUBREC", pub.Publish(s.topic("a"), "", 2), either[byte](s, unheardQoS2, 0x10, 0))
		s.absentee(s.topic("a"), 1)
		equal(s, "PUBACK with an offline subscriber", pub.Publish(s.topic("a"), "", 1), 0)
	}},
	{"a repeated QoS 2 PUBLISH is delivered once", both, func(s *scene) {
		p := message(s.topic("a"), "once", 2)
		p.PacketID = 9
		sub, pub := s.subscriber(p.Topic, 2), s.client()
		pub.Send(p)
		equal(s, "packet ID", mqtttest.Expect[*packets.Pubrec](pub).PacketID, 9)
		p.Duplicate = true
		equal(s, "PUBREC", pub.PublishPacket(p), 0)
		sub.Take(p.Topic, "once", 2)

		p.Duplicate, p.Payload = false, []byte("the ID is free again")
		pub.PublishPacket(p)
		sub.Take(p.Topic, "the ID is free again", 2)
	}},
	{"a PUBREC with an error ends the delivery", only5, func(s *scene) {
		topic, o := s.topic("a"), s.fleeting()
		o.Properties.ReceiveMaximum = new(uint16(1))
		sub, pub := s.connect(o), s.client()
		sub.Subscribe(topic, 2)
		pub.Publish(topic, "unwanted", 2)
		sub.Send(&packets.Pubrec{PacketID: sub.ExpectPublish(topic, "unwanted", 2).PacketID, ReasonCode: 0x80})
		sub.ExpectQuiet()
		pub.Publish(topic, "next", 2)
		if s.departs(refusedDelivery) {
			sub.ExpectQuiet()
			return
		}
		sub.Take(topic, "next", 2)
	}},
	{"acknowledgements of unknown IDs do no harm", both, func(s *scene) {
		c, code := s.client(), s.code(0, either[byte](s, unknownIDs, 0x92, 0))
		equal(s, "PUBCOMP", c.Release(11), code)
		equal(s, "PUBREL", c.Record(12), code)
		c.Send(&packets.Puback{PacketID: 13}, &packets.Pubcomp{PacketID: 14})
		c.ExpectQuiet()
	}},
}
