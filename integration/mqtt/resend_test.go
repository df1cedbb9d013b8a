package mqtt

import (
	"fmt"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var resending = []scenario{
	{"what was not acknowledged is sent again ahead of the queue", both, func(s *scene) {
		for _, qos := range []byte{1, 2} {
			topic, pub := s.topic(fmt.Sprint(qos)), s.client()
			o := s.absentee(topic, qos)
			sub := s.resume(o)
			var sent []*mqtttest.Message
			for _, payload := range []string{"a", "b", "c"} {
				pub.Publish(topic, payload, qos)
				sent = append(sent, sub.ExpectPublish(topic, payload, qos))
			}
			sub.Ack(sent[0])
			sub.Drop()
			pub.Publish(topic, "d", qos)

			sub = s.resume(o)
			sub.Ack(s.expectResent(sub, sent[1]))
			sub.Ack(s.expectResent(sub, sent[2]))
			equal(s, "DUP", sub.Take(topic, "d", qos).Duplicate, false)
			sub.Disconnect()
			s.resume(o).ExpectNoMore(pub, topic, qos)
		}
	}},
	{"an acknowledgement out of order spares only its own message", both, func(s *scene) {
		topic, pub := s.topic("a"), s.client()
		o := s.absentee(topic, 1)
		pub.Publish(topic, "first", 1)
		pub.Publish(topic, "second", 1)
		sub := s.resume(o)
		first := sub.ExpectPublish(topic, "first", 1)
		sub.Take(topic, "second", 1)
		for range 2 {
			sub.Drop()
			sub = s.resume(o)
			s.expectResent(sub, first)
			sub.ExpectNoMore(pub, topic, 1)
		}
	}},
	{"after PUBREC it is the PUBREL that is sent again", both, func(s *scene) {
		topic, pub := s.topic("a"), s.client()
		o := s.absentee(topic, 2)
		pub.Publish(topic, "once", 2)
		sub := s.resume(o)
		id := sub.ExpectPublish(topic, "once", 2).PacketID
		equal(s, "PUBREL", sub.Record(id), 0)
		sub.Drop()

		sub = s.resume(o)
		equal(s, "packet ID", mqtttest.Expect[*packets.Pubrel](sub).PacketID, id)
		sub.Send(&packets.Pubcomp{PacketID: id})
		sub.Disconnect()
		s.resume(o).ExpectNoMore(pub, topic, 2)
	}},
	{"a publisher finishes QoS 2 on its next connection", both, func(s *scene) {
		for _, repeat := range []bool{false, true} {
			o, p := s.lasting(), message(s.topic(fmt.Sprint(repeat)), "once", 2)
			p.PacketID = 5
			sub, pub := s.subscriber(p.Topic, 2), s.begin(o)
			pub.Send(p)
			mqtttest.Expect[*packets.Pubrec](pub)
			pub.Drop()

			pub = s.resume(o)
			if p.Duplicate = true; repeat {
				equal(s, "PUBREC", pub.PublishPacket(p), 0)
			} else {
				equal(s, "PUBCOMP", pub.Release(p.PacketID), 0)
			}
			sub.Take(p.Topic, "once", 2)
			sub.ExpectNoMore(pub, p.Topic, 2)
		}
	}},
}

// expectResent checks that the next packet repeats first, with DUP and the same ID.
func (s *scene) expectResent(c *mqtttest.Conn, first *mqtttest.Message) *mqtttest.Message {
	s.Helper()
	m := c.ExpectPublish(first.Topic, string(first.Payload), first.QoS)
	equal(s, "packet ID", m.PacketID, first.PacketID)
	equal(s, "DUP", m.Duplicate, true)
	return m
}
