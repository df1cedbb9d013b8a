package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// aliasSize is the most bytes that a topic alias adds to a packet.
	aliasSize = 5
	// packetCost is about the memory that a queued packet takes beyond its bytes.
	packetCost = 64
)

// outgoing is an item in a connection's outbox. It is a packet, a group's entries, live messages, or else an ack.
type outgoing struct {
	packet  packet.Outgoing
	entries *entryBatch
	ack     packet.Ack // by value, so that it needs no allocation
	live    *liveRun
}

// liveRun is live messages at QoS 0, which a connection shares with the other subscribers.
type liveRun struct {
	broker.Run[*message]
	retain bool
	ids    []uint32
	sentAt int64 // of the first message; the others have no expiry
	cost   int64 // their part of conn.qos0Bytes
}

// send queues a reply, to be written once a Commit has passed. Like the other send methods, it may be called on any
// goroutine, and does not block.
func (c *conn) send(p packet.Outgoing, after broker.Commit) {
	c.pump.Put(outgoing{packet: p}, p.Size(c.version)+packetCost, after)
}

func (c *conn) sendAck(ack packet.Ack, after broker.Commit) {
	c.pump.Put(outgoing{ack: ack}, ack.Size(c.version)+packetCost, after)
}

// sendMessage queues a PUBLISH. Its caller keeps to the outbox's limit, so the client is never dropped as too slow.
func (c *conn) sendMessage(p *packet.Publish, after broker.Commit) {
	size := p.Size(c.version) + packetCost
	c.pump.Add(outgoing{packet: p}, broker.CostWithPayload(broker.Cost{Size: size, Own: size + messageCost, Pushed: true}, p.Payload), after)
}

// sendLive queues a live message at QoS 0. These have a limit of their own, so that they cannot fill the outbox and
// hold back stored messages.
func (c *conn) sendLive(tx *broker.Tx, d *delivery, shared *broker.SharedMessage[*message]) {
	size, cost := int64(d.cost()), shared.Cost(0, packetCost)
	c.qos0Bytes.Add(size)
	join := func(last *outgoing) bool {
		run := last.live
		if d.expiresAt != 0 || d.retain != run.retain || !slices.Equal(d.ids, run.ids) || !run.Join(shared) {
			return false
		}
		run.cost += size
		return true
	}
	if !c.pump.Extend(cost, tx.Commit(), join) {
		c.pump.Add(outgoing{live: &liveRun{shared.Alone(), d.retain, d.ids, tx.Now(), size}}, cost, tx.Commit())
	}
}

// writer is the state of a connection's encoding.
type writer struct {
	disconnected bool // a DISCONNECT has been written, which no packet may follow
	converter    entryConverter
	sent         tally

	// Topic aliases are given out in turn. Once all are in use, the oldest gets a new topic.
	aliases map[string]uint16
	topics  []string // by alias, less one
	given   int
}

// Encode implements [broker.Protocol].
func (c *conn) Encode(out *broker.Output, item *outgoing) {
	if c.writer.disconnected {
		return
	} else if item.entries != nil {
		c.encodeEntries(out, item.entries)
		return
	} else if item.live != nil {
		c.encodeLive(out, item.live)
		return
	}
	switch p := item.packet.(type) {
	case nil:
		ack := &item.ack
		if ack.Type == packet.TypePuback || ack.Type == packet.TypePubcomp || ack.Type == packet.TypePubrec && ack.Code.Failed() {
			c.unanswered.Add(-1)
		}
		c.fitReason(ack, &ack.Reason, c.omitReasons)
		c.writer.sent.packets++
		out.Buf = ack.Append(out.Buf, c.version)
		return
	case *packet.Publish:
		c.encodePublish(out, p)
		return
	case *packet.Suback:
		c.fitReason(p, &p.Reason, c.omitReasons)
	case *packet.Connack:
		c.fitReason(p, &p.Reason, false)
	case *packet.Disconnect:
		c.fitReason(p, &p.Reason, false)
		c.writer.disconnected = true
	}
	c.writer.sent.packets++
	out.Buf = item.packet.Append(out.Buf, c.version)
}

// fitReason makes a packet's reason valid text. It removes a reason that is unwanted or makes the packet too large.
func (c *conn) fitReason(p packet.Outgoing, reason *string, unwanted bool) {
	*reason = asText(*reason)
	if *reason != "" && (unwanted || p.Size(c.version) > c.maxSize) {
		*reason = ""
	}
}

func (c *conn) encodeEntries(out *broker.Output, b *entryBatch) {
	for i := 0; i < len(b.entries) && out.Spill(); i++ {
		p, _ := c.writer.converter.packet(b, b.entries[i], c.version)
		p.ID = b.packetIDs[i]
		c.encodePublish(out, &p)
	}
}

func (c *conn) encodeLive(out *broker.Output, run *liveRun) {
	c.qos0Bytes.Add(-run.cost)
	for m := range run.All() {
		d := delivery{message: *m, retain: run.retain, ids: run.ids}
		if c.encodePublish(out, d.packet(run.sentAt)); !out.Spill() {
			return
		}
	}
}

func (c *conn) encodePublish(out *broker.Output, p *packet.Publish) {
	if c.maxAliases > 0 && p.Size(c.version)+aliasSize <= c.maxSize {
		c.writer.useAlias(p, c.maxAliases)
	}
	c.writer.sent.packets++
	c.writer.sent.addPublish(p.Payload)
	out.Buf = p.AppendHead(out.Buf, c.version)
	out.Append(p.Payload)
}

func (w *writer) useAlias(p *packet.Publish, maxAliases int) {
	if alias, ok := w.aliases[p.Topic]; ok {
		p.Topic, p.TopicAlias = "", alias
		return
	}
	if w.aliases == nil {
		w.aliases, w.topics = map[string]uint16{}, make([]string, maxAliases)
	}
	at := w.given % maxAliases
	w.given++
	delete(w.aliases, w.topics[at])
	p.TopicAlias, w.topics[at] = uint16(at+1), strings.Clone(p.Topic)
	w.aliases[w.topics[at]] = p.TopicAlias
}

// codeOf returns the reason code for a request that failed.
func codeOf(err error) packet.Code {
	if fault, ok := errors.AsType[*packet.Error](err); ok {
		return fault.Code
	}
	switch {
	case errors.Is(err, broker.ErrBadLogin):
		return packet.BadUserNameOrPassword
	case errors.Is(err, broker.ErrLoginsBusy), errors.Is(err, broker.ErrNoRoom):
		return packet.ServerBusy
	case errors.Is(err, broker.ErrDenied), errors.Is(err, broker.ErrNoLogin):
		return packet.NotAuthorized
	case errors.Is(err, core.ErrFull), errors.Is(err, core.ErrTooLarge), errors.Is(err, broker.ErrNoMemory):
		return packet.QuotaExceeded
	case errors.Is(err, core.ErrInvalid):
		return packet.ImplementationSpecificError
	}
	return packet.UnspecifiedError
}
