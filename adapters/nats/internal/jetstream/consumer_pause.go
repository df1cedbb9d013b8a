package jetstream

import (
	"time"

	"github.com/weirmq/weir/broker"
)

// endOfPause returns a pause_until in milliseconds, rounded up, or 0 for the zero time.
func endOfPause(until time.Time) int64 {
	return max(until.Add(time.Millisecond-1).UnixMilli(), 0)
}

// viewPausedUntil returns when a view's latest pause ends, or 0. The engine keeps a group's pause.
func (c *consumer) viewPausedUntil() int64 {
	if c.view == nil || c.note.Config.PauseUntil.IsZero() {
		return 0
	}
	return endOfPause(c.note.Config.PauseUntil)
}

func (c *consumer) viewPaused(tx *broker.Tx) bool { return c.viewPausedUntil() > tx.Now() }
