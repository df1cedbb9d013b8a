package server

import (
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
)

const (
	// A fanout with more than largeFanout members spreads the work of a message over other steps where it can.
	largeFanout = 64
	// A session with more than maxIdleFilters subscriptions has no idle ones, because comparing them takes too long.
	maxIdleFilters = 256
)

// fanout is the unshared subscriptions with one filter, which are its members. A message for several of them is added
// to one queue, and each member has a span in that queue.
//
// A member is idle if routing a message would change nothing of its own. Its session is offline and has no filter
// that overlaps this one, and it has an open span or is at QoS 0. route skips idle members, so a message costs the
// same however many there are.
type fanout struct {
	filter string
	live   []*broker.Subscription
	queue  *queue // nil until it is needed

	members []*subscription // the idle ones first
	idle    int
	// idleUsers has the user of each idle member that has a span.
	idleUsers broker.UserSet
	// expireAt is when a message with an expiry next makes the idle members look for expired ones.
	expireAt int64

	// Scratch of route: how many recipients the queue can serve, and its index in routing.destinations or -1.
	recipients, destination int
}

func (st *shardState) joinFanout(tx *broker.Tx, sub *subscription) {
	f := st.fanouts[sub.filter]
	if f == nil {
		f = &fanout{filter: sub.filter}
		f.live, st.fanouts[f.filter] = st.subscribeLive(tx, f.filter, subscriber{fanout: f}), f
	}
	sub.fanout, sub.place, f.members = f, len(f.members), append(f.members, sub)
	f.countReceivers(tx)
}

func (st *shardState) leaveFanout(tx *broker.Tx, sub *subscription) {
	sub.endIdle()
	sub.closeSpan(tx)
	f, last := sub.fanout, len(sub.fanout.members)-1
	f.swap(sub.place, last)
	f.members[last], f.members, sub.fanout = nil, f.members[:last], nil
	f.countReceivers(tx)
	if last == 0 {
		unsubscribeLive(tx, f.live)
		delete(st.fanouts, f.filter)
	}
}

func (f *fanout) countReceivers(tx *broker.Tx) {
	for _, live := range f.live {
		tx.SetReceivers(live, len(f.members))
	}
}

func (f *fanout) swap(i, j int) {
	f.members[i], f.members[j] = f.members[j], f.members[i]
	f.members[i].place, f.members[j].place = i, j
}

// beginIdle makes a subscription idle, if it can be.
func (sub *subscription) beginIdle() {
	f, s := sub.fanout, sub.session
	switch {
	case f == nil || len(f.members) == 1 || sub.place < f.idle:
		return
	case s.attached != nil || sub.span == nil && sub.QoS > 0 || len(s.subscriptions) > maxIdleFilters:
		return
	case sub.NoLocal && s.Will != nil: // it must miss the will
		return
	}
	for _, other := range s.subscriptions {
		if other != sub && other.group == "" && mqtttopic.Overlap(other.filter, sub.filter) {
			return
		}
	}
	f.swap(sub.place, f.idle)
	f.idle++
	if sub.span != nil {
		f.idleUsers.Add(s.user)
	}
}

// endIdle must be called before a subscription's span is closed, or its session gets a connection.
func (sub *subscription) endIdle() {
	f, user := sub.fanout, sub.session.user
	if f == nil || sub.place >= f.idle {
		return
	}
	f.idle--
	f.swap(sub.place, f.idle)
	if sub.span != nil {
		f.idleUsers.Remove(user)
	}
}

// servesIdle reports whether adding a message to the queue is all that the idle members with a span need. If not,
// route must look at each of them.
func (f *fanout) servesIdle(tx *broker.Tx, opts Options, offer *broker.Offer, m *message) bool {
	if m.expiresAt != 0 && f.expireAt <= tx.Now() {
		if len(f.members) > largeFanout {
			f.expireAt = tx.Now() + expireEvery
		}
		return false
	}
	return f.idleUsers.AllHear(offer) && !opts.limitsBacklogs() && storable(tx, m) == nil
}

func (f *fanout) ownQueue(tx *broker.Tx, st *shardState) *queue {
	if f.queue == nil {
		f.queue = st.newQueue(tx)
		f.queue.fanout = f
	}
	return f.queue
}
