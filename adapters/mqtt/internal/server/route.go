package server

import (
	"slices"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// recipient is a session that gets the message in hand.
type recipient struct {
	delivery
	session *session
	// via is the subscription whose share or fanout is to hold the message, or nil for the session's own queue.
	via         *subscription
	destination int // among the routing's
}

// routing is memory for the message in hand.
type routing struct {
	recipients   []recipient
	destinations []destination
	open         []*subscription // that match it and have a span
}

// route gives a message to the sessions that subscribe to it: one copy for all the
// subscriptions of each, and one for each share.
func (st *shardState) route(tx *broker.Tx, offer broker.Offer, live []subscriber) {
	// A share stands for the member whose turn it is.
	for i, t := range live {
		if t.share != nil {
			live[i].sub = t.share.next(tx, &offer)
		}
	}
	if live = slices.DeleteFunc(live, func(t subscriber) bool { return t.sub == nil }); len(live) == 0 {
		return
	}
	note, m := offered(tx, offer)
	if m == nil {
		return
	}
	r := &st.routing
	for _, t := range live {
		sub := t.sub
		if mqtttopic.Hides(sub.filter, m.Topic) {
			continue
		} else if sub.span != nil && m.QoS > 0 {
			r.open = append(r.open, sub)
		}
		if sub.share != nil || sub.session.hears(&offer) && (!sub.NoLocal || note.from != sub.session.id) {
			r.add(sub, m)
		}
	}
	st.deliver(tx, m)
}

// add makes a subscription's session a recipient.
func (r *routing) add(sub *subscription, m *message) {
	s, at := sub.session, len(r.recipients)
	if sub.share == nil && s.recipient != 0 {
		at = s.recipient - 1
	} else if r.recipients = append(r.recipients, recipient{delivery: delivery{message: m}, session: s, via: sub}); sub.share == nil {
		s.recipient = at + 1
	}
	// Wildcards sort before letters, so the lesser filter tends to be the one that matches more.
	to := &r.recipients[at]
	if to.include(sub.options); sub.QoS > to.via.QoS || sub.QoS == to.via.QoS && sub.filter < to.via.filter {
		to.via = sub
	}
}

// deliver sends or stores the message for each recipient, and empties the routing.
func (st *shardState) deliver(tx *broker.Tx, m *message) {
	r, unfit := &st.routing, storable(tx, m)
	waiting := r.recipients[:0]
	for i := range r.recipients {
		to := &r.recipients[i]
		if to.session.recipient = 0; st.mustStore(tx, to, unfit) {
			waiting = append(waiting, *to)
		}
	}
	// Every span is in place before a connection's progress can make a fanout's queue look unused.
	st.enqueue(tx, m, waiting)
	for i := range waiting {
		waiting[i].stored(tx, r.destinations[waiting[i].destination].entry)
	}
	r.reset()
}

// enqueue stores the message for recipients, and leaves their entries in the routing's destinations.
func (st *shardState) enqueue(tx *broker.Tx, m *message, waiting []recipient) {
	if len(waiting) == 0 {
		return
	}
	r := &st.routing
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
	r.recipients, r.destinations, r.open = r.recipients[:0], r.destinations[:0], r.open[:0]
}

// mustStore reports whether a recipient's copy goes to a queue. If not, it has been sent or counted.
// unfit is what storable has said of the message.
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
		s.attached.sendReady(tx)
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

// chooseQueues gives each waiting recipient its destination. A fanout serves those that it can,
// unless it would be for one session that has no span yet.
func (r *routing) chooseQueues(tx *broker.Tx, waiting []recipient) {
	for i := range waiting {
		switch to, sub := &waiting[i], waiting[i].via; {
		case sub == nil || sub.share != nil:
		case to.servedBy(sub.options) && (sub.span != nil || to.session.mayOpenSpan(tx, sub)):
			sub.fanout.recipients, sub.fanout.destination, sub.takes = sub.fanout.recipients+1, -1, true
		default:
			to.via = nil
		}
	}
	// A span must not grow over a message that is not for it.
	for _, sub := range r.open {
		if !sub.takes && sub.fanout.recipients > 0 {
			sub.closeSpan(tx)
		}
	}
	for i := range waiting {
		to := &waiting[i]
		if sub := to.via; sub != nil && sub.share == nil {
			if sub.takes = false; sub.span == nil && sub.fanout.recipients == 1 {
				to.via, sub.fanout.recipients = nil, 0
			}
		}
		r.addDestination(tx, to)
	}
}

func (r *routing) addDestination(tx *broker.Tx, to *recipient) {
	switch to.destination = len(r.destinations); {
	case to.via == nil:
		r.destinations = append(r.destinations, destination{queue: to.session.ownSpan(tx).queue, copy: &to.delivery})
	case to.via.share != nil:
		r.destinations = append(r.destinations, destination{queue: to.via.share.ownQueue(tx)})
	case to.via.fanout.destination >= 0:
		to.destination = to.via.fanout.destination
	default:
		f := to.via.fanout
		if f.queue == nil {
			f.queue = to.session.state.newQueue(tx)
			f.queue.fanout = f
		}
		f.recipients, f.destination, r.destinations = 0, to.destination, append(r.destinations, destination{queue: f.queue})
	}
}

// stored tells the recipient's connection, or its share's, of the entry that holds its copy.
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
	s.attached.sendReady(tx)
}

// offered returns an offer as a message that may be kept, or nil if MQTT cannot carry it.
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
	m := note.clone()
	if offer.ID != (core.ID{}) {
		m.setProperty(broker.IDHeader, offer.ID.String())
	}
	if offer.Unaddressed {
		m.stream = offer.Stream
	}
	return note, m
}
