package core

import (
	"math"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Sought is the result of Seek.
type Sought struct {
	Cursor ID
	// Skipped counts the entries up to Cursor that were pending or not yet delivered. Replayed
	// counts those above it that were behind the former cursor, and will be delivered again.
	Skipped, Replayed int64
}

// Seek makes a group go on with the first entry above an ID, or with the next new one if there is
// none. Unlike SetCursor, it empties the pending list: entries up to the ID are skipped, and the
// others are delivered anew. A redriven entry above the ID that the stream no longer has stays
// pending, and becomes due.
func (tx *Tx) Seek(stream, name string, after ID, dryRun bool) (Sought, error) {
	var behind *subjectFilter // for the entries behind the cursor, which the group's own filter has forgotten
	var of *subjectFilter
	return pagedGroup(tx, stream, name, func(g *group) (Sought, error) {
		s, after := g.stream, lower(after, g.stream.last)
		start, end := g.start(&tx.pager), s.after(&tx.pager, after)
		if of != g.filter {
			if of, behind = g.filter, nil; of != nil {
				behind = newSubjectFilter(stream, of.patterns)
			}
		}
		if err := tx.scanGroup(g); err != nil {
			return Sought{}, err
		} else if err := tx.scanRange(s, behind, end, start); err != nil {
			return Sought{}, err
		}
		kept, last := tx.onlyCopiesAbove(g, after), tx.lastBelow(s, end)
		if err := tx.blocksErr(); err != nil {
			return Sought{}, err
		}
		result := Sought{Cursor: after, Skipped: g.held.Count(0, end-1), Replayed: int64(len(kept))}
		switch {
		case end > start:
			result.Skipped += tx.countAhead(g, end)
		case behind != nil:
			result.Replayed += max(behind.matches.Count(end, start-1)-g.held.Count(end, block.End), 0)
		default:
			result.Replayed += s.entries.Count(end, start) - g.held.Count(end, block.End)
		}
		for id := range g.pending.From(sorted.Key{}) {
			if after.Less(ID(id)) {
				break
			}
			last = higher(last, ID(id))
			if !g.cursor.Less(ID(id)) { // otherwise SetCursor has moved the cursor back, and it was counted above
				result.Skipped++
			}
		}
		if after.Seq == math.MaxUint64 { // the ID just below a time: show the equivalent ID of an entry
			result.Cursor = higher(last, lower(after, s.maxTrimmed))
		}
		if !dryRun {
			tx.carryOutSeek(g, result, end, kept)
		}
		return result, nil
	})
}

func (tx *Tx) carryOutSeek(g *group, to Sought, next uint64, kept []sorted.Key) {
	next, ok := g.stream.firstLive(next)
	if !ok {
		next = g.stream.entries.Next()
	}
	if g.pending.Len() > 0 {
		tx.emit(wire.AppendIDs(tx.inGroup(g).start(clearPending), kept))
	}
	if tx.seekGroup(g, Position{After: to.Cursor, EntriesRead: new(g.stream.readThrough(to.Cursor, next))}); to.Skipped > 0 {
		tx.setSkipped(g, to.Cursor)
	}
}

// onlyCopiesAbove returns, in order, the IDs above after that were redriven to a group and are not in its stream.
func (tx *Tx) onlyCopiesAbove(g *group, after ID) (ids []sorted.Key) {
	for id := range g.pending.Copies() {
		if after.Less(ID(id)) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, sorted.Key.Compare)
	return slices.DeleteFunc(ids, func(id sorted.Key) bool {
		_, found := g.stream.entries.Find(&tx.pager, id)
		return found
	})
}

// lastBelow returns the ID of the last entry below an ordinal, or zero if there is none.
func (tx *Tx) lastBelow(s *stream, end uint64) ID {
	segment, ok := s.entries.LastSegment(0, end)
	if !ok {
		return ID{}
	}
	return ID(s.entries.Prefix(&tx.pager, segment.From, segment.To, math.MaxInt64, 0).LastID)
}
