package websocket

import (
	"context"
	"errors"
	"sync"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

// client is one connection. A goroutine reads and runs its requests, another
// writes its outbox, and each subscription has one that fills the outbox.
type client struct {
	b      *broker.Broker
	link   *link
	out    *broker.Outbox[frame]
	queued []request // parsed since the last read of the socket, and not yet run

	mu            sync.Mutex // guards subscriptions
	subscriptions map[string]*subscription
	feeding       sync.WaitGroup
}

func newClient(b *broker.Broker, l *link) *client {
	l.limit = maxFrameBytes(b.Config().Limits.MaxEntrySize)
	return &client{b: b, link: l, out: broker.NewOutbox[frame](b, outboxBytes), subscriptions: map[string]*subscription{}}
}

// serve returns when the connection has ended and its goroutines are gone.
func (c *client) serve(ctx context.Context) {
	c.link.socket.beforeRead = func() error {
		c.runQueued()
		return c.out.WaitRoom(ctx)
	}
	var writing sync.WaitGroup
	writing.Go(c.write)
	err := c.read(ctx)
	c.runQueued()
	if gorilla.IsCloseError(err, gorilla.CloseNormalClosure, gorilla.CloseGoingAway, gorilla.CloseNoStatusReceived) {
		c.endSubscriptions(errLeft)
	} else {
		c.endSubscriptions(err)
	}
	c.out.Close()
	writing.Wait()

	var closing *gorilla.CloseError
	switch {
	case c.brokerFailed():
		c.link.close(gorilla.CloseInternalServerErr, "the broker has failed; unanswered requests may or may not have taken effect")
	case errors.As(err, &closing) && closing.Code != gorilla.CloseAbnormalClosure:
		c.link.close(closing.Code, closing.Text)
	case ctx.Err() != nil:
		c.link.close(gorilla.CloseGoingAway, "the broker is shutting down")
	default:
		c.link.socket.Linger() // the library answers a breach of the protocol itself
	}
}

// brokerFailed reports whether the broker has failed. In a normal shutdown the adapters stop first, so a broker
// that is already done must have failed.
func (c *client) brokerFailed() bool {
	select {
	case <-c.b.Done():
		return true
	default:
		return false
	}
}

func (c *client) read(ctx context.Context) error {
	// A request that was read is answered, even during a shutdown.
	ctx = context.WithoutCancel(ctx)
	for {
		text, err := c.link.receive()
		if err != nil {
			return err
		}
		r := parseRequest(text, c.b.Config().Limits.MaxEntrySize)
		switch r.user = c.link.socket.User(); {
		case r.err == nil && r.op == opAuth:
			c.runQueued()
			if err := c.logIn(ctx, r); err != nil {
				return err
			}
		case r.err == nil && r.op == opSubscribe:
			c.runQueued()
			c.subscribe(ctx, r)
		case r.err == nil && r.op == opUnsubscribe:
			c.runQueued()
			c.unsubscribe(r)
		default:
			if (r.op == opNack || r.op == opExtend || r.op == opTerm) && r.consumers == nil {
				r.consumers = c.consumersIn(r.stream, r.group)
			}
			c.queued = append(c.queued, r)
		}
	}
}

// runQueued enters the broker once for all queued requests, and does not wait
// for their commit.
func (c *client) runQueued() {
	if len(c.queued) == 0 {
		return
	}
	_, _ = c.b.Submit(func(tx *broker.Tx) { // a stopped broker closes the outbox, which ends the connection
		for i := range c.queued {
			if i > 0 {
				tx.Step()
			}
			reply := c.queued[i].run(tx)
			c.post(reply, tx.Commit())
		}
	})
	clear(c.queued)
	c.queued = c.queued[:0]
}

func (c *client) post(f frame, after broker.Commit) { c.out.Put(f, f.size(), after) }

func (c *client) write() {
	for frames := range c.out.Batches() {
		if err := c.link.send(frames); err != nil {
			if !errors.Is(err, gorilla.ErrCloseSent) {
				_ = c.link.socket.Close() // wakes the reader
			}
			return
		}
	}
}
