package core

import (
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// SeekOptions describes a Seek.
type SeekOptions struct {
	// After is the ID that the group's next entry must exceed. MaxID is the stream's end.
	After ID
	// MaxSkipped, if set, is the Skipped of a dry run. The Seek is refused if it would skip more. It
	// also fixes the direction, wherever the cursor is by now: 0 is a rewind, and more is forward.
	MaxSkipped *int64
	DryRun     bool
}

// Sought is the result of Seek.
type Sought struct {
	Cursor ID
	// Skipped counts the unacknowledged entries up to Cursor that the group will not deliver. Replayed
	// counts the entries above it that were behind the former cursor, and will be delivered again.
	Skipped, Replayed int64
}

// Seek makes a group go on with the first entry above an ID, or with the next new one if there is
// none. Pending entries above the ID leave the pending list if the group will deliver them anew.
//
// A Seek is forward if it goes to MaxID, or passes an entry that the cursor had not reached. It then
// skips all entries up to the ID, also pending and held ones. Any other Seek leaves those as they are.
func (tx *Tx) Seek(stream, name string, opts SeekOptions) (Sought, error) {
	sk := seek{Tx: tx, SeekOptions: opts}
	err := tx.inParts(func(limit int64) (more bool, _ error) {
		g, err := tx.findGroup(stream, name)
		if err == nil && sk.moved == nil {
			err = sk.plan(g)
		} else if err == nil && sk.moved != g {
			err = ErrNoGroup
		}
		if err != nil || opts.DryRun {
			return false, err
		}
		entries := sk.nextPending(g, limit+1) // the first may be the last of the part before
		if err := tx.blocksErr(); err != nil {
			return false, err
		} else if sk.moved == nil {
			sk.move(g)
		}
		sk.dropPending(g, entries)
		return int64(len(entries)) > limit, nil
	})
	return sk.result, err
}

// seek is the progress of a Seek. The cursor moves in the first part, so that the later ones only shorten the pending list.
type seek struct {
	*Tx
	SeekOptions
	result     Sought
	forward    bool
	start, end uint64 // the ordinals that follow the former cursor and the new one
	// behind tests the entries [end, start), which the group's own filter has forgotten. It is a copy of that, which is of.
	behind, of *subjectFilter

	moved       *group
	redrivenNow uint64     // copies from this ordinal on were redriven after the move
	from        sorted.Key // where the next part starts in the pending list
}

func (sk *seek) plan(g *group) error {
	s, after := g.stream, lower(sk.After, g.stream.last)
	start, end := g.start(&sk.pager), s.after(&sk.pager, after)
	if sk.of != g.filter {
		if sk.of, sk.behind = g.filter, nil; sk.of != nil {
			sk.behind = newSubjectFilter(s.name, sk.of.patterns)
		}
	}
	if err := sk.scanGroup(g); err != nil {
		return err
	} else if err := sk.scanRange(s, sk.behind, end, start); err != nil {
		return err
	}
	last := sk.lastBelow(s, end)
	if err := sk.blocksErr(); err != nil {
		return err
	}
	result := Sought{Cursor: after}
	switch {
	case end > start:
		result.Skipped = sk.countAhead(g, end)
	case sk.behind != nil:
		result.Replayed = max(sk.behind.matches.Count(end, start-1)-g.held.Count(end, block.End), 0)
	default:
		result.Replayed = s.entries.Count(end, start) - g.held.Count(end, block.End)
	}
	unsettled := g.held.Count(0, end-1)
	for id := range g.pending.From(sorted.Key{}) {
		if after.Less(ID(id)) {
			break
		}
		last = higher(last, ID(id))
		// Beyond the cursor, an entry that the stream still has was counted above.
		if !higher(g.cursor, s.maxTrimmed).Less(ID(id)) || g.pending.Copy(id) != 0 {
			unsettled++
		}
	}
	if after.Seq == math.MaxUint64 { // the ID just below a time: show the equivalent ID of an entry
		result.Cursor = higher(last, lower(after, s.maxTrimmed))
	}
	if sk.forward = s.entries.Count(start, end) > 0 || sk.After == MaxID(); sk.MaxSkipped != nil {
		sk.forward = *sk.MaxSkipped > 0
	}
	if sk.forward {
		result.Skipped += unsettled
	}
	if sk.MaxSkipped != nil && result.Skipped > *sk.MaxSkipped {
		return refusal{ErrInvalid, fmt.Sprintf("the seek would now skip %d unacknowledged entries, and only %d were confirmed; nothing was changed",
			result.Skipped, *sk.MaxSkipped)}
	}
	if sk.result, sk.start, sk.end = result, start, end; !sk.forward {
		sk.from = result.Cursor.key()
	}
	return sk.blocksErr()
}

func (sk *seek) move(g *group) {
	s, cursor := g.stream, sk.result.Cursor
	next, ok := s.firstLive(sk.end)
	if !ok {
		next = s.entries.Next()
	}
	if read := s.readThrough(cursor, next); !sk.forward {
		sk.skipTo(rewindCursor, g, cursor, sk.end, read)
	} else if sk.skipTo(setCursor, g, cursor, 0, read); sk.result.Skipped > 0 {
		sk.setSkipped(g, cursor)
	}
	sk.planAckedSweep(s)
	if sk.moved = g; s.deferred != nil {
		sk.redrivenNow = s.deferred.entries.Next()
	}
}

// nextPending returns the next pending entries. Only those above the new cursor that the stream has have more than an ID.
func (sk *seek) nextPending(g *group, limit int64) (entries []block.Entry) {
	for id := range g.pending.From(sk.from) {
		var entry block.Entry
		if sk.result.Cursor.Less(ID(id)) {
			entry, _ = g.stream.entries.Find(&sk.pager, id)
		}
		entry.ID = id
		if entries = append(entries, entry); int64(len(entries)) == limit {
			break
		}
	}
	return entries
}

// dropPending takes those entries off the pending list that are skipped or will be delivered anew. It goes
// by the group's present state, because other clients may have read, redriven or moved the cursor since the move.
func (sk *seek) dropPending(g *group, entries []block.Entry) {
	ids := sk.e.scratch()
	for _, entry := range entries {
		id, copied := ID(entry.ID), g.pending.Copy(entry.ID)
		skipped := sk.forward && !lower(sk.result.Cursor, g.skipped).Less(id)
		rejected := sk.behind != nil && entry.Ordinal < sk.start && !sk.behind.matches.Has(entry.Ordinal)
		undelivered := entry.Ordinal != 0 && !rejected && (g.cursor.Less(id) || g.held.Has(entry.Ordinal))
		if (skipped || undelivered) && (copied == 0 || copied < sk.redrivenNow) {
			ids = append(ids, entry.ID)
		}
		sk.from = entry.ID
	}
	if sk.e.ids = ids; len(ids) > 0 {
		sk.emit(wire.AppendIDs(sk.inGroup(g).start(settle), ids))
	}
}

// lastBelow returns the ID of the last entry below an ordinal, or zero if there is none.
func (tx *Tx) lastBelow(s *stream, end uint64) ID {
	segment, ok := s.entries.LastSegment(0, end)
	if !ok {
		return ID{}
	}
	return ID(s.entries.Prefix(&tx.pager, segment.From, segment.To, math.MaxInt64, 0).LastID)
}
