package server

import (
	"slices"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// recipient is a session that gets the message which is being routed.
type recipient struct {
	delivery
	session *session
	// via is the subscription whose share or fanout is to hold the message, or nil for the session's own queue.
	via         *subscription
	destination int // the index in routing.destinations
}

// routing is scratch memory for the message that is being routed.
type routing struct {
	recipients   []recipient
	destinations []destination
	open         []*subscription // the matching subscriptions that have a span
	idle         []*fanout       // those whose idle members get the message
	sends        int             // calls of attachment.sendRouted

	sameReceivers bool                            // as in the Offer
	shared        *broker.SharedMessage[*message] // nil until a recipient at QoS 0 needs it
}

// route gives a message to the sessions that subscribe to it. A session gets one copy for all its unshared
// subscriptions, and each share gets one copy. The broker calls route in the publisher's step.
func (st *shardState) route(tx *broker.Tx, offer broker.Offer, matched []subscriber) {
	for i, t := range matched {
		if t.share != nil {
			matched[i].member = t.share.next(tx, &offer)
		}
	}
	matched = slices.DeleteFunc(matched, func(t subscriber) bool { return t.fanout == nil && t.member == nil })
	if len(matched) == 0 {
		return
	}
	note, m := offered(tx, offer)
	if m == nil {
		return
	}
	r := &st.routing
	r.sameReceivers = offer.SameReceivers
	for _, t := range matched {
		if t.member != nil && !mqtttopic.Hides(t.member.filter, m.Topic) {
			r.add(t.member, m)
		}
		f := t.fanout
		if f == nil || mqtttopic.Hides(f.filter, m.Topic) {
			continue
		}
		members := f.members[f.idle:]
		if m.QoS > 0 && !f.idleUsers.Empty() {
			if f.servesIdle(tx, st.opts, &offer, m) {
				r.idle = append(r.idle, f)
			} else {
				members = f.members
			}
		}
		for _, sub := range members {
			if sub.span != nil && m.QoS > 0 {
				r.open = append(r.open, sub)
			}
			if sub.session.hears(&offer) && (!sub.NoLocal || note.from != sub.session.id) {
				r.add(sub, m)
			}
		}
	}
	st.deliver(tx, m)
}

// add makes a subscription's session a recipient.
func (r *routing) add(sub *subscription, m *message) {
	s, at := sub.session, len(r.recipients)
	if sub.share == nil && s.recipient != 0 {
		at = s.recipient - 1
	} else {
		r.recipients = append(r.recipients, recipient{delivery: delivery{message: m}, session: s, via: sub})
		if sub.share == nil {
			s.recipient = at + 1
		}
	}
	// Wildcards sort before letters, so the lesser filter tends to match more, and its queue serves more messages.
	to := &r.recipients[at]
	to.include(sub.options)
	if sub.QoS > to.via.QoS || sub.QoS == to.via.QoS && sub.filter < to.via.filter {
		to.via = sub
	}
}

// deliver sends or stores the message for each recipient, and resets the routing.
func (st *shardState) deliver(tx *broker.Tx, m *message) {
	r, unfit := &st.routing, storable(tx, m)
	waiting := r.recipients[:0]
	for i := range r.recipients {
		to := &r.recipients[i]
		to.session.recipient = 0
		if st.mustStore(tx, to, unfit) {
			waiting = append(waiting, *to)
		}
	}
	// All spans are opened before anything is sent. Otherwise one fast client could make a fanout's queue look unused.
	st.enqueue(tx, m, waiting)
	for i := range waiting {
		waiting[i].stored(tx, r.destinations[waiting[i].destination].entry)
	}
	r.reset()
}

// enqueue stores the message for the waiting recipients and the idle ones, and puts the new entries in
// routing.destinations.
func (st *shardState) enqueue(tx *broker.Tx, m *message, waiting []recipient) {
	r := &st.routing
	if len(waiting)+len(r.idle) == 0 {
		return
	}
	r.chooseQueues(tx, waiting)
	st.store(tx, m, r.destinations)
	for i := range waiting {
		if to, sub := &waiting[i], waiting[i].via; sub != nil && sub.share == nil && sub.span == nil {
			to.session.openSpan(tx, sub, &r.destinations[to.destination].entry)
		}
	}
}

func (r *routing) reset() {
	clear(r.recipients)
	clear(r.destinations)
	clear(r.open)
	clear(r.idle)
	*r = routing{recipients: r.recipients[:0], destinations: r.destinations[:0], open: r.open[:0], idle: r.idle[:0]}
}

// shareRouted returns the message that is being routed, as its recipients at QoS 0 hold it together.
func (st *shardState) shareRouted(m *message) *broker.SharedMessage[*message] {
	r := &st.routing
	if r.shared == nil {
		r.shared = st.sharer.Share(m, m.cost(), r.sameReceivers)
	}
	return r.shared
}

// mustStore reports whether a recipient's copy has to go to a queue. If not, mustStore has sent the copy, or
// has counted it as lost. unfit is the result of storable for the message.
func (st *shardState) mustStore(tx *broker.Tx, to *recipient, unfit error) bool {
	s, shared := to.session, to.via != nil && to.via.share != nil
	switch {
	case to.qos == 0:
		if s.attached != nil {
			s.attached.sendQoS0(tx, &to.delivery)
		}
		return false
	case !shared && !s.stores():
		to.after = tx.Commit()
		s.attached.addReady(to.delivery)
		s.attached.sendRouted(tx)
		return false
	}
	if unfit != nil {
		tx.Lost(countDropped, "MQTT sessions missed messages that could not be stored", "client", s.id, "cause", unfit)
		return false
	} else if shared {
		sh := to.via.share
		return st.hasRoom(tx, sh, &sh.expiry, to.message, sh.name)
	}
	return st.hasRoom(tx, s, &s.expiry, to.message, s.id)
}

// stores reports whether the session's next message at QoS 1 or 2 goes to the disk.
func (s *session) stores() bool { return s.durable || !s.caughtUp() }

// caughtUp reports whether the session's next message can wait in its connection's memory.
func (s *session) caughtUp() bool {
	return s.attached != nil && !s.attached.behind && s.attached.readyBytes < maxReadyBytes
}

// chooseQueues gives each waiting recipient its destination. It prefers the queue of a fanout. But if that would
// serve only one session, which has no span there yet, it takes the session's own queue.
func (r *routing) chooseQueues(tx *broker.Tx, waiting []recipient) {
	for _, f := range r.idle {
		f.recipients, f.destination = 1, -1 // the idle members count as one, which has a span
	}
	for i := range waiting {
		switch to, sub := &waiting[i], waiting[i].via; {
		case sub == nil || sub.share != nil:
		case to.servedBy(sub.options) && (sub.span != nil || to.session.mayOpenSpan(tx, sub)):
			sub.fanout.recipients++
			sub.fanout.destination, sub.viaFanout = -1, true
		default:
			to.via = nil
		}
	}
	// An open span covers every new entry, so it must be closed before an entry that is not for its session.
	for _, sub := range r.open {
		if !sub.viaFanout && sub.fanout.recipients > 0 {
			sub.closeSpan(tx)
		}
	}
	for i := range waiting {
		to := &waiting[i]
		if sub := to.via; sub != nil && sub.share == nil {
			sub.viaFanout = false
			if sub.span == nil && sub.fanout.recipients == 1 {
				to.via, sub.fanout.recipients = nil, 0
			}
		}
		r.addDestination(tx, to)
	}
	for _, f := range r.idle {
		r.addFanout(f, f.queue)
	}
}

// addFanout makes a fanout's queue a destination, unless it is one, and returns its index.
func (r *routing) addFanout(f *fanout, q *queue) int {
	if f.destination < 0 {
		f.recipients, f.destination = 0, len(r.destinations)
		r.destinations = append(r.destinations, destination{queue: q})
	}
	return f.destination
}

func (r *routing) addDestination(tx *broker.Tx, to *recipient) {
	to.destination = len(r.destinations)
	switch {
	case to.via == nil:
		r.destinations = append(r.destinations, destination{queue: to.session.ownSpan(tx).queue, copy: &to.delivery})
	case to.via.share != nil:
		r.destinations = append(r.destinations, destination{queue: to.via.share.ownQueue(tx)})
	default:
		f := to.via.fanout
		to.destination = r.addFanout(f, f.ownQueue(tx, to.session.state))
	}
}

// stored passes a stored copy on to the recipient's window or share. e is the entry that holds the copy.
func (to *recipient) stored(tx *broker.Tx, e entry) {
	s, sp := to.session, to.session.own
	if to.via != nil && to.via.share != nil {
		to.via.share.added(tx, to.via, to.delivery, e)
		return
	} else if s.attached == nil {
		return
	} else if to.via != nil {
		sp = to.via.span
	}
	if s.caughtUp() {
		to.lease, to.after = &lease{queue: sp.queue, entry: e, options: sp.options, span: sp, session: s}, tx.Commit()
		s.attached.addReady(to.delivery)
	} else {
		s.attached.behind = true
	}
	s.attached.sendRouted(tx)
}

// offered returns the publication behind an offer, and a copy of its message that may be kept.
// Both are nil if the subject cannot be a topic, or if another protocol's message would pass for one of Weir's own.
func offered(tx *broker.Tx, offer broker.Offer) (*publication, *message) {
	note, ok := offer.Note.(*publication)
	if !ok {
		topic, err := mqtttopic.FromSubject(offer.Subject)
		if err != nil {
			tx.Lost(countDropped, "MQTT subscribers missed messages whose subjects are no topics", "cause", err)
			return nil, nil
		}
		note = &publication{message: messageFromBroker(topic, offer.Message)}
	}
	if isReserved(note.Topic) && !note.figure {
		return nil, nil
	}
	m := note.clone()
	if offer.ID != (core.ID{}) {
		m.setProperty(broker.IDHeader, offer.ID.String())
	}
	if offer.Unaddressed {
		m.stream = offer.Stream
	}
	return note, m
}
