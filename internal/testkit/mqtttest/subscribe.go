package mqtttest

import "github.com/eclipse/paho.golang/packets"

// Subscribe subscribes to one filter, and checks that its QoS is granted.
func (c *Conn) Subscribe(filter string, qos byte) {
	c.t.Helper()
	c.SubscribeWith(packets.SubOptions{Topic: filter, QoS: qos}, 0)
}

// SubscribeWith is Subscribe with options and, unless it is 0, an identifier.
func (c *Conn) SubscribeWith(o packets.SubOptions, identifier int) {
	c.t.Helper()
	p := &packets.Subscribe{Subscriptions: []packets.SubOptions{o}}
	if identifier != 0 {
		p.Properties = &packets.Properties{SubscriptionIdentifier: &identifier}
	}
	if codes := c.TrySubscribe(p); len(codes) != 1 || codes[0] != o.QoS {
		c.t.Fatalf("SUBSCRIBE to %q at QoS %d got the codes [% x]", o.Topic, o.QoS, codes)
	}
}

// TrySubscribe sends p under a new packet ID and returns the codes of its SUBACK.
func (c *Conn) TrySubscribe(p *packets.Subscribe) []byte {
	c.t.Helper()
	numbered := *p
	numbered.PacketID = c.NextID()
	c.Send(&numbered)
	ack := await[*packets.Suback](c)
	c.checkID(ack.PacketID, numbered.PacketID)
	return ack.Reasons
}

// Unsubscribe returns the codes of the UNSUBACK, which has none in 3.1.1.
func (c *Conn) Unsubscribe(filters ...string) []byte {
	c.t.Helper()
	id := c.NextID()
	c.Send(&packets.Unsubscribe{PacketID: id, Topics: filters})
	ack := await[*packets.Unsuback](c)
	c.checkID(ack.PacketID, id)
	return ack.Reasons
}
