package core

import (
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A group's pause is one of these, or else the time at which the group resumes by itself.
const (
	notPaused         = 0
	pausedUntilResume = 1
)

// resumeAt returns when the group's pause ends by itself, or never.
func (g *group) resumeAt() int64 {
	if g.pause > pausedUntilResume {
		return g.pause
	}
	return never
}

// SetPaused durably pauses or resumes a group, and reports whether that is a change. A paused group
// delivers nothing, to reads or claims. Its consumers can still acknowledge and give back what
// they have. No AckWait or backoff ends, and no consumer expires, until the group is resumed.
// SetPaused removes any deadline that PauseUntil has set.
func (tx *Tx) SetPaused(stream, group string, paused bool) (changed bool, _ error) {
	g, err := tx.findGroup(stream, group)
	return err == nil && tx.setPause(g, int64(wire.Flag(paused))), err
}

// PauseUntil is SetPaused for a pause that ends by itself at a time. It replaces any earlier pause,
// so a time that has come resumes the group.
func (tx *Tx) PauseUntil(stream, group string, until int64) (changed bool, _ error) {
	if until <= tx.now {
		until = notPaused
	}
	g, err := tx.findGroup(stream, group)
	return err == nil && tx.setPause(g, until), err
}

// ResumesAt returns the deadline that PauseUntil has set, or 0 if the group has none.
func (tx *Tx) ResumesAt(stream, group string) (int64, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil || g.resumeAt() == never {
		return 0, err
	}
	return g.pause, nil
}

func (tx *Tx) setPause(g *group, pause int64) (changed bool) {
	if g.pause == pause {
		return false
	}
	tx.inGroup(g).do(setPaused, uint64(pause))
	g.usedAt, g.expireAt = tx.now, tx.now+g.policy.ConsumerExpiry // workers that were stopped get time to return
	return true
}

func (e *Engine) setPaused(r *wire.Reader) {
	g := e.at.group
	if g.readPause(r); !g.paused && g.stream.saved {
		e.sections.Add(checkpoint.Delete, keyWith(g.key(nil), tagPaused, 0), nil)
	}
	e.reschedule(g)
}

func (g *group) readPause(r *wire.Reader) {
	g.pause = r.Int()
	g.paused = g.pause != notPaused
}
