package server

import (
	"slices"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// publication is the note on a message that came over MQTT.
type publication struct {
	message
	from string // the client's ID
	// accepted says that sessions may not refuse it any more, so it may use the disk's reserve.
	accepted bool
}

// parcel is a message on its way to one client.
type parcel struct {
	*message
	qos    byte
	retain bool
	ids    []uint32
	after  broker.Commit // that it rests on

	lease  *lease      // if it is a queue's entry
	member *membership // if it is a group's entry
	entry  core.ID
	out    *packet.Publish // memory for its packet, or nil
}

// include makes a parcel serve one more subscription.
func (p *parcel) include(o options) {
	p.qos, p.retain = max(p.qos, min(o.QoS, p.QoS)), p.retain || o.RetainAsPublished && p.Retain
	if o.ID != 0 && !slices.Contains(p.ids, o.ID) {
		p.ids = append(p.ids, o.ID)
	}
}

// servedBy reports whether one of the parcel's subscriptions would by itself make it what it is.
func (p *parcel) servedBy(o options) bool {
	return p.qos == min(o.QoS, p.QoS) && p.retain == (o.RetainAsPublished && p.Retain) &&
		len(p.ids) == int(min(o.ID, 1)) && (o.ID == 0 || p.ids[0] == o.ID)
}

// recipient is a session that gets the message in hand.
type recipient struct {
	parcel
	session *session
	// via is the subscription whose share or feed is to hold the message, or nil for the session's own queue.
	via    *subscription
	holder int // among the routing's
}

// routing is memory for the message in hand.
type routing struct {
	recipients []recipient
	holders    []holder
	open       []*subscription // that match it and have a span
}

// route gives a message to the sessions that subscribe to it: one copy for all the
// subscriptions of each, and one for each share.
func (srv *Server) route(tx *broker.Tx, offer broker.Offer, taps []tap) {
	// A share stands for the member whose turn it is.
	for i, t := range taps {
		if t.share != nil {
			taps[i].sub = t.share.next(tx, &offer)
		}
	}
	if taps = slices.DeleteFunc(taps, func(t tap) bool { return t.sub == nil }); len(taps) == 0 {
		return
	}
	note, m := offered(tx, offer)
	if m == nil {
		return
	}
	r := &srv.routing
	for _, t := range taps {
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
	srv.deliver(tx, m)
}

// add makes a subscription's session a recipient.
func (r *routing) add(sub *subscription, m *message) {
	s, at := sub.session, len(r.recipients)
	if sub.share == nil && s.recipient != 0 {
		at = s.recipient - 1
	} else if r.recipients = append(r.recipients, recipient{parcel: parcel{message: m}, session: s, via: sub}); sub.share == nil {
		s.recipient = at + 1
	}
	// Wildcards sort before letters, so the lesser filter tends to be the one that matches more.
	to := &r.recipients[at]
	if to.include(sub.options); sub.QoS > to.via.QoS || sub.QoS == to.via.QoS && sub.filter < to.via.filter {
		to.via = sub
	}
}

// deliver sends or stores the message for each recipient, and empties the routing.
func (srv *Server) deliver(tx *broker.Tx, m *message) {
	r, unfit := &srv.routing, storable(tx, m)
	waiting := r.recipients[:0]
	for i := range r.recipients {
		to := &r.recipients[i]
		if to.session.recipient = 0; srv.mustStore(tx, to, unfit) {
			waiting = append(waiting, *to)
		}
	}
	// Every span is in place before a connection's progress can make a feed's queue look unused.
	srv.enqueue(tx, m, waiting)
	for i := range waiting {
		waiting[i].stored(tx, r.holders[waiting[i].holder].entry)
	}
	r.reset()
}

// enqueue stores the message for recipients, and leaves their entries in the routing's holders.
func (srv *Server) enqueue(tx *broker.Tx, m *message, waiting []recipient) {
	if len(waiting) == 0 {
		return
	}
	r := &srv.routing
	r.chooseQueues(tx, waiting)
	srv.store(tx, m, r.holders)
	for i := range waiting {
		if to, sub := &waiting[i], waiting[i].via; sub != nil && sub.share == nil && sub.span == nil {
			to.session.openSpan(tx, sub, &r.holders[to.holder].entry)
		}
	}
}

func (r *routing) reset() {
	clear(r.recipients)
	clear(r.holders)
	clear(r.open)
	r.recipients, r.holders, r.open = r.recipients[:0], r.holders[:0], r.open[:0]
}

// mustStore reports whether a recipient's copy goes to a queue. If not, it has been sent or counted.
// unfit is what storable has said of the message.
func (srv *Server) mustStore(tx *broker.Tx, to *recipient, unfit error) bool {
	s, shared := to.session, to.via != nil && to.via.share != nil
	switch {
	case to.qos == 0:
		if s.conn != nil {
			s.conn.sendLoose(tx, &to.parcel)
		}
		return false
	case !shared && !s.stores():
		to.after = tx.Commit()
		s.conn.line(to.parcel)
		s.conn.pump(tx)
		return false
	}
	if unfit != nil {
		tx.Lost(countDropped, "MQTT sessions missed messages that could not be stored", "client", s.id, "cause", unfit)
		return false
	} else if shared {
		sh := to.via.share
		return srv.hasRoom(tx, sh, &sh.expiry, to.message, sh.name)
	}
	return srv.hasRoom(tx, s, &s.expiry, to.message, s.id)
}

// stores reports whether the session's next message at QoS 1 or 2 goes to the disk.
func (s *session) stores() bool { return s.durable || !s.caughtUp() }

// caughtUp reports whether the session's next message can wait in its connection's memory.
func (s *session) caughtUp() bool {
	return s.conn != nil && !s.conn.behind && s.conn.aheadBytes < aheadBytes
}

// chooseQueues gives each waiting recipient its holder. A feed serves those that it can,
// unless it would be for one session that has no span yet.
func (r *routing) chooseQueues(tx *broker.Tx, waiting []recipient) {
	for i := range waiting {
		switch to, sub := &waiting[i], waiting[i].via; {
		case sub == nil || sub.share != nil:
		case to.servedBy(sub.options) && (sub.span != nil || to.session.mayOpenSpan(tx, sub)):
			sub.feed.takers, sub.feed.holder, sub.takes = sub.feed.takers+1, -1, true
		default:
			to.via = nil
		}
	}
	// A span must not grow over a message that is not for it.
	for _, sub := range r.open {
		if !sub.takes && sub.feed.takers > 0 {
			sub.closeSpan(tx)
		}
	}
	for i := range waiting {
		to := &waiting[i]
		if sub := to.via; sub != nil && sub.share == nil {
			if sub.takes = false; sub.span == nil && sub.feed.takers == 1 {
				to.via, sub.feed.takers = nil, 0
			}
		}
		r.addHolder(tx, to)
	}
}

func (r *routing) addHolder(tx *broker.Tx, to *recipient) {
	switch to.holder = len(r.holders); {
	case to.via == nil:
		r.holders = append(r.holders, holder{queue: to.session.ownSpan(tx).queue, copy: &to.parcel})
	case to.via.share != nil:
		r.holders = append(r.holders, holder{queue: to.via.share.ownQueue(tx)})
	case to.via.feed.holder >= 0:
		to.holder = to.via.feed.holder
	default:
		f := to.via.feed
		if f.queue == nil {
			f.queue = to.session.srv.newQueue(tx)
			f.queue.feed = f
		}
		f.takers, f.holder, r.holders = 0, to.holder, append(r.holders, holder{queue: f.queue})
	}
}

// stored tells the recipient's connection, or its share's, of the entry that holds its copy.
func (to *recipient) stored(tx *broker.Tx, e entry) {
	s, sp := to.session, to.session.own
	if to.via != nil && to.via.share != nil {
		to.via.share.added(tx, to.via, to.parcel, e)
		return
	} else if s.conn == nil {
		return
	} else if to.via != nil {
		sp = to.via.span
	}
	if s.caughtUp() {
		to.lease, to.after = &lease{queue: sp.queue, entry: e, options: sp.options, span: sp, session: s}, tx.Commit()
		s.conn.line(to.parcel)
	} else {
		s.conn.behind = true
	}
	s.conn.pump(tx)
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
		note = &publication{message: messageOn(topic, offer.Message)}
	}
	m := note.clone()
	if offer.ID != (core.ID{}) {
		m.tell(broker.IDHeader, offer.ID.String())
	}
	if offer.Unaddressed {
		m.stream = offer.Stream
	}
	return note, m
}
