package server

import (
	"slices"
	"sync"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

// inboxClaims records which user has each inbox. Every request shows its inbox to whoever answers, so the token
// alone cannot be what allows a subscription. The first user to subscribe claims the inbox, and needs no right to
// it. The claim lasts until that user's last subscription there ends.
type inboxClaims struct {
	mu      sync.Mutex // guards byToken, and each claim's subs
	byToken map[string]*inboxClaim
}

type inboxClaim struct {
	token string
	user  *broker.User
	subs  int
}

// acquire claims a subject's inbox for one subscription. It returns nil if the subject is in no inbox, or if another
// user has the inbox.
func (cs *inboxClaims) acquire(user *broker.User, subject string) *inboxClaim {
	token := protocol.InboxToken(subject)
	if token == "" {
		return nil
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	claim := cs.byToken[token]
	if claim == nil {
		claim = &inboxClaim{token: token, user: user}
		cs.byToken[token] = claim
	} else if claim.user != user {
		return nil
	}
	claim.subs++
	return claim
}

func (cs *inboxClaims) release(claim *inboxClaim) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	claim.subs--
	if claim.subs == 0 {
		delete(cs.byToken, claim.token)
	}
}

// subscribers returns the subscriptions of an inbox's own user. room is memory for the result.
func (srv *Server) subscribers(tx *broker.Tx, inbox jetstream.Inbox, room *[4]*subscription) []*subscription {
	subs := srv.audience.AppendMatches(tx, room[:0], inbox.Subject)
	return slices.DeleteFunc(subs, func(sub *subscription) bool { return sub.c.user != inbox.User })
}

// Send implements [jetstream.Inboxes].
func (srv *Server) Send(tx *broker.Tx, inbox jetstream.Inbox, m jetstream.Message) {
	deliver(tx, srv.subscribers(tx, inbox, new([4]*subscription)), &m, origin{})
}

// State implements [jetstream.Inboxes].
func (srv *Server) State(tx *broker.Tx, inbox jetstream.Inbox, feed *broker.Feed) jetstream.InboxState {
	state := jetstream.Gone
	for _, sub := range srv.subscribers(tx, inbox, new([4]*subscription)) {
		if sub.c.pump.RoomFor(feed) {
			return jetstream.Ready
		}
		state = jetstream.Full
	}
	return state
}
