package server

import "github.com/weirmq/weir/broker"

// lease is a queue's entry on its way to one session. It gets a packet ID when it is sent.
// A durable session stores its leases, so that it can send each message again with the same ID.
type lease struct {
	queue *queue
	// After a restart, entry has only its ordinal until the message is read again.
	entry
	options options // of the subscription, unless the queue is the session's own
	span    *span   // where the entry was read; nil once it has been sent
	session *session

	id       uint16 // 0 until it has been sent
	order    uint64 // in which the session's leases were sent
	bytes    uint64 // the entry's size
	recorded bool
}

// pinned reports whether the entry is in a fanout's queue. Other sessions need such an entry too, so the lease
// only keeps it from being collected, and does not remove it.
func (l *lease) pinned() bool {
	own := l.session.own
	return l.queue.share == nil && (own == nil || own.queue != l.queue)
}

// mayLease reports whether the stored state has room for another lease of the session.
func (s *session) mayLease(tx *broker.Tx) bool {
	switch room, n := tx.StateRoom(), len(s.leases); {
	case !s.durable:
		return true
	case n == 0:
		return room > 2*maxClientID
	default:
		return room > stateReserve/2 && (n < leastLeases || s.state.leases < maxLeases)
	}
}

// sent records that a lease's message has been sent with a packet ID.
func (s *session) sent(tx *broker.Tx, l *lease, id uint16, qos byte) {
	s.lastOrder++
	l.id, l.order, l.bytes, l.options.QoS = id, s.lastOrder, l.size(), qos
	// A share's message that was sent at QoS 2 must not go to another member, even after a restart.
	l.recorded = s.durable || l.queue.share != nil && qos == 2
	s.addLease(l)
	if l.span != nil {
		l.span.pass(&l.entry)
		l.span = nil
	}
	if l.recorded {
		putState(tx, s.numberKey(tagLease, uint64(id)), joinNumbers("", l.queue.number, l.slot.Ordinal, l.bytes, l.order, l.options.packed()))
	}
}

func (s *session) addLease(l *lease) {
	s.leases[l.id], l.session = l, s
	if l.recorded {
		s.state.leases++
	}
	if l.pinned() {
		l.queue.pins[l.slot.Ordinal]++
		s.pinned = s.pinned.plus(amount{1, int64(l.bytes)})
	}
}

// end removes a lease from its session. The entry stays in its queue.
func (l *lease) end(tx *broker.Tx) {
	s, q, ordinal := l.session, l.queue, l.slot.Ordinal
	if q.share != nil {
		delete(q.share.leases, ordinal)
	}
	if l.id == 0 {
		return
	}
	delete(s.leases, l.id)
	if l.recorded {
		s.state.leases--
		tx.DeleteState(s.numberKey(tagLease, uint64(l.id)))
	}
	if l.pinned() {
		q.pins[ordinal]--
		if q.pins[ordinal] == 0 {
			delete(q.pins, ordinal)
			q.released(tx)
		}
		s.pinned = s.pinned.plus(amount{-1, -int64(l.bytes)})
	}
}

// settle ends a lease because its message was acknowledged or discarded. l may be nil.
func (l *lease) settle(tx *broker.Tx) {
	if l == nil {
		return
	} else if l.span != nil {
		l.span.pass(&l.entry)
	}
	if !l.pinned() {
		l.queue.remove(tx, &l.entry)
	}
	l.end(tx)
	if l.queue.share != nil {
		l.queue.share.dropIfUnused(tx)
	}
}

// reread returns the message of a lease that has been sent. If a repair has removed the entry, the delivery has
// no lease. It may release the lock.
func (l *lease) reread(tx *broker.Tx) (delivery, error) {
	var o *options
	if l.queue.share != nil || l.pinned() {
		o = &l.options
	}
	d, err := l.queue.read(tx, l.slot.Ordinal, o)
	if d.lease != nil {
		l.entry, d.lease = d.lease.entry, l
	}
	return d, err
}
