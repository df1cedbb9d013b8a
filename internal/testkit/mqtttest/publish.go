package mqtttest

import (
	"fmt"

	"github.com/eclipse/paho.golang/packets"
)

// Message is a PUBLISH from the server. Its Properties are never nil, and its
// Topic is filled in if an alias stood for it.
type Message struct {
	*packets.Publish
	// SubscriptionIDs has all of the identifiers, in ascending order.
	SubscriptionIDs []int
	// ByAlias says that the packet had an alias and no topic.
	ByAlias bool
	// Size is the length of the whole packet.
	Size int
}

func (m *Message) String() string {
	return fmt.Sprintf("PUBLISH %q %.80q (QoS %d, ID %d, DUP %t, RETAIN %t)", m.Topic, m.Payload, m.QoS, m.PacketID, m.Duplicate, m.Retain)
}

func (c *Conn) resolveAlias(m *Message) error {
	alias := m.Properties.TopicAlias
	switch {
	case alias == nil:
	case *alias == 0 || *alias > c.maxAlias:
		return fmt.Errorf("got topic alias %d with a maximum of %d", *alias, c.maxAlias)
	case m.Topic != "":
		c.aliases[*alias] = m.Topic
	default:
		m.Topic, m.ByAlias = c.aliases[*alias], true
	}
	if m.Topic == "" {
		return fmt.Errorf("got %s with no topic and no alias that was set", m)
	}
	return nil
}

// Publish sends a message as PublishPacket does.
func (c *Conn) Publish(topic, payload string, qos byte) byte {
	c.t.Helper()
	return c.PublishPacket(&packets.Publish{Topic: topic, Payload: []byte(payload), QoS: qos})
}

// PublishPacket sends p, under a new packet ID if it has none, and completes
// the handshake. It returns the code of the PUBACK or PUBREC, which is 0 in
// 3.1.1. At QoS 0 it returns 0 at once.
func (c *Conn) PublishPacket(p *packets.Publish) byte {
	c.t.Helper()
	numbered := *p
	if p.QoS > 0 && p.PacketID == 0 {
		numbered.PacketID = c.NextID()
	}
	c.Send(&numbered)
	switch p.QoS {
	case 0:
		return 0
	case 1:
		ack := await[*packets.Puback](c)
		c.checkID(ack.PacketID, numbered.PacketID)
		return ack.ReasonCode
	}
	ack := await[*packets.Pubrec](c)
	c.checkID(ack.PacketID, numbered.PacketID)
	if ack.ReasonCode < 0x80 {
		if code := c.Release(ack.PacketID); code != 0 {
			c.t.Fatalf("got PUBCOMP %#02x after PUBREC %#02x", code, ack.ReasonCode)
		}
	}
	return ack.ReasonCode
}

// Release sends PUBREL and returns the code of the PUBCOMP.
func (c *Conn) Release(id uint16) byte {
	c.t.Helper()
	c.Send(&packets.Pubrel{PacketID: id})
	ack := await[*packets.Pubcomp](c)
	c.checkID(ack.PacketID, id)
	return ack.ReasonCode
}

// ReceivePublish returns the next packet, a PUBLISH, without acknowledging it.
func (c *Conn) ReceivePublish() *Message {
	c.t.Helper()
	return Expect[*Message](c)
}

// ExpectPublish is ReceivePublish for a message whose topic, payload and QoS are known.
func (c *Conn) ExpectPublish(topic, payload string, qos byte) *Message {
	c.t.Helper()
	m := c.ReceivePublish()
	if m.Topic != topic || string(m.Payload) != payload || m.QoS != qos {
		c.t.Fatalf("\n got %s\nwant PUBLISH %q %.80q (QoS %d)", m, topic, payload, qos)
	}
	return m
}

// Take is ExpectPublish and Ack.
func (c *Conn) Take(topic, payload string, qos byte) *Message {
	c.t.Helper()
	m := c.ExpectPublish(topic, payload, qos)
	c.Ack(m)
	return m
}

// Ack does what a message's QoS asks of its receiver, up to the PUBCOMP.
func (c *Conn) Ack(m *Message) {
	c.t.Helper()
	switch m.QoS {
	case 1:
		c.Send(&packets.Puback{PacketID: m.PacketID})
	case 2:
		if code := c.Record(m.PacketID); code != 0 {
			c.t.Fatalf("got PUBREL %#02x for %s", code, m)
		}
		c.Send(&packets.Pubcomp{PacketID: m.PacketID})
	}
}

// Record sends PUBREC and returns the code of the PUBREL.
func (c *Conn) Record(id uint16) byte {
	c.t.Helper()
	c.Send(&packets.Pubrec{PacketID: id})
	release := await[*packets.Pubrel](c)
	c.checkID(release.PacketID, id)
	return release.ReasonCode
}

// Drain returns the messages that arrive before the answer to a ping, without
// acknowledging them.
func (c *Conn) Drain() []*Message {
	c.t.Helper()
	c.Ping()
	var all []*Message
	for len(c.early) > 0 {
		all = append(all, c.ReceivePublish())
	}
	return all
}

// ExpectQuiet checks that nothing arrives before the answer to a ping. A server
// may answer ahead of messages that it has queued; ExpectNoMore covers those.
func (c *Conn) ExpectQuiet() {
	c.t.Helper()
	if c.Ping(); len(c.early) > 0 {
		c.t.Fatalf("got %s, want nothing", show(c.early[0]))
	}
}

// ExpectNoMore checks that nothing is on its way: it has a marker published by
// from, which may be c, and that must be the next packet. c must be subscribed
// to the topic at this QoS or higher, and have room in its window.
func (c *Conn) ExpectNoMore(from *Conn, topic string, qos byte) {
	c.t.Helper()
	from.Publish(topic, "marker", qos)
	c.Take(topic, "marker", qos)
}
