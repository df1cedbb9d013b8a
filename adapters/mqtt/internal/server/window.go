package server

import (
	"math"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// window is what a connection has been sent at QoS 1 and 2, and what comes next.
type window struct {
	size    int
	flights map[uint16]flight

	ahead      []parcel // waiting for a place among flights
	aheadBytes int
	resend     []*lease // sent on an earlier connection, and in neither
	behind     bool     // resend or the session's spans have more
	refilling  bool     // refill is under way
	stalled    bool     // retained messages wait for room on the disk
}

// flight is a message that awaits an answer.
type flight struct {
	awaits packet.Type
	lease  *lease
	member *membership
	entry  core.ID
}

// room returns how many more messages would go out at once.
func (w *window) room() int { return w.size - len(w.flights) - len(w.ahead) }

// line puts a parcel behind those that wait in memory.
func (w *window) line(p parcel) {
	w.ahead, w.aheadBytes = append(w.ahead, p), w.aheadBytes+p.cost()
	if l := p.lease; l != nil && l.span != nil {
		l.span.read = l.slot.Ordinal + 1
	}
}

func (p *parcel) packet(now int64) *packet.Publish {
	out := p.out
	if out == nil {
		out = new(packet.Publish)
	}
	*out = p.Publish
	if out.QoS, out.Retain, out.SubscriptionIDs = p.qos, p.retain, p.ids; p.expiresAt != 0 {
		out.Expiry = new(uint32(min(max(p.expiresAt-now+998, 0)/1000, math.MaxUint32)))
	}
	return out
}

// pump sends what the window has room for, and sees to it that more follows. It does
// not let others run.
func (c *conn) pump(tx *broker.Tx) {
	paused := false
	for len(c.ahead) > 0 && len(c.flights) < c.size {
		if paused = c.out.Full(); paused || !c.launch(tx, &c.ahead[0]) {
			break
		}
		c.aheadBytes -= c.ahead[0].cost()
		c.ahead[0], c.ahead = parcel{}, c.ahead[1:]
	}
	if c.session.saveMoved(tx); paused {
		c.startRefill()
	} else {
		c.planRefill(tx)
	}
}

// launch sends or discards a parcel, and reports false if it must wait for an acknowledgement.
func (c *conn) launch(tx *broker.Tx, p *parcel) bool {
	s, l, out := c.session, p.lease, p.packet(tx.Now())
	if l != nil {
		out.ID, out.Dup = l.id, l.id != 0
	}
	if p.member == nil && c.withholds(tx, p, out) {
		return true
	} else if l != nil && !out.Dup && !s.maySend(tx) {
		return false
	} else if !out.Dup {
		out.ID = c.freeID()
	}
	f := flight{packet.TypePuback, l, p.member, p.entry}
	if p.qos == 2 {
		f.awaits = packet.TypePubrec
	}
	if c.flights[out.ID] = f; l != nil && !out.Dup {
		s.sent(tx, l, out.ID, p.qos)
	}
	c.send(out, max(p.after, tx.Commit()))
	return true
}

func (c *conn) freeID() uint16 {
	for s := c.session; ; {
		s.lastID++
		if _, busy := c.flights[s.lastID]; !busy && s.lastID != 0 && s.leases[s.lastID] == nil {
			return s.lastID
		}
	}
}

// withholds reports whether the client is not to have a parcel. A share's is then left to
// other members if it can be, and any other is discarded and counted.
func (c *conn) withholds(tx *broker.Tx, p *parcel, out *packet.Publish) bool {
	s, l := c.session, p.lease
	switch {
	case p.Topic == noTopic:
		tx.Lost(countDropped, "MQTT clients missed messages that a repair gave up", "client", s.id)
	case p.expired(tx.Now()) && !out.Dup:
		countExpiry(tx, s.id)
	case l != nil && l.queue.share != nil && (!out.Dup || p.qos == 1):
		if c.mayHaveShared(tx, p) {
			return false
		}
		l.end(tx)
		l.queue.share.offerAgain(tx)
		return true
	case !s.hearsMessage(p.message):
		tx.Lost(countDropped, "MQTT clients missed messages that their users may no longer read", "client", s.id, "topic", clip(p.Topic))
	case c.takes(tx, out):
		return false
	}
	l.settle(tx)
	return true
}

// takes reports whether a packet is within the client's Maximum Packet Size, and counts it if not.
func (c *conn) takes(tx *broker.Tx, out *packet.Publish) bool {
	size := out.Size(c.version)
	if size > c.maxSize {
		tx.Lost(countDropped, "MQTT clients missed messages above their Maximum Packet Size", "client", c.session.id, "bytes", size)
	}
	return size <= c.maxSize
}

// sendLoose sends a parcel at QoS 0, unless the client is too far behind.
func (c *conn) sendLoose(tx *broker.Tx, p *parcel) {
	if c.loose.Load() >= looseBytes {
		tx.Lost(countDropped, "MQTT clients missed messages at QoS 0 because they read too slowly", "client", c.session.id)
	} else if p.expired(tx.Now()) {
		countExpiry(tx, c.session.id)
	} else if out := p.packet(tx.Now()); c.takes(tx, out) {
		cost := int64(p.cost())
		c.loose.Add(cost)
		c.out.Put(outgoing{packet: out, counter: &c.loose, cost: cost}, 0, tx.Commit())
	}
}

// proceed follows whatever may have made room in the window.
func (c *conn) proceed(tx *broker.Tx) {
	if c.ended {
		return
	}
	if c.pump(tx); c.room() > 0 {
		for _, m := range c.members {
			tx.WakeMember(m.member)
		}
	}
}
