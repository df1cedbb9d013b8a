package core

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// maxRedrive is the most dead letters that one Redrive looks at.
const maxRedrive = 10_000

// RedriveOptions picks dead letters.
type RedriveOptions struct {
	// Start and End are the lowest and highest ID wanted, both included.
	Start, End ID
	// Count, if above zero, is the most to look at. One call stops at 10,000 in any
	// case, or at about 16 MiB of them.
	Count int64
	// Only, if set, skips the letters whose Origin it does not accept.
	Only func(Origin) bool
	// OnlyOwn skips dead letters whose group no longer has this stream as its DeadLetter.
	OnlyOwn bool
}

// Redriven is the result of Redrive.
type Redriven struct {
	Count int
	// Skipped counts the entries that were left in place. An entry is skipped if it is not a
	// dead letter, if its group is gone, or if its original ID is pending in that group or may
	// still be delivered there.
	Skipped int
	// Next is the Start for the next call, or zero if there are no more.
	Next ID
}

// Redrive moves dead letters out of a stream and back to the groups that gave them up. Each
// becomes pending and due in its group, under its original ID and with a delivery count of 0.
// This works even if the original stream no longer has the entry. No other group sees it
// again.
func (tx *Tx) Redrive(deadLetters string, opts RedriveOptions) (Redriven, error) {
	return pagedStream(tx, deadLetters, func(s *stream) (result Redriven, _ error) {
		if err := s.checkUnsealed(); err != nil {
			return result, err
		}
		letters, more, err := tx.readDeadLetters(s, opts)
		if err == nil && len(letters) > 0 {
			err = tx.DiskRoom()
		}
		if err != nil {
			return result, err
		}
		var returning []deadLetter
		for _, entry := range letters {
			if original, origin, ok := entryOf(entry).DeadLetter(); ok && (opts.Only == nil || opts.Only(origin)) &&
				(!opts.OnlyOwn || tx.e.deadLetterStreamOf(origin) == deadLetters) && !tx.wouldSkip(origin) {
				returning = append(returning, deadLetter{entry, original, origin})
			}
		}
		if err := tx.blocksErr(); err != nil {
			return result, err
		}
		for _, l := range returning {
			if tx.redrive(s, l) {
				result.Count++
			}
		}
		result.Skipped = len(letters) - result.Count
		if more {
			result.Next, _ = ID(letters[len(letters)-1].ID).Next()
		}
		return result, nil
	})
}

func (tx *Tx) readDeadLetters(s *stream, opts RedriveOptions) (letters []block.Entry, more bool, _ error) {
	from, to := s.entries.Seek(&tx.pager, opts.Start.key()), s.after(&tx.pager, opts.End)
	if err := tx.blocksErr(); err != nil {
		return nil, false, err
	}
	selection := s.entries.Select(from, to, min(orAll(opts.Count), maxRedrive), maxDeadLetterBytes, false)
	for ordinal := range selection.Ordinals() {
		entry, _ := s.entries.At(&tx.pager, ordinal, block.WithFields)
		letters = append(letters, entry)
	}
	return letters, s.entries.Count(from, to) > selection.Len, tx.blocksErr()
}

func (e *Engine) deadLetterStreamOf(origin Origin) string {
	if s := e.streams[origin.Stream]; s != nil && s.groups.get(origin.Group) != nil {
		return s.groups.get(origin.Group).policy.DeadLetter
	}
	return ""
}

// deadLetter is a stored dead letter, with the original entry and Origin decoded from it.
type deadLetter struct {
	stored   block.Entry
	original Entry
	origin   Origin
}

func (tx *Tx) redrive(from *stream, l deadLetter) bool {
	original, origin := l.original, l.origin
	id := origin.ID.key()
	g, err := tx.findGroup(origin.Stream, origin.Group)
	if err != nil || g.pending.Get(id) != nil || g.stream.last.Less(origin.ID) && id.Ms > uint64(tx.now) {
		return false
	}
	tx.putBehindCursor(g, origin.ID)
	keyed := g.policy.OrderBy != "" && !g.unkeyed()
	tx.emit(wire.AppendBytes(tx.inGroup(g).start(redrive, id.Ms, id.Seq), original.fields))
	if keyed {
		tx.do(keyEntry, id.Ms, id.Seq, g.keyOf(block.FieldDigest(original.fields, g.policy.OrderBy)))
	}
	tx.deleteOne(from, ID(l.stored.ID), &l.stored, KeepRefs)
	return true
}

// wouldSkip reports whether redriving a dead letter would move its group's cursor past
// undelivered entries. That can happen only after the cursor was set back or the stream was
// created again.
func (tx *Tx) wouldSkip(origin Origin) bool {
	s := tx.e.streams[origin.Stream] // find could remove it, and nothing may change yet
	if s == nil || s.expired(tx.now) {
		return false
	}
	tx.dependOn(s.changed)
	g := s.groups.get(origin.Group)
	return g != nil && g.cursor.Less(origin.ID) && s.entries.Count(g.start(&tx.pager), s.after(&tx.pager, origin.ID)) > 0
}

// putBehindCursor advances the stream's last ID and the group's cursor to id if they are
// lower, so that the group never receives another entry with that ID.
func (tx *Tx) putBehindCursor(g *group, id ID) {
	if s := g.stream; s.last.Less(id) {
		tx.in(s).do(setLastID, id.Ms, id.Seq, uint64(s.added), s.maxDeleted.Ms, s.maxDeleted.Seq, 0, 0)
	}
	if g.cursor.Less(id) {
		tx.moveCursor(advanceCursor, g, id, 0, g.read)
	}
}
