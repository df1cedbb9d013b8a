package mqtt

import (
	"fmt"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var sessions = []scenario{
	{"a lasting session keeps its subscriptions and queues QoS 1 and 2", both, func(s *scene) {
		topic, pub := s.topic("a"), s.client()
		o := s.absentee(s.topic("+"), 2)
		for _, qos := range []byte{0, 1, 2, 0, 1} {
			pub.Publish(topic, "queued", qos)
		}
		sub := s.resume(o)
		for _, qos := range []byte{1, 2, 1} {
			equal(s, "DUP", sub.Take(topic, "queued", qos).Duplicate, false)
		}
		sub.ExpectNoMore(pub, topic, 2)
	}},
	{"a queue longer than the window arrives in order", both, func(s *scene) {
		pub, o := s.client(), s.absentee(s.topic("+"), 1)
		for i := range 200 {
			pub.Publish(s.topic(fmt.Sprint(i%3)), fmt.Sprint(i), 1)
		}
		sub := s.resume(o)
		for i := range 200 {
			sub.Take(s.topic(fmt.Sprint(i%3)), fmt.Sprint(i), 1)
		}
	}},
	{"a clean start discards the session", both, func(s *scene) {
		old, pub := s.topic("old"), s.client()
		o := s.absentee(old, 1)
		pub.Publish(old, "queued", 1)
		o.Resume = false
		sub := s.begin(o)
		equal(s, "PUBACK", pub.Publish(old, "live", 1), s.code(0, 0x10))
		sub.Subscribe(s.topic("new"), 1)
		sub.ExpectNoMore(pub, s.topic("new"), 1)
	}},
	{"a fleeting session ends with its connection", both, func(s *scene) {
		o := s.fleeting()
		c := s.begin(o)
		c.Subscribe(s.topic("a"), 1)
		c.Drop()
		equal(s, "PUBACK", s.client().Publish(s.topic("a"), "", 1), s.code(0, 0x10))
		o.Resume = true
		s.begin(o)
	}},
	{"the latest CONNECT decides whether a session lasts", only5, func(s *scene) {
		o := s.lasting()
		o.Resume = false
		s.begin(o).Disconnect()
		o.Resume, o.SessionExpiry = true, 0
		s.resume(o).Disconnect()
		s.begin(o)
	}},
	{"DISCONNECT cannot make a fleeting session last", only5, func(s *scene) {
		o := s.fleeting()
		c := s.connect(o)
		c.Send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: new(uint32(3600))}})
		c.ExpectClosed(protocolError)
		o.Resume = true
		s.begin(o)
	}},
	{"a session may be resumed in the other version", both, func(s *scene) {
		topic := s.topic("a")
		o := s.absentee(topic, 1)
		s.client().PublishPacket(described(message(topic, "queued", 1)))
		o.Version = mqtttest.V311 + mqtttest.V5 - s.version
		s.resume(o).Take(topic, "queued", 1)
	}},
	{"a takeover closes the old connection and inherits its session", both, func(s *scene) {
		topic, o, pub := s.topic("a"), s.lasting(), s.client()
		old := s.begin(o)
		old.Subscribe(topic, 1)
		pub.Publish(topic, "in flight", 1)
		first := old.ExpectPublish(topic, "in flight", 1)
		heir := s.resume(o)
		old.ExpectClosed(0x8E)
		heir.Ack(s.expectResent(heir, first))
		heir.ExpectNoMore(pub, topic, 1)
	}},
	{"a takeover with a clean start inherits nothing", both, func(s *scene) {
		o := s.lasting()
		old := s.begin(o)
		old.Subscribe(s.topic("old"), 1)
		o.Resume = false
		heir := s.begin(o)
		old.ExpectClosed(0x8E)
		heir.Subscribe(s.topic("new"), 1)
		heir.Publish(s.topic("old"), "unheard", 1)
		heir.ExpectNoMore(heir, s.topic("new"), 1)
	}},
}
