package server

import (
	"cmp"
	"math"
	"strconv"

	"github.com/weirmq/weir/broker"
)

const (
	// A backlog that is not full is searched for expired messages at most every expireEvery milliseconds.
	// A new message removes at most expireAtOnce of them in all, or expireAtLeast for each recipient if that is more.
	// With more than largeFanout recipients, only full backlogs are searched in its step.
	expireEvery   = 1000
	expireAtOnce  = 256
	expireAtLeast = 4
	// expireAtLeastEvery is the longest that a search is put off because the oldest message has not expired.
	expireAtLeastEvery = 60_000
)

// backlog is a session's stored messages at QoS 1 and 2 that have yet to be acknowledged.
// A session that is not durable stores only what does not fit in memory.
type backlog struct {
	spans []*span
	own   *span // the span of the session's own queue, or nil; it is in spans too

	leases    map[uint16]*lease // the messages in flight, by packet ID
	lastOrder uint64
	pinned    amount // of the leases on fanouts' queues

	expiry expiry
}

// amount is a number of messages and their size.
type amount struct{ messages, bytes int64 }

func (a amount) plus(b amount) amount { return amount{a.messages + b.messages, a.bytes + b.bytes} }

// expiry says when to search the front of a backlog for expired messages.
type expiry struct {
	at, last int64 // the earliest time for the next search, and the time of the last
	queued   bool  // a search is in shardState.expiries
}

func (s *session) ownSpan(tx *broker.Tx) *span {
	if s.own == nil {
		s.setOwn(s.state.newQueue(tx))
		if s.durable {
			putState(tx, s.key(tagQueue, ""), strconv.FormatUint(s.own.queue.number, 10))
		}
	}
	return s.own
}

func (s *session) setOwn(q *queue) {
	s.own = &span{queue: q}
	s.addSpan(s.own)
}

func (s *session) size(tx *broker.Tx) amount {
	sum := s.pinned
	for _, sp := range s.spans {
		sum = sum.plus(sp.size(tx))
	}
	return sum
}

// backlogOwner is a session or a share.
type backlogOwner interface {
	size(*broker.Tx) amount
	// oldest returns the first message that may be discarded, or a delivery without one.
	oldest(*broker.Tx) (delivery, error)
	// discard removes what oldest has just returned.
	discard(*broker.Tx, delivery)
}

// hasRoom reports whether a backlog can take a message, and counts an overflow if not. It first removes
// expired messages from the backlog's front, so that they take up neither the backlog nor the disk.
func (st *shardState) hasRoom(tx *broker.Tx, w backlogOwner, ex *expiry, m *message, name string) bool {
	full := func() bool {
		if !st.opts.limitsBacklogs() {
			return false
		}
		size := w.size(tx)
		return size.messages >= cmp.Or(st.opts.MaxQueued, math.MaxInt64) || size.bytes >= cmp.Or(st.opts.MaxQueuedBytes, math.MaxInt64)
	}
	if now := tx.Now(); ex.at <= now && (m.expiresAt != 0 && ex.last+expireEvery <= now || full()) {
		recipients := len(st.routing.recipients)
		if s, ok := w.(*session); ok && recipients > largeFanout && !full() {
			s.dropExpiredLater(tx)
		} else {
			ex.dropExpired(tx, w, name, max(expireAtOnce/recipients, expireAtLeast))
		}
	}
	if full() {
		tx.Lost(countOverflow, "MQTT subscribers missed messages because their queues were at max_queued or max_queued_bytes", "subscriber", name)
		return false
	}
	return true
}

func (s *session) dropExpiredLater(tx *broker.Tx) {
	if s.expiry.queued || s.attached != nil {
		return
	}
	s.expiry.queued = true
	s.state.expiries.add(tx, func(tx *broker.Tx) {
		s.expiry.queued = false
		if s.expiry.dropExpired(tx, s, s.id, expireAtOnce) {
			s.dropExpiredLater(tx)
		}
	})
}

// dropExpired reports whether it has stopped because of most.
func (ex *expiry) dropExpired(tx *broker.Tx, w backlogOwner, name string, most int) (more bool) {
	tx.Isolate()
	for range most {
		d, _ := w.oldest(tx) // an error comes up again when a client reads the message
		if d.message == nil || !d.expired(tx.Now()) {
			ex.last = tx.Now()
			if d.message != nil {
				ex.at = min(cmp.Or(d.expiresAt, math.MaxInt64), tx.Now()+expireAtLeastEvery)
			}
			return false
		}
		w.discard(tx, d)
		countExpiry(tx, name)
	}
	return true
}

func countExpiry(tx *broker.Tx, name string) { countExpiries(tx, 1, name) }

func countExpiries(tx *broker.Tx, messages int64, name string) {
	tx.LostMany(messages, countExpired, "MQTT messages expired before they were sent", "subscriber", name)
}

// oldest finds nothing for a connected session, which discards expired messages when their turn comes.
func (s *session) oldest(tx *broker.Tx) (delivery, error) {
	if s.attached != nil {
		return delivery{}, nil
	}
	for _, sp := range s.spans {
		if skipped := sp.skipExpired(); skipped > 0 {
			countExpiries(tx, skipped, s.id)
		}
	}
	s.saveMoved(tx)
	return s.peek(tx)
}

func (s *session) discard(tx *broker.Tx, d delivery) {
	sp, from := d.lease.span, d.lease.span.next
	sp.read = d.lease.slot.Ordinal + 1
	d.lease.settle(tx)
	sp.noteExpired(from)
	s.saveMoved(tx)
}

// peek returns the oldest message that has not been read, or a delivery without a message.
// It may release the lock. The result is valid only if the session has kept its connection.
func (s *session) peek(tx *broker.Tx) (delivery, error) {
	sp, err := s.earliest(tx)
	if sp == nil {
		return delivery{}, err
	}
	d, err := sp.queue.read(tx, sp.read, sp.copyOptions())
	if d.lease != nil {
		d.lease.span, d.lease.session = sp, s
	}
	return d, err
}

// earliest returns the span whose next unread entry was stored first, or nil. It may release the lock.
func (s *session) earliest(tx *broker.Tx) (*span, error) {
	for {
		var first, unknown *span
		candidates := 0
		for _, sp := range s.spans {
			if !sp.unread(tx) {
				continue
			}
			candidates++
			if sp.known != sp.read {
				unknown = sp
			} else if first == nil || sp.serial < first.serial {
				first = sp
			}
		}
		if unknown == nil || candidates == 1 {
			return cmp.Or(first, unknown), nil
		}
		ordinal := unknown.read
		_, e, err := readValue(unknown.queue.stream(tx), ordinal)
		if err != nil {
			return nil, err
		}
		unknown.known, unknown.serial = ordinal, e.serial
	}
}

// rewind makes the session's next connection read again what the last one had read and not sent.
func (s *session) rewind() {
	for _, sp := range s.spans {
		sp.read = sp.next
	}
	s.expiry = expiry{}
}

// dropBacklog discards the messages of a session that ends, as MQTT demands.
// A share's messages go to other members instead, unless they have been sent at QoS 2.
func (s *session) dropBacklog(tx *broker.Tx) {
	lost := s.size(tx).messages
	for _, l := range s.leases {
		if l.queue.share != nil && !l.movable() {
			tx.Isolate()
			if d, _ := l.reread(tx); d.lease != nil { // a message that cannot be read stays in the share
				l.settle(tx)
				lost++
				continue
			}
		}
		l.end(tx)
	}
	for len(s.spans) > 0 {
		s.removeSpan(tx, s.spans[0])
	}
	s.own = nil
	countDiscarded(tx, lost, s.id)
}

func countDiscarded(tx *broker.Tx, messages int64, name string) {
	if messages > 0 {
		tx.LostMany(messages, countUnacked, "MQTT messages were discarded unacknowledged because their sessions ended", "subscriber", name)
	}
}
