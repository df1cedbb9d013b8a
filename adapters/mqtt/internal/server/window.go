package server

import (
	"slices"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// sendsAtOnce is how many clients are sent a message at QoS 1 or 2 in the step that publishes it.
const sendsAtOnce = 256

// delivery is one client's copy of a message.
type delivery struct {
	*message
	qos    byte
	retain bool
	ids    []uint32 // subscription identifiers
	lease  *lease   // nil unless the message is in a queue
	// after must have passed before the copy is shown. It is the Commit of the step that published the message, and
	// not of the one that sends it. In a cluster, that one would wait for a majority even if it stores nothing.
	after broker.Commit
}

// include makes the copy serve one more subscription.
func (d *delivery) include(o options) {
	d.qos, d.retain = max(d.qos, min(o.QoS, d.QoS)), d.retain || o.RetainAsPublished && d.Retain
	if o.ID != 0 && !slices.Contains(d.ids, o.ID) {
		d.ids = append(d.ids, o.ID)
	}
}

// servedBy reports whether a subscription with these options would produce the same copy by itself.
func (d *delivery) servedBy(o options) bool {
	return d.qos == min(o.QoS, d.QoS) && d.retain == (o.RetainAsPublished && d.Retain) &&
		len(d.ids) == int(min(o.ID, 1)) && (o.ID == 0 || d.ids[0] == o.ID)
}

// packet returns the copy as a PUBLISH without a packet ID.
func (d *delivery) packet(now int64) *packet.Publish {
	out := d.Publish
	out.QoS, out.Retain, out.SubscriptionIDs, out.Expiry = d.qos, d.retain, d.ids, d.secondsLeft(now)
	return &out
}

// window has the messages at QoS 1 and 2 that a connection has been sent, and those that come next.
type window struct {
	size     int
	inflight map[uint16]sentMessage // by packet ID

	ready        []delivery // in memory, and waiting for a place in inflight
	readyBytes   int
	resend       []*lease // sent on an earlier connection, and not yet read again
	behind       bool     // there is more on disk, in resend or in the session's spans
	sendQueued   bool     // it is in shardState.sends
	refilling    bool     // refill is running
	waitsForDisk bool     // retained messages wait for room on the disk
}

// sentMessage is a message that awaits the client's answer.
type sentMessage struct {
	awaits packet.Type
	lease  *lease      // for a message in a queue
	member *membership // for a group's entry
	entry  core.ID
}

// room returns how many more messages could be sent at once.
func (w *window) room() int { return w.size - len(w.inflight) - len(w.ready) }

func (w *window) addReady(d delivery) {
	w.ready, w.readyBytes = append(w.ready, d), w.readyBytes+d.cost()
	if l := d.lease; l != nil && l.span != nil {
		l.span.read = l.slot.Ordinal + 1
	}
}

// countUnstored returns the number of unacknowledged messages that exist only in the window.
func (w *window) countUnstored() (n int64) {
	for _, sent := range w.inflight {
		if sent.lease == nil && sent.member == nil && sent.awaits != packet.TypePubcomp {
			n++
		}
	}
	for _, d := range w.ready {
		if d.lease == nil {
			n++
		}
	}
	return n
}

// fillWindow sends more from every source. Call it after anything that may have made room in the window.
func (a *attachment) fillWindow(tx *broker.Tx) {
	if a.ended {
		return
	}
	a.sendReady(tx)
	a.wakeMembers(tx)
}

func (a *attachment) wakeMembers(tx *broker.Tx) {
	if a.room() > 0 {
		for _, m := range a.members {
			tx.WakeFeed(m.feed)
		}
	}
}

// sendReady sends ready messages while the window and the outbox have room, and starts a refill if one is needed.
// It does not release the lock.
func (a *attachment) sendReady(tx *broker.Tx) {
	wasFull := a.room() <= 0
	for len(a.ready) > 0 && len(a.inflight) < a.size {
		if a.conn.pump.Full() {
			a.startRefill() // which waits for room in the outbox
			break
		} else if !a.trySend(tx, &a.ready[0]) {
			break
		}
		a.readyBytes -= a.ready[0].cost()
		a.ready[0], a.ready = delivery{}, a.ready[1:]
	}
	if wasFull {
		a.wakeMembers(tx) // a discarded message makes room, and no acknowledgement follows
	}
	a.session.saveMoved(tx)
	a.refillIfNeeded(tx)
}

// sendRouted is sendReady for a recipient of the message that is being routed. Beyond sendsAtOnce recipients it leaves
// that to a later step, in which each also gets the messages that have followed.
func (a *attachment) sendRouted(tx *broker.Tx) {
	r := &a.state.routing
	r.sends++
	if r.sends <= sendsAtOnce {
		a.sendReady(tx)
	} else if !a.sendQueued {
		a.sendQueued = true
		a.state.sends.add(tx, func(tx *broker.Tx) {
			a.sendQueued = false
			if !a.ended {
				a.sendReady(tx)
			}
		})
	}
}

// trySend sends or discards a message. It reports false if the message must wait for an acknowledgement of another.
func (a *attachment) trySend(tx *broker.Tx, d *delivery) bool {
	s, l, out := a.session, d.lease, d.packet(tx.Now())
	if l != nil {
		out.ID, out.Dup = l.id, l.id != 0
	}
	if a.withhold(tx, d, out) {
		return true
	}
	if !out.Dup {
		if l != nil && !s.mayLease(tx) {
			return false
		}
		out.ID = a.freeID()
		if l != nil {
			s.sent(tx, l, out.ID, d.qos)
		}
		if l != nil && l.recorded {
			d.after = tx.Commit() // a client that returns must get the message under the same packet ID
		}
	}
	sent := sentMessage{awaits: packet.TypePuback, lease: l}
	if d.qos == 2 {
		sent.awaits = packet.TypePubrec
	}
	a.inflight[out.ID] = sent
	a.conn.sendMessage(out, d.after)
	return true
}

// freeID returns a packet ID that the session is not using.
func (a *attachment) freeID() uint16 {
	for s := a.session; ; {
		s.lastID++
		if _, busy := a.inflight[s.lastID]; !busy && s.lastID != 0 && s.leases[s.lastID] == nil {
			return s.lastID
		}
	}
}

// withhold reports whether the client must not get a message, and then disposes of the message. A share's message
// is left to other members if possible. Any other is discarded and counted.
func (a *attachment) withhold(tx *broker.Tx, d *delivery, out *packet.Publish) bool {
	s, l := a.session, d.lease
	switch {
	case d.Topic == noTopic:
		tx.Lost(countDropped, "MQTT clients missed messages that a repair gave up", "client", s.id)
	case d.expired(tx.Now()) && !out.Dup:
		countExpiry(tx, s.id)
	case l != nil && l.queue.share != nil && (!out.Dup || d.qos == 1):
		if a.mayHaveShared(tx, d) {
			return false
		}
		l.end(tx)
		l.queue.share.offerAgain(tx)
		return true
	case !s.hearsMessage(d.message):
		tx.Lost(countDropped, "MQTT clients missed messages that their users may no longer read", "client", s.id, "topic", clip(d.Topic))
	case a.fits(tx, out):
		return false
	}
	l.settle(tx)
	return true
}

// fits reports whether a packet is within the client's Maximum Packet Size. If not, it counts the message as dropped.
func (a *attachment) fits(tx *broker.Tx, out *packet.Publish) bool {
	size := out.Size(a.conn.version)
	if size > a.conn.maxSize {
		tx.Lost(countDropped, "MQTT clients missed messages above their Maximum Packet Size", "client", a.session.id, "bytes", size)
	}
	return size <= a.conn.maxSize
}

// sendQoS0 sends a message that needs no place in the window, unless the client is too far behind.
func (a *attachment) sendQoS0(tx *broker.Tx, d *delivery) {
	if a.conn.qos0Bytes.Load() >= maxQoS0Bytes {
		tx.Lost(countDropped, "MQTT clients missed messages at QoS 0 because they read too slowly", "client", a.session.id)
	} else if d.expired(tx.Now()) {
		countExpiry(tx, a.session.id)
	} else if a.fits(tx, d.packet(tx.Now())) {
		a.conn.sendLive(tx, d, a.state.shareRouted(d.message))
	}
}
