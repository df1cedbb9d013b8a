package server

import "github.com/weirmq/weir/broker"

// lease is a queue's entry on its way to one session. Once it has been sent it has a
// packet ID, and a durable session stores it, so as to send it again under the same one.
type lease struct {
	queue *queue
	// entry has only its ordinal from a restart until it is read again.
	entry
	options options // of the subscription, unless the queue is the session's own
	span    *span   // that it comes from, until it has been sent
	session *session

	id       uint16 // 0 until it has been sent
	order    uint64 // among the session's
	bytes    uint64 // the entry's size
	recorded bool
}

// pinned reports whether the lease is of a fanout's queue, whose entries others need too.
func (l *lease) pinned() bool {
	own := l.session.own
	return l.queue.share == nil && (own == nil || own.queue != l.queue)
}

// mayLease reports whether the state has room for another of the session's leases.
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

// sent gives a lease its packet ID.
func (s *session) sent(tx *broker.Tx, l *lease, id uint16, qos byte) {
	s.lastOrder++
	l.id, l.order, l.bytes, l.options.QoS = id, s.lastOrder, l.size(), qos
	// After a restart no other member may be sent a share's message that has gone out at QoS 2.
	l.recorded = s.durable || l.queue.share != nil && qos == 2
	if s.addLease(l); l.span != nil {
		l.span.pass(&l.entry)
		l.span = nil
	}
	if l.recorded {
		putState(tx, s.numberKey(tagLease, uint64(id)), joinNumbers("", l.queue.number, l.slot.Ordinal, l.bytes, l.order, l.options.packed()))
	}
}

func (s *session) addLease(l *lease) {
	if s.leases[l.id], l.session = l, s; l.recorded {
		s.state.leases++
	}
	if l.pinned() {
		l.queue.pins[l.slot.Ordinal]++
		s.pinned = s.pinned.plus(amount{1, int64(l.bytes)})
	}
}

// end takes a lease from its session, and leaves the entry to whoever else needs it.
func (l *lease) end(tx *broker.Tx) {
	s, q, ordinal := l.session, l.queue, l.slot.Ordinal
	if q.share != nil {
		delete(q.share.leases, ordinal)
	}
	if l.id == 0 {
		return
	}
	if delete(s.leases, l.id); l.recorded {
		s.state.leases--
		tx.DeleteState(s.numberKey(tagLease, uint64(l.id)))
	}
	if l.pinned() {
		if q.pins[ordinal]--; q.pins[ordinal] == 0 {
			delete(q.pins, ordinal)
			q.released(tx)
		}
		s.pinned = s.pinned.plus(amount{-1, -int64(l.bytes)})
	}
}

// settle ends a lease, which may be nil, because its message was acknowledged or discarded.
func (l *lease) settle(tx *broker.Tx) {
	if l == nil {
		return
	} else if l.span != nil {
		l.span.pass(&l.entry)
	}
	if !l.pinned() {
		l.queue.remove(tx, &l.entry)
	}
	if l.end(tx); l.queue.share != nil {
		l.queue.share.dropIfUnused(tx)
	}
}

// reread returns the message of a lease that has been sent. The delivery has no lease if a
// repair gave the entry up. It may let others run.
func (l *lease) reread(tx *broker.Tx) (delivery, error) {
	var o *options
	if l.queue.share != nil || l.pinned() {
		o = &l.options
	}
	p, err := l.queue.read(tx, l.slot.Ordinal, o)
	if p.lease != nil {
		l.entry, p.lease = p.lease.entry, l
	}
	return p, err
}
