package jetstream

import (
	"cmp"
	"math"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

var badReset = errorKind{400, 10204}

type resetResult struct {
	*consumerInfo
	Sequence uint64 `json:"reset_seq"`
}

// resetConsumer makes a consumer start again at a sequence number, or at its first unacknowledged message.
func (r *request) resetConsumer() (any, error) {
	var asked struct {
		Sequence uint64 `json:"seq"`
	}
	if err := decode(r.body, &asked, badRequest); err != nil {
		return nil, err
	}
	name, sequence := protocol.UnescapeName(r.consumerName), asked.Sequence
	err := r.do(func(tx *broker.Tx) error {
		c, err := r.js.consumer(tx, r.stream, name)
		if err != nil {
			return err
		}
		right := tx.May(broker.Manage, r.stream)
		if c.view != nil {
			right = c.mayUse(r.user, true)
		}
		if right != nil {
			return right
		} else if err := c.checkReset(tx, sequence); err != nil {
			return err
		}
		switch {
		case c.view != nil:
			sequence, err = c.resetView(tx, sequence)
		case sequence == 0:
			sequence, err = c.rewindToUnacked(tx)
		default:
			err = c.seekGroup(tx, sequence)
		}
		if err == nil {
			c.setProgress(tx, progress{0, sequence - 1})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	info, err := r.describeConsumer(name, true)
	if err != nil {
		return nil, err
	}
	info.Delivered = sequences{Stream: sequence - 1} // as it was before any waiting worker took more
	info.AckFloor = info.Delivered
	return resetResult{info, sequence}, nil
}

// checkReset refuses a sequence number before the start that the consumer was given. It may release the shard's lock.
func (c *consumer) checkReset(tx *broker.Tx, sequence uint64) error {
	config := c.config(tx)
	switch policy := config.DeliverPolicy; {
	case sequence == 0 || policy == deliverAll:
		return nil
	case policy == fromSequence && sequence < config.StartSequence:
		return badReset.with("invalid reset: below start seq")
	case policy == fromSequence:
		return nil
	case policy != fromTime:
		return badReset.with("invalid reset: not allowed")
	}
	from, err := startOf(tx.Unchecked(), c.stream, &config)
	if err == nil && sequence < from.Ordinal {
		return badReset.with("invalid reset: below start time")
	}
	return err
}

func (c *consumer) resetView(tx *broker.Tx, sequence uint64) (uint64, error) {
	if sequence == 0 { // a view has nothing unacknowledged
		return c.view.Next(), nil
	}
	view, err := tx.Unchecked().NewView(c.stream, sequence, c.note.Config.filters())
	if err == nil {
		c.view = view
		c.wake(tx)
	}
	return sequence, err
}

// rewindToUnacked moves the group back to its first pending entry, and returns the ordinal with which it goes on.
func (c *consumer) rewindToUnacked(tx *broker.Tx) (uint64, error) {
	g, err := tx.Group(c.stream, c.name)
	if err != nil {
		return 0, err
	}
	after := g.Cursor
	if before, _ := g.FirstPending.Previous(); g.Pending > 0 && before.Less(after) {
		after = before
	}
	ordinal, err := tx.OrdinalAfter(c.stream, after)
	if err == nil && c.note.Config.DeliverPolicy == lastPerSubject {
		c.requeuePending(tx) // a rewind would also deliver the entries that later ones have replaced
	} else if err == nil && g.Pending > 0 {
		_, err = tx.Seek(c.stream, c.name, core.SeekOptions{After: after, MaxSkipped: new(int64)})
	}
	return ordinal, err
}

// seekGroup makes the group go on at an ordinal, and skips all that is unacknowledged before it.
func (c *consumer) seekGroup(tx *broker.Tx, ordinal uint64) error {
	from, err := startOf(tx.Unchecked(), c.stream, &consumerConfig{DeliverPolicy: fromSequence, StartSequence: ordinal})
	if err != nil {
		return err
	} else if from.End {
		info, _ := tx.Stream(c.stream)
		from.After = info.LastID
	}
	_, err = tx.Seek(c.stream, c.name, core.SeekOptions{After: from.After, MaxSkipped: new(int64(math.MaxInt64))})
	if info, missing := tx.Stream(c.stream); err == nil && ordinal > info.NextOrdinal {
		return cmp.Or(missing, tx.SetCursor(c.stream, c.name, from.Position)) // it also skips entries that are yet to come
	}
	return err
}
