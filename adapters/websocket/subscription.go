package websocket

import (
	"context"
	"errors"

	"github.com/weirmq/weir/broker"
)

// errLeft ends a subscription whose client said that it was going.
var errLeft = errors.New("the client has left")

// subscription is either a member of a group or a tail.
type subscription struct {
	request request
	label   label
	member  *broker.Member
	tail    *broker.Tail

	stop  context.CancelCauseFunc
	ended chan struct{} // closed once it has left its group and will post nothing more
}

// checkRoom returns an error if r is in use or the connection has too many subscriptions. The answer stays true
// until start is called, since only the reading goroutine adds subscriptions.
func (c *client) checkRoom(r ref) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscriptions[r.key()] != nil {
		return refuse(codeRefInUse, "ref %s names a subscription that is still live", r)
	}
	if len(c.subscriptions) >= maxSubscriptions {
		return refuse(codeFull, "one connection may have %d subscriptions", maxSubscriptions)
	}
	return nil
}

func (c *client) start(ctx context.Context, s *subscription) {
	ctx, s.stop = context.WithCancelCause(ctx)
	s.ended = make(chan struct{})
	key := s.request.ref.key()
	c.mu.Lock()
	c.subscriptions[key] = s
	c.mu.Unlock()

	c.feeding.Go(func() {
		defer close(s.ended)
		defer s.stop(nil)
		err := c.feed(ctx, s)
		if s.member != nil && errors.Is(context.Cause(ctx), errLeft) {
			s.member.Leave()
		} else if s.member != nil {
			s.member.Close()
		}
		// The ref is free from the moment that the last frame to carry it is posted.
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.subscriptions, key)
		if ctx.Err() == nil && !errors.Is(err, broker.ErrClosed) && !c.brokerFailed() {
			c.post(errorFrame{sub: s.request.ref, problem: s.request.explain(err)}, 0)
		}
	})
}

// feed posts entries while there is room for them, and returns what ended it.
// Next returns only what is durable, so they wait for no further commit.
func (c *client) feed(ctx context.Context, s *subscription) error {
	for ctx.Err() == nil {
		if err := c.out.WaitRoom(ctx); err != nil {
			return err
		}
		if s.member != nil {
			entries, err := s.member.Next(ctx)
			if err != nil {
				return err
			}
			c.post(deliveredFrame{s.label, entries}, 0)
			continue
		}
		next, err := s.tail.Next(ctx)
		if err != nil {
			return err
		}
		if next.GapAfter.Less(next.Gap) {
			c.post(gapFrame{s.label, next.GapAfter, next.Gap}, 0)
		}
		if len(next.Entries) > 0 {
			c.post(tailedFrame{s.label, next.Entries}, 0)
		}
	}
	return ctx.Err()
}

// endSubscriptions returns once every member has left its group.
func (c *client) endSubscriptions(cause error) {
	c.mu.Lock()
	for _, s := range c.subscriptions {
		s.stop(cause)
	}
	c.mu.Unlock()
	c.feeding.Wait()
}
