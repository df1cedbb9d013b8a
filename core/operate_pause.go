package core

import (
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// SetPaused durably pauses or resumes a group, and reports whether that is a change. A paused group
// delivers nothing, to reads or claims. Its consumers can still acknowledge and give back what
// they have. No AckWait or backoff ends, and no consumer expires, until the group is resumed.
func (tx *Tx) SetPaused(stream, group string, paused bool) (changed bool, _ error) {
	g, err := tx.findGroup(stream, group)
	if err != nil || g.paused == paused {
		return false, err
	}
	tx.inGroup(g).do(setPaused, wire.Flag(paused))
	g.usedAt, g.expireAt = tx.now, tx.now+g.policy.ConsumerExpiry // workers that were stopped get time to return
	return true, nil
}

func (e *Engine) setPaused(r *wire.Reader) {
	g := e.at.group
	if g.paused = r.Number() == 1; !g.paused && g.stream.saved {
		e.sections.Add(checkpoint.Delete, keyWith(g.key(nil), tagPaused, 0), nil)
	}
	e.reschedule(g)
}
