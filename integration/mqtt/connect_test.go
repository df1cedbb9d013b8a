package mqtt

import (
	"bytes"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var connecting = []scenario{
	{"CONNACK withholds no feature", only5, func(s *scene) {
		p := s.client().Connack.Properties
		equal(s, "Maximum QoS", p.MaximumQOS, nil)
		equal(s, "Assigned Client Identifier", p.AssignedClientID, "")
		for what, available := range map[string]*byte{
			"Retain": p.RetainAvailable, "Wildcard Subscription": p.WildcardSubAvailable,
			"Subscription Identifiers": p.SubIDAvailable, "Shared Subscription": p.SharedSubAvailable,
		} {
			equal(s, what+" Available", available == nil || *available == 1, true)
		}
	}},
	{"packets may follow CONNECT at once", both, func(s *scene) {
		topic, c := s.topic("a"), s.dial()
		c.Send(s.fleeting().Packet(), subscription(packets.SubOptions{Topic: topic}), message(topic, "eager", 0))
		equal(s, "CONNACK", mqtttest.Expect[*packets.Connack](c).ReasonCode, 0)
		equal(s, "SUBACK", mqtttest.Expect[*packets.Suback](c).Reasons, []byte{0})
		c.Take(topic, "eager", 0)
	}},
	{"a client ID may be long and hold any characters", both, func(s *scene) {
		for _, rest := range []string{" a.b/c*>+#%", "温度", strings.Repeat("x", 200)} {
			o := s.lasting()
			o.ClientID += rest
			s.begin(o).Disconnect()
			s.resume(o)
		}
	}},
	{"clients without an ID do not take each other over", both, func(s *scene) {
		o := mqtttest.Options{Version: s.version}
		first, second := s.begin(o), s.begin(o)
		first.ExpectQuiet()
		second.ExpectQuiet()
	}},
	{"a lasting session needs a client ID", only311, func(s *scene) {
		c := s.dial()
		c.Send(mqtttest.Options{Version: s.version, Resume: true}.Packet())
		c.ExpectRefused(2)
	}},
	{"an assigned client ID resumes its session", only5, func(s *scene) {
		for _, resume := range []bool{false, true} {
			c := s.begin(mqtttest.Options{Resume: resume, SessionExpiry: 3600})
			c.Disconnect()
			s.resume(mqtttest.Options{ClientID: c.Connack.Properties.AssignedClientID, Resume: true})
		}
	}},
	{"an unknown protocol level is refused", only311, func(s *scene) {
		c, p := s.dial(), s.fleeting().Packet()
		p.ProtocolVersion = 6
		c.Send(p)
		c.ExpectRefused(1)
	}},
	{"an authentication method is refused", only5, func(s *scene) {
		c, o := s.dial(), s.fleeting()
		o.Properties.AuthMethod = "SCRAM-SHA-256"
		c.Send(o.Packet())
		c.ExpectRefused(0x8C)
	}},
	{"the first packet must be CONNECT", both, func(s *scene) {
		topic := s.topic("a")
		sub := s.subscriber(topic, 0)
		for _, p := range []packets.Packet{message(topic, "early", 0), subscription(packets.SubOptions{Topic: topic}), &packets.Pingreq{}} {
			c := s.dial()
			c.Send(p)
			c.ExpectClosed(mqtttest.Silent)
		}
		sub.ExpectNoMore(sub, topic, 0)
	}},
	{"a CONNECT with impossible flags is refused", both, func(s *scene) {
		for name, flags := range map[string]byte{"reserved": 0x01, "will QoS 3": 0x1C, "user name that is missing": 0x80} {
			s.run(name, func(s *scene) {
				c, o := s.dial(), s.fleeting()
				o.Will = message("w", "", 0)
				wire := c.Encode(o.Packet())
				wire[bytes.Index(wire, []byte("MQTT"))+5] |= flags
				c.SendRaw(wire)
				c.ExpectRefused(s.code(mqtttest.Silent, either(s, refusalCodes, malformed, mqtttest.Silent)))
			})
		}
	}},
	{"a will needs a good topic name", both, func(s *scene) {
		c, o := s.dial(), s.fleeting()
		o.Will = message(s.topic("#"), "gone", 0)
		c.Send(o.Packet())
		c.ExpectRefused(s.code(mqtttest.Silent, either(s, refusalCodes, 0x90, mqtttest.Silent)))
	}},
	{"a limit of zero is refused and takes nobody over", only5, func(s *scene) {
		o := s.fleeting()
		holder := s.connect(o)
		for _, o.Properties = range []packets.Properties{{ReceiveMaximum: new(uint16)}, {MaximumPacketSize: new(uint32)}} {
			c := s.dial()
			c.Send(o.Packet())
			c.ExpectRefused(either(s, refusalCodes, protocolError, mqtttest.Silent))
		}
		holder.ExpectQuiet()
	}},
}
