package natsbridge

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

// streakPerFlight is how many consecutive sequence numbers allow one more message in flight. It bounds the share of
// messages that have to be sent again.
const streakPerFlight = 8

// chain keeps a JetStream route in order, although a stream may refuse one message and take the next. A message either
// waits for all earlier answers, or is chained: a header makes the remote refuse it unless the previous message is the
// stream's last. Chaining fails if others publish to the stream too, so it starts only after a streak of consecutive
// sequence numbers.
type chain struct {
	life context.Context
	// forbidden turns chaining off, for a remote that may replicate the stream. Once a replicated stream has refused a
	// chained message, it refuses that message's ID for the whole duplicate window.
	forbidden bool

	receipts []*receipt // whose answers are not yet counted, oldest first
	broken   bool       // one of the route's messages must be sent again first
	last     pubAck
	streak   int
}

func (c *chain) restart() { c.receipts, c.broken, c.streak = nil, false, 0 }

// add waits for a message's turn, and reports whether it may be sent.
func (c *chain) add(r *receipt, msg *nats.Msg) bool {
	for !c.broken && len(c.receipts) > 0 && (bridge.Answered(c.receipts[0]) || len(c.receipts) > c.streak/streakPerFlight) {
		select {
		case <-c.receipts[0].done:
		case <-c.life.Done():
			return false
		}
		c.count(c.receipts[0])
		c.receipts = c.receipts[1:]
	}
	if c.broken {
		return false
	}
	r.chained = len(c.receipts) > 0
	if r.chained {
		msg.Header.Set(jetstream.ExpectedLastMsgIDHeader, c.receipts[len(c.receipts)-1].msgID)
	}
	c.receipts = append(c.receipts, r)
	return true
}

func (c *chain) count(r *receipt) {
	c.broken = r.err != nil && !errors.Is(r.err, bridge.ErrOverLimit)
	// A domain means that the stream may lie beyond a leaf node, in a cluster.
	c.streak++
	if c.forbidden || r.ack.Domain != "" || r.ack.Stream != c.last.Stream || r.ack.Seq != c.last.Seq+1 {
		c.streak = 0
	}
	c.last = r.ack
}
