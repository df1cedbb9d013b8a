package server

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/broker"
)

// unlimited is the room of a subscription that does not end after a number of messages.
const unlimited = math.MaxInt32

// left returns how many more messages the subscription takes.
func (sub *subscription) left() int64 {
	sub.c.mu.Lock()
	defer sub.c.mu.Unlock()
	if sub.limit == 0 {
		return unlimited
	}
	return min(sub.limit-sub.sent, unlimited)
}

// hears reports whether the subscription's user may receive what is published on a subject that it matches.
func (sub *subscription) hears(subject string) bool {
	return sub.claim != nil || sub.c.user.Hears(subject)
}

// Listeners implements [jetstream.Inboxes].
func (srv *Server) Listeners(tx *broker.Tx, to jetstream.Target, feed *broker.Feed) (state jetstream.InboxState, room int64) {
	for _, sub := range srv.audience.AppendMatches(tx, make([]*subscription, 0, 4), to.Subject) {
		switch {
		case sub.subject != to.Subject || sub.queue != to.Queue:
		case !to.Allows(sub.c.user):
			state = max(state, jetstream.Forbidden)
		case feed != nil && !sub.c.pump.RoomFor(feed):
			state = max(state, jetstream.Full)
		case to.Queue == "": // each gets every message
			state, room = jetstream.Ready, max(room, sub.left())
		default:
			state, room = jetstream.Ready, room+sub.left()
		}
		if room >= unlimited {
			break
		}
	}
	return state, room
}

// Push implements [jetstream.Inboxes].
func (srv *Server) Push(tx *broker.Tx, to jetstream.Target, feed *broker.Feed, messages []jetstream.Message) {
	var members, full []*subscription // of the consumer's queue group
	others := slices.DeleteFunc(srv.audience.AppendMatches(tx, make([]*subscription, 0, 4), to.Subject), func(sub *subscription) bool {
		if !to.Allows(sub.c.user) || sub.subject != to.Subject && !sub.hears(to.Subject) {
			return true
		}
		member := to.Queue != "" && sub.queue == to.Queue
		if member && sub.c.pump.RoomFor(feed) {
			members = append(members, sub)
		} else if member {
			full = append(full, sub)
		}
		return member
	})
	if members == nil { // the last room has gone since Listeners was called
		members = full
	}
	next := rand.IntN(max(len(members), 1))
	for i := range messages {
		deliver(tx, others, &messages[i], origin{})
		if len(members) == 0 {
			continue
		}
		next = (next + 1) % len(members)
		if members[next].send(tx, &messages[i], origin{}); members[next].left() <= 0 {
			members = slices.Delete(members, next, next+1)
		}
	}
}
