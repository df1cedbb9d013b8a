package websocket

import (
	"maps"
	"slices"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// subscription is a group's member or a tail, with the Feed that pushes its entries. It does not change once it
// has started.
type subscription struct {
	request                // the subscribe
	label   label          // for its frames
	member  *broker.Member // nil for a tail
	feed    *broker.Feed
}

func (s *subscription) start(tx *broker.Tx, source broker.Source) {
	c := s.client
	s.label = newLabel(s.ref, s.stream)
	s.feed = tx.StartFeed(broker.FeedOptions{Source: source, Output: c.pump, Deliver: s.deliver})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions[s.ref.key()] = s
}

func (s *subscription) deliver(tx *broker.Tx, batch broker.Batch) {
	c := s.client
	if batch.GapAfter.Less(batch.Gap) {
		c.send(gapFrame{s.label, batch.GapAfter, batch.Gap}, tx.Commit())
	}
	if len(batch.Entries) > 0 {
		f := entriesFrame{s, batch.Entries}
		size := f.size()
		c.pump.Add(f, broker.CostWithEntries(broker.Cost{Size: size, Own: size}, f.entries), tx.Commit())
	}
	if batch.Err != nil {
		s.stop(tx, core.Failed)
		c.send(errorFrame{sub: s.ref, problem: s.explain(batch.Err)}, tx.Commit())
	}
}

// stop ends the subscription and frees its ref. blame says whether a member's entries have used up a delivery.
func (s *subscription) stop(tx *broker.Tx, blame core.Blame) {
	tx.StopFeed(s.feed)
	if s.member != nil {
		tx.RemoveMember(s.member, blame)
	}
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	delete(s.client.subscriptions, s.ref.key())
}

// findSubscription returns the subscription with a ref, or nil, and how many the connection has.
func (c *client) findSubscription(r ref) (_ *subscription, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.subscriptions[r.key()], len(c.subscriptions)
}

func (c *client) liveSubscriptions() []*subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.subscriptions))
}

// End stops the subscriptions. After a normal close frame, their entries use up no delivery.
func (c *client) End(cause error) {
	live := c.liveSubscriptions()
	if len(live) == 0 {
		return
	}
	blame := core.Failed
	if gorilla.IsCloseError(cause, gorilla.CloseNormalClosure, gorilla.CloseGoingAway, gorilla.CloseNoStatusReceived) {
		blame = core.Unattempted
	}
	c.pump.Close() // so that no Feed takes the entries that another gives back
	// A stopped broker removes the members at its next start.
	_ = c.pump.SubmitLast(func(tx *broker.Tx) {
		for _, s := range live {
			s.stop(tx, blame)
			tx.Step()
		}
	})
}
