package mqtt

import (
	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// levels are the protocol levels beside 4 and 5. Their packets are those of 3.1.1.
var levels = []scenario{
	{"MQTT 3.1 resumes a session without saying so", only311, func(s *scene) {
		topic := s.topic("a")
		o := s.absentee(topic, 2)
		s.client().Publish(topic, "queued", 2)
		c := s.atLevel("MQIsdp", 3, o)
		equal(s, "the CONNACK's first byte", c.Connack.SessionPresent, false)
		c.Take(topic, "queued", 2)
	}},
	{"MQTT 3.1 may mark a SUBSCRIBE or PUBREL as sent again", only311, func(s *scene) {
		topic, c := s.topic("a"), s.atLevel("MQIsdp", 3, s.fleeting())
		again := func(p packets.Packet) {
			wire := c.Encode(p)
			wire[0] |= 0x08
			c.SendRaw(wire)
		}
		again(subscription(packets.SubOptions{Topic: s.topic("b"), QoS: 1}))
		if s.departs(resent31) {
			c.ExpectClosed(mqtttest.Silent)
			return
		}
		equal(s, "SUBACK", mqtttest.Expect[*packets.Suback](c).Reasons, []byte{1})
		c.Send(&packets.Publish{Topic: topic, QoS: 2, PacketID: 7})
		mqtttest.Expect[*packets.Pubrec](c)
		again(&packets.Pubrel{PacketID: 7})
		equal(s, "PUBCOMP", mqtttest.Expect[*packets.Pubcomp](c).PacketID, 7)
	}},
	{"MQTT 3.1 needs a client ID", only311, func(s *scene) {
		c, p := s.dial(), mqtttest.Options{Version: s.version}.Packet()
		p.ProtocolName, p.ProtocolVersion = "MQIsdp", 3
		c.Send(p)
		c.ExpectRefused(2)
	}},
	{"a bridge gets no echo, and the retain flag as published", only311, func(s *scene) {
		for name, level := range map[string]byte{"MQTT": 0x84, "MQIsdp": 0x83} {
			topic, c := s.topic(name), s.atLevel(name, level, s.lasting())
			c.Subscribe(topic, 1)
			c.Publish(topic, "its own", 1)
			s.client().PublishPacket(retain(message(topic, "another's", 1)))
			equal(s, "RETAIN", c.Take(topic, "another's", 1).Retain, true)
		}
	}},
	{"a bridge may report its state under $SYS", both, func(s *scene) {
		topic, o := "$SYS/broker/connection/"+unique("bridge")+"/state", s.fleeting()
		watcher := s.subscriber(topic, 1)
		o.Will = message(topic, "0", 1)
		c := s.connect(o)
		c.Publish(topic, "1", 1)
		c.Drop()
		watcher.Take(topic, "1", 1)
		watcher.Take(topic, "0", 1)
	}},
	{"Mosquitto's clients speak MQTT 3.1", only311, func(s *scene) {
		session := []string{"-V", "mqttv31", "-t", s.topic("+"), "-q", "2", "-c", "-i", unique("client")}
		s.tool("mosquitto_sub", append(session, "-E")...)
		s.tool("mosquitto_pub", "-V", "mqttv31", "-t", s.topic("a"), "-q", "2", "-m", "hello")
		equal(s, "output", s.tool("mosquitto_sub", append(session, "-C", "1", "-F", "%q %p")...), "2 hello\n")
	}},
}

func (s *scene) atLevel(name string, level byte, o mqtttest.Options) *mqtttest.Conn {
	s.Helper()
	c, p := s.dial(), o.Packet()
	p.ProtocolName, p.ProtocolVersion = name, level
	c.Send(p)
	c.Connack = mqtttest.Expect[*packets.Connack](c)
	equal(s, "CONNACK", c.Connack.ReasonCode, 0)
	return c
}
