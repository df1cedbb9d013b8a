package server

import (
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/subject"
)

type subscription struct {
	c          *conn
	sid, queue string
	subject    string // "" if it has a wildcard
	observes   bool   // it counts in Server.observers
	live       *broker.Subscription
	tokens     int
	claim      *inboxClaim // or nil

	// These are guarded by c.mu. The subscription ends when sent reaches limit, unless limit is 0.
	sent, limit int64
}

func (c *conn) subscribe(tx *broker.Tx, op *protocol.Op) {
	sub := &subscription{c: c, sid: op.SID, queue: op.Queue, tokens: strings.Count(op.Subject, ".") + 1}
	opts := broker.SubscribeOptions{Subject: op.Subject}
	if !isLiteral(op.Subject) {
		opts.Filter = op.Subject
	} else {
		sub.subject = op.Subject
	}
	c.mu.Lock()
	tooMany := len(c.subs) >= maxSubscriptions || c.tokens+sub.tokens > maxTokens
	exists := c.subs[op.SID] != nil
	c.mu.Unlock()
	switch {
	case tooMany:
		c.say(errorLine("maximum subscriptions exceeded"), 0)
	case opts.Filter != "" && subject.CheckFilter(opts.Filter) != nil:
		c.say(errorLine("Invalid Subject"), 0)
	case exists || sub.start(tx, opts) == nil:
		c.confirm(tx.Commit())
		if !exists && c.srv.jetStream.Subscribed(tx, sub.subject) {
			tx.Step() // their first deliveries count towards this Tx's time
		}
	default:
		c.forbid("Subscription", op.Subject)
	}
}

// start adds the subscription, and returns an error if its user lacks the right.
func (sub *subscription) start(tx *broker.Tx, opts broker.SubscribeOptions) (err error) {
	c, user := sub.c, sub.c.user
	if c.srv.b.NeedsLogin() {
		sub.claim = c.srv.claims.acquire(user, opts.Subject)
	}
	if sub.claim != nil {
		user = nil // the claim stands in for the right
	} else if c.srv.jetStream.DeliversTo(user, sub.subject) || protocol.InShortInbox(opts.Subject) {
		// It gets what JetStream sends to its user. Published messages still need the right.
		user, opts.User = nil, user
	}
	tx.As(user, func() { sub.live, err = c.srv.audience.Subscribe(tx, opts, sub) })
	if err != nil {
		return err
	}
	if sub.observes = observes(opts); sub.observes {
		c.srv.observers.Add(1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subs[sub.sid] = sub
	c.tokens += sub.tokens
	return nil
}

func (c *conn) unsubscribe(tx *broker.Tx, op *protocol.Op) {
	c.mu.Lock()
	sub := c.subs[op.SID]
	finished := sub != nil && sub.sent >= op.Max
	if sub != nil {
		sub.limit = op.Max
	}
	c.mu.Unlock()
	if finished {
		sub.end(tx)
	}
	c.confirm(tx.Commit())
}

// send queues a message for the subscriber, and reports whether the subscriber's output was already full.
func (sub *subscription) send(tx *broker.Tx, m *jetstream.Message, from origin) (full bool) {
	c, commit, dropped := sub.c, tx.Commit(), false
	c.mu.Lock()
	unsent, _ := c.pump.Size()
	if unsent == 0 {
		c.chunk = c.chunk[:0] // every frame in it has been written
	}
	sub.sent++
	if sub.limit == 0 || sub.sent <= sub.limit {
		dropped = unsent >= slowBytes && c.pump.DropIfSlow()
		c.queue(sub, m, from, commit)
	}
	finished := sub.sent == sub.limit
	c.mu.Unlock()
	if dropped {
		tx.Count(countSlow, 1)
	}
	if finished {
		sub.end(tx)
	}
	return unsent >= fullBytes
}

// end removes the subscription. It may be called more than once.
func (sub *subscription) end(tx *broker.Tx) {
	c := sub.c
	c.mu.Lock()
	if c.subs[sub.sid] != sub {
		c.mu.Unlock()
		return
	}
	delete(c.subs, sub.sid)
	c.tokens -= sub.tokens
	c.mu.Unlock()
	tx.Unsubscribe(sub.live)
	if sub.claim != nil {
		c.srv.claims.release(sub.claim)
	}
	if sub.observes {
		c.srv.observers.Add(-1)
	}
	c.srv.jetStream.Unsubscribed(tx, sub.subject)
}
