package mqtt

import (
	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

const (
	malformed     byte = 0x81
	protocolError byte = 0x82
)

// fault is a packet that closes the connection, with this code in version 5.
type fault struct {
	name string
	wire []byte
	code byte
}

var faults = []scenario{
	{"a faulty packet closes only its own connection", both, func(s *scene) {
		for _, f := range s.faultsOfBothVersions() {
			s.expectFault(f)
		}
	}},
	{"a faulty property or option closes only its own connection", only5, func(s *scene) {
		for _, f := range s.faultsOfVersion5() {
			s.expectFault(f)
		}
	}},
	{"only the server puts a subscription identifier in a PUBLISH", only5, func(s *scene) {
		c, p := s.client(), message(s.topic("a"), "", 0)
		p.Properties.SubscriptionIdentifier = new(1)
		c.Send(p)
		if s.departs(clientsIdentifier) {
			c.ExpectQuiet()
			return
		}
		c.ExpectClosed(protocolError)
	}},
}

func (s *scene) expectFault(f fault) {
	topic := s.topic("a")
	s.run(f.name, func(s *scene) {
		bystander, c := s.subscriber(topic, 0), s.client()
		c.SendRaw(append(f.wire, c.Encode(message(topic, "after the fault", 0))...))
		c.ExpectClosed(f.code)
		bystander.ExpectNoMore(bystander, topic, 0)
	})
}

func (s *scene) faultsOfBothVersions() []fault {
	frame, text := mqtttest.Frame, mqtttest.Text
	topic, id := text(s.topic("a")), []byte{0, 1}
	var none []byte // no properties
	if s.v5() {
		none = []byte{0}
	}
	return []fault{
		{"packet type 0", frame(0x00), either(s, faultCodes, malformed, protocolError)},
		{"a length of five bytes", []byte{0x30, 0xFF, 0xFF, 0xFF, 0xFF, 0x01}, either(s, faultCodes, malformed, mqtttest.Silent)},
		{"a second CONNECT", s.client().Encode(s.fleeting().Packet()), either(s, faultCodes, protocolError, mqtttest.Silent)},
		{"CONNACK", frame(0x20, []byte{0, 0}, none), protocolError},
		{"SUBACK", frame(0x90, id, none, []byte{0}), protocolError},
		{"UNSUBACK", frame(0xB0, id, none, none), protocolError},
		{"PINGRESP", frame(0xD0), protocolError},
		{"AUTH", frame(0xF0), protocolError},
		{"PUBLISH at QoS 3", frame(0x36, topic, id, none), malformed},
		{"PUBLISH with packet ID 0", frame(0x32, topic, []byte{0, 0}, none), protocolError},
		{"PUBLISH without its packet ID", frame(0x32, topic), malformed},
		{"PUBLISH with no topic", frame(0x30, text(""), none), either(s, faultCodes, protocolError, malformed)},
		{"a topic longer than its packet", frame(0x30, []byte{0, 9, 'a'}), malformed},
		{"a topic that is not UTF-8", frame(0x30, text("a\xff"), none), malformed},
		{"a topic with a surrogate", frame(0x30, text("a\xed\xa0\x80"), none), malformed},
		{"a topic with a null character", frame(0x30, text("a\x00"), none), malformed},
		{"PUBACK cut short", frame(0x40, []byte{1}), malformed},
		{"PUBREL with the wrong flags", frame(0x60, id), malformed},
		{"SUBSCRIBE with the wrong flags", frame(0x80, id, none, topic, []byte{0}), malformed},
		{"SUBSCRIBE with no filter", frame(0x82, id, none), either(s, faultCodes, protocolError, malformed)},
		{"SUBSCRIBE without its options", frame(0x82, id, none, topic), malformed},
		{"SUBSCRIBE at QoS 3", frame(0x82, id, none, topic, []byte{3}), either(s, faultCodes, protocolError, malformed)},
		{"SUBSCRIBE with reserved options", frame(0x82, id, none, topic, []byte{0x40}), malformed},
		{"UNSUBSCRIBE with the wrong flags", frame(0xA0, id, none, topic), malformed},
		{"UNSUBSCRIBE with no filter", frame(0xA2, id, none), either(s, faultCodes, protocolError, malformed)},
		{"PINGREQ with flags", frame(0xC1), malformed},
		{"PINGREQ with a body", frame(0xC0, []byte{0}), either(s, faultCodes, malformed, mqtttest.Silent)},
	}
}

func (s *scene) faultsOfVersion5() []fault {
	topic := mqtttest.Text(s.topic("a"))
	publish := func(properties ...byte) []byte {
		return mqtttest.Frame(0x30, topic, []byte{byte(len(properties))}, properties)
	}
	subscribe := func(filter []byte, options byte, properties ...byte) []byte {
		return mqtttest.Frame(0x82, []byte{0, 1, byte(len(properties))}, properties, filter, []byte{options})
	}
	return []fault{
		{"an unknown property", publish(0x7F, 0), malformed},
		{"a property of another packet", publish(packets.PropSessionExpiryInterval, 0, 0, 0, 1), either(s, faultCodes, malformed, protocolError)},
		{"properties longer than their packet", mqtttest.Frame(0x30, topic, []byte{9, packets.PropPayloadFormat, 1}), malformed},
		{"a user property that is not UTF-8", publish(packets.PropUser, 0, 1, 0xFF, 0, 0), either(s, faultCodes, malformed, mqtttest.Silent)},
		{"a repeated property", publish(packets.PropContentType, 0, 1, 'a', packets.PropContentType, 0, 1, 'b'), protocolError},
		{"a response topic with a wildcard", publish(packets.PropResponseTopic, 0, 1, '#'), protocolError},
		{"subscription identifier 0", subscribe(topic, 0, packets.PropSubscriptionIdentifier, 0), either(s, faultCodes, protocolError, malformed)},
		{"Retain Handling 3", subscribe(topic, 0x30), either(s, faultCodes, protocolError, malformed)},
		{"No Local on a shared subscription", subscribe(mqtttest.Text("$share/g/"+s.topic("a")), 0x04), protocolError},
	}
}
