package server

import (
	"bytes"
	"strings"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
)

// subscriber is a client's subscription to one channel or pattern.
type subscriber struct {
	c    *client
	kind subscriptionKind
	name string
}

// message is what was published on a channel.
type message struct {
	channel string
	payload []byte
}

// messageOverhead is about what the protocol adds to a message's bytes.
const messageOverhead = 64

// route gives a message to its subscribers, which share one copy.
func (s *server) route(_ *broker.Tx, offer broker.Offer, subscribers []*subscriber) {
	m := message{strings.Clone(offer.Subject), bytes.Clone(offer.Payload)}
	shared := s.sharer.Share(m, len(m.channel)+cap(m.payload), offer.SameReceivers)
	for _, sub := range subscribers {
		sub.send(shared, offer.Commit)
	}
}

func (sub *subscriber) send(shared *broker.SharedMessage[message], after broker.Commit) {
	c, m := sub.c, &shared.Message
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		c.pushLocked(after, func(r *reply) { sub.writeHead(&r.Writer, m).Bytes(m.payload) })
		return
	} else if c.pump.DropIfSlow() {
		c.closing.Store(true)
		return
	}
	cost, v3 := shared.Cost(len(sub.name)+len(m.channel)+len(m.payload)+messageOverhead, replyOverhead), c.summary.v3
	join := func(last **reply) bool {
		return (*last).via == sub && (*last).V3 == v3 && (*last).messages.Join(shared)
	}
	if !c.pump.Extend(cost, after, join) {
		c.pump.Add(&reply{Writer: protocol.Writer{V3: v3}, via: sub, messages: shared.Alone()}, cost, after)
	}
}

// writeHead writes all of a message but its payload.
func (sub *subscriber) writeHead(w *protocol.Writer, m *message) *protocol.Writer {
	switch sub.kind {
	case channels:
		return w.Push(3).String("message").String(m.channel)
	case shardChannels:
		return w.Push(3).String("smessage").String(m.channel)
	}
	return w.Push(4).String("pmessage").String(sub.name).String(m.channel)
}

func encodeMessages(out *broker.Output, r *reply) {
	for m := range r.messages.All() {
		w := protocol.Writer{Buf: out.Buf, V3: r.V3}
		out.Buf = r.via.writeHead(&w, m).Buf
		if encodeBulk(out, m.payload); !out.Spill() {
			return
		}
	}
}
