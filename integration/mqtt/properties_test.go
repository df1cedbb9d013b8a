package mqtt

import (
	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// described gives a message every property that a server must pass on unchanged.
func described(p *packets.Publish) *packets.Publish {
	p.Properties.PayloadFormat = new(byte(1))
	p.Properties.ContentType = "text/plain; charset=utf-8"
	p.Properties.ResponseTopic = "replies/a.b"
	p.Properties.CorrelationData = []byte{0, 0xFF, 0x80, '\n'}
	p.Properties.User = []packets.User{
		{Key: "z", Value: "1"}, {Key: "a", Value: "2"}, {Key: "z", Value: "3"}, {Key: "z", Value: "1"},
		{Key: "", Value: ""}, {Key: "温度", Value: "21 °C"},
	}
	return p
}

func (s *scene) expectDescribed(m *mqtttest.Message) {
	s.Helper()
	got, want := m.Properties, described(message("", "", 0)).Properties
	equal(s, "Payload Format Indicator", stated(s, "Payload Format Indicator", got.PayloadFormat), 1)
	equal(s, "Content Type", got.ContentType, want.ContentType)
	equal(s, "Response Topic", got.ResponseTopic, want.ResponseTopic)
	equal(s, "Correlation Data", got.CorrelationData, want.CorrelationData)
	equal(s, "User Properties", got.User, want.User)
}

var properties = []scenario{
	{"properties are passed on unchanged", only5, func(s *scene) {
		topic := s.topic("a")
		sub, pub := s.subscriber(topic, 2), s.client()
		for qos := range byte(3) {
			pub.PublishPacket(expiring(described(message(topic, "hello", qos)), 1000))
			m := sub.Take(topic, "hello", qos)
			s.expectDescribed(m)
			s.expectLifetime(m, 900, 1000)
		}
		pub.Publish(topic, "bare", 1)
		equal(s, "properties", *sub.Take(topic, "bare", 1).Properties, packets.Properties{})
	}},
	{"retained, queued and resent messages keep their properties", only5, func(s *scene) {
		topic := s.topic("a")
		o := s.absentee(topic, 1)
		s.client().PublishPacket(retain(described(message(topic, "hello", 1))))
		s.expectDescribed(s.subscriber(topic, 1).Take(topic, "hello", 1))
		for range 2 {
			sub := s.resume(o)
			s.expectDescribed(sub.ExpectPublish(topic, "hello", 1))
			sub.Drop()
		}
	}},
	{"a response finds its request", only5, func(s *scene) {
		service, caller := s.subscriber(s.topic("service"), 1), s.subscriber(s.topic("replies"), 1)
		request := message(s.topic("service"), "question", 1)
		request.Properties.ResponseTopic = s.topic("replies")
		for b := range 256 {
			request.Properties.CorrelationData = append(request.Properties.CorrelationData, byte(b))
		}
		caller.PublishPacket(request)

		asked := service.Take(request.Topic, "question", 1).Properties
		response := message(asked.ResponseTopic, "answer", 1)
		response.Properties.CorrelationData = asked.CorrelationData
		service.PublishPacket(response)
		equal(s, "Correlation Data", caller.Take(s.topic("replies"), "answer", 1).Properties.CorrelationData, request.Properties.CorrelationData)
	}},
	{"other packets may have user properties", only5, func(s *scene) {
		topic, o := s.topic("a"), s.fleeting()
		o.Properties.User = []packets.User{{Key: "k", Value: "v"}}
		c, p := s.connect(o), subscription(packets.SubOptions{Topic: topic, QoS: 1})
		p.Properties = &o.Properties
		equal(s, "SUBACK", c.TrySubscribe(p), []byte{1})
		c.Publish(topic, "hello", 1)
		m := c.ExpectPublish(topic, "hello", 1)
		equal(s, "User Properties", m.Properties.User, nil)
		c.Send(&packets.Puback{PacketID: m.PacketID, Properties: &packets.Properties{ReasonString: "fine", User: o.Properties.User}})
		c.ExpectQuiet()
	}},
}
