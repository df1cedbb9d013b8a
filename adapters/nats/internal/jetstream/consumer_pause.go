package jetstream

import (
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

type pauseState struct {
	Paused bool          `json:"paused"`
	Until  time.Time     `json:"pause_until"`
	Left   time.Duration `json:"pause_remaining,omitempty"`
}

// pauseConsumer pauses a consumer until a time. A time that has passed, or none, resumes it.
func (r *request) pauseConsumer() (any, error) {
	var asked struct {
		Until time.Time `json:"pause_until"`
	}
	if err := decode(r.body, &asked, badRequest); err != nil {
		return nil, err
	}
	state := &pauseState{Until: asked.Until.UTC()}
	return state, r.do(func(tx *broker.Tx) error {
		c, err := r.js.consumer(tx, r.stream, protocol.UnescapeName(r.consumerName))
		if err != nil {
			return err
		}
		if state.Paused = endOfPause(state.Until) > tx.Now(); state.Paused {
			state.Left = state.Until.Sub(now(tx))
		}
		if c.view == nil {
			return c.pauseGroup(tx, state.Until)
		} else if err := c.mayUse(r.user, true); err != nil {
			return err
		}
		note := *c.note
		note.Config.PauseUntil, c.note, c.activeAt = state.Until, &note, tx.Now()
		c.wake(tx)
		c.reschedule(tx)
		return nil
	})
}

// endOfPause returns a pause_until in milliseconds, rounded up, or 0 for the zero time.
func endOfPause(until time.Time) int64 {
	return max(until.Add(time.Millisecond-1).UnixMilli(), 0)
}

func (c *consumer) pauseGroup(tx *broker.Tx, until time.Time) error {
	_, err := tx.PauseUntil(c.stream, c.name, endOfPause(until))
	return err
}

// groupPausedUntil returns the zero time unless the consumer's group is paused until a set time.
func (c *consumer) groupPausedUntil(tx *broker.Tx) time.Time {
	if at, _ := tx.ResumesAt(c.stream, c.name); at != 0 {
		return time.UnixMilli(at).UTC()
	}
	return time.Time{}
}

// viewPausedUntil returns when a view's latest pause ends, or 0. The engine keeps a group's pause.
func (c *consumer) viewPausedUntil() int64 {
	if c.view == nil || c.note.Config.PauseUntil.IsZero() {
		return 0
	}
	return endOfPause(c.note.Config.PauseUntil)
}

func (c *consumer) viewPaused(tx *broker.Tx) bool { return c.viewPausedUntil() > tx.Now() }
