package natsbridge

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// Reading pauses while nats.go holds this much for a core route's handler.
const (
	backlogMessages = 4096
	backlogBytes    = 4 << 20
)

// subscriber runs a core route.
type subscriber struct {
	*receiver
	subscribed bool // at some time since the broker started
}

// backlog keeps nats.go's queue short by pausing the socket. Otherwise nats.go would keep reading, and drop what does
// not fit.
type backlog struct {
	sub     atomic.Pointer[nats.Subscription]
	handled chan struct{} // signals that the handler has finished a message
}

// wait blocks while the queue is full. A single message never fills it, since the handler may have just finished that
// one.
func (b *backlog) wait(life context.Context) {
	for sub := b.sub.Load(); sub != nil; {
		if n, bytes, _ := sub.Pending(); n <= 1 || n < backlogMessages && bytes < backlogBytes {
			return
		}
		select {
		case <-b.handled:
		case <-life.Done():
			return
		}
	}
}

// run is a core route's link.
func (s *subscriber) run(ctx context.Context, up func()) error {
	queue := &backlog{handled: make(chan struct{}, 1)}
	c, err := s.remote.connect(ctx, queue.wait)
	if err != nil {
		return err
	}
	defer c.close()
	// A filter that starts with a wildcard also matches JetStream's own traffic with its clients.
	matchesInternal := hasAnyPrefix(s.Subject, "*", ">", "$JS.")
	sub, err := c.nc.QueueSubscribe(s.Subject, s.Queue, func(msg *nats.Msg) {
		if !matchesInternal || !isInternalSubject(msg.Subject) && !strings.HasPrefix(msg.Reply, ackPrefix) {
			if hasMalformedHeaders(msg) {
				s.log.WarnCounted("a core message's headers are malformed, and it is stored without them", "subject", msg.Subject)
			}
			s.inbound.OfferLive(c.Context(), s.arrival(msg))
		}
		bridge.Signal(queue.handled)
	})
	if err == nil {
		queue.sub.Store(sub)
		err = sub.SetPendingLimits(-1, -1)
	}
	if err == nil {
		err = c.flush()
	}
	if err != nil {
		return c.explain(err)
	}
	s.noteSubscribed()
	up()
	select {
	case <-c.Context().Done():
		s.gap(0, "a core route lost its connection, and misses what is published until it is back", "subject", s.Subject)
	case <-ctx.Done():
		// The remote will not send the messages in transit again. Drain closes the connection once they have been
		// handled.
		if c.nc.Drain() == nil {
			<-c.Context().Done()
		}
	}
	return c.Cause()
}

// noteSubscribed logs a gap for the time that Weir was stopped, unless the route is new.
func (s *subscriber) noteSubscribed() {
	if s.subscribed {
		return
	}
	s.subscribed = true
	key, known := s.keys.stateKey("subscribed/"+digest(s.Subject, s.Stream)), false
	_, _ = s.b.Submit(func(tx *broker.Tx) { // a failure costs a warning
		_, known = tx.State(key)
		_ = tx.SetState(key, "")
	})
	if known {
		s.gap(0, "a core route missed what was published while Weir was stopped", "subject", s.Subject)
	}
}
