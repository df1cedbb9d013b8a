package core

// An entry behind a group's cursor that is neither pending nor held has usually been
// acknowledged. This file records the exceptions, so that retention does not take them for
// acknowledged:
//
//   - The group skipped the entry: it was made later, or its cursor was moved past it.
//     Another group's acknowledgement can still let the entry go.
//   - The group abandoned the entry: it gave it up and has no dead-letter stream. The
//     entry stays until it is acknowledged there after all.

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// skipTo moves a group's cursor without delivering the entries in between. k is setCursor,
// rewindCursor or advanceCursor.
func (tx *Tx) skipTo(k kind, g *group, cursor ID, next uint64, read int64) {
	switch {
	case next > g.stream.entries.Next():
		tx.setSkipped(g, MaxID()) // it skips entries whose IDs are yet to be chosen
	case g.cursor.Less(cursor) || cursor.Less(g.skipped) || g.held.Len() > 0 && k == setCursor:
		tx.setSkipped(g, cursor)
	}
	tx.moveCursor(k, g, cursor, next, read)
}

func (tx *Tx) setSkipped(g *group, through ID) {
	if g.skipped != through {
		tx.inGroup(g).do(setSkipped, through.Ms, through.Seq)
	}
}

// skipToCursor records that the group may have skipped any entry behind its cursor. Call it
// after a change that can put undelivered entries there.
func (tx *Tx) skipToCursor(g *group) {
	if g.skipped.Less(g.cursor) {
		tx.setSkipped(g, g.cursor)
	}
}

// endSkipping is called before a group receives the entry first. Three kinds of group count
// every entry as skipped until their first delivery: a new group, one from storage format 1,
// and one that starts at a future entry. From now on, only the entries before first or behind
// the cursor count as skipped.
func (tx *Tx) endSkipping(g *group, first ID) {
	if g.skipped == MaxID() {
		before, _ := first.Previous()
		tx.setSkipped(g, before)
		tx.skipToCursor(g)
	}
}

func (e *Engine) setSkipped(r *wire.Reader) {
	e.at.group.skipped, e.at.group.missedUnsaved = ID(r.ID()), true
}

// skippedByAll returns an ID above which every entry has been offered to some group. Filtered
// groups are ignored, because they do not record what they passed over.
func (s *stream) skippedByAll() ID {
	through := MaxID()
	for _, g := range s.groups {
		if g.filter == nil && g.skipped.Less(through) {
			through = g.skipped
		}
	}
	return through
}

func (tx *Tx) abandon(g *group, ordinal uint64) {
	if tx.inGroup(g).do(abandon, ordinal); tx.e.opts.Abandoned != nil {
		tx.e.opts.Abandoned(g.stream.name, g.name)
	}
}

// unabandon clears an entry's abandoned state, when the group receives it again or
// acknowledges it. It reports whether the entry was abandoned.
func (tx *Tx) unabandon(g *group, ordinal uint64) bool {
	was := g.abandoned.Has(ordinal)
	if was {
		tx.inGroup(g).do(unabandon, ordinal)
	}
	return was
}

func (e *Engine) abandon(r *wire.Reader) {
	ordinal := r.Number()
	e.at.group.abandoned.Add(ordinal, ordinal+1, e.at.stream.entries.Has)
}

func (e *Engine) unabandon(r *wire.Reader) {
	ordinal := r.Number()
	e.at.group.abandoned.Remove(ordinal, ordinal)
}

// allAbandoned reports whether one of the groups has abandoned every entry of a segment.
func (s *stream) allAbandoned(segment *block.Segment) bool {
	for g := range s.groupsThat(func(n *needs) bool {
		return n.mostAbandoned >= segment.Live && n.listedIn(segment.From, segment.To-1)
	}) {
		if g.abandoned.Count(segment.From, segment.To-1) == segment.Live {
			return true
		}
	}
	return false
}

// findAbandoned returns the entries with those IDs that the group has abandoned.
func (tx *Tx) findAbandoned(g *group, ids []ID) (entries []block.Entry) {
	for i := 0; i < len(ids) && g.abandoned.Len() > 0; i++ {
		if g.pending.Get(ids[i].key()) != nil {
			continue
		} else if entry, ok := g.stream.entries.Find(&tx.pager, ids[i].key()); ok && g.abandoned.Has(entry.Ordinal) {
			entries = append(entries, entry)
		}
	}
	return entries
}
