package core

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// MaxRedrive is the most dead letters that one Redrive looks at. It also stops at
// about 16 MiB of them.
const MaxRedrive = 10_000

// RedriveOptions picks dead letters.
type RedriveOptions struct {
	// Start and End are the lowest and highest ID wanted, both included.
	Start, End ID
	// Count, if above zero, is the most to look at.
	Count int64
}

// Redriven is the result of Redrive.
type Redriven struct {
	Count int
	// Skipped counts the entries that were left where they are: one that is no dead
	// letter, whose group is gone, or whose ID is pending there or may yet be delivered.
	Skipped int
	// Next is the Start that goes on from here, or zero if there are no more.
	Next ID
}

// Redrive moves dead letters out of a stream, back to the groups that gave them up.
// Each is pending and due there under its first ID, with no deliveries, whether or
// not its stream still has it. No other group sees it again.
func (tx *Tx) Redrive(deadLetters string, opts RedriveOptions) (Redriven, error) {
	return paged(tx, func() (result Redriven, _ error) {
		s := tx.find(deadLetters)
		if s == nil {
			return result, ErrNoStream
		}
		letters, more, err := tx.deadLetters(s, opts)
		if err == nil && len(letters) > 0 {
			err = tx.admitAnywhere()
		}
		if err != nil {
			return result, err
		}
		ahead := make([]int64, len(letters))
		for i, letter := range letters {
			ahead[i] = tx.ahead(letter)
		}
		if err := tx.undecided(); err != nil {
			return result, err
		}
		for i, letter := range letters {
			if ahead[i] == 0 && tx.redrive(s, letter) {
				result.Count++
			} else {
				result.Skipped++
			}
		}
		if more {
			result.Next, _ = ID(letters[len(letters)-1].ID).Next()
		}
		return result, nil
	})
}

func (tx *Tx) deadLetters(s *stream, opts RedriveOptions) (letters []block.Entry, more bool, _ error) {
	from, to := s.entries.Seek(&tx.pager, opts.Start.key()), s.after(&tx.pager, opts.End)
	if err := tx.undecided(); err != nil {
		return nil, false, err
	}
	selection := s.entries.Select(from, to, min(orAll(opts.Count), MaxRedrive), buriedAtOnce, false)
	for segment := range s.entries.Segments(from, to) {
		for ordinal := segment.From; ordinal < segment.To; ordinal++ {
			if !segment.Has(ordinal) {
				continue
			} else if int64(len(letters)) == selection.Len {
				return letters, true, tx.undecided()
			}
			letter, _ := s.entries.At(&tx.pager, ordinal, block.WithFields)
			letters = append(letters, letter)
		}
	}
	return letters, false, tx.undecided()
}

func (tx *Tx) redrive(from *stream, letter block.Entry) bool {
	original, origin, ok := entryOf(letter).DeadLetter()
	if !ok {
		return false
	}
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
	tx.deleteOne(from, ID(letter.ID), &letter, KeepRefs)
	return true
}

// ahead returns how many entries lie between the cursor of a dead letter's group and
// its first ID. There are some only after the cursor was set back, or the stream was made anew.
func (tx *Tx) ahead(letter block.Entry) int64 {
	_, origin, ok := entryOf(letter).DeadLetter()
	s := tx.e.streams[origin.Stream] // find could remove it, and nothing may change yet
	if !ok || s == nil || s.expired(tx.now) {
		return 0
	}
	g := s.groups.get(origin.Group)
	if tx.restOn(s.changed); g == nil || !g.cursor.Less(origin.ID) {
		return 0
	}
	return s.entries.Count(g.start(&tx.pager), s.after(&tx.pager, origin.ID))
}

// putBehindCursor makes sure that a group will not come upon another entry with that ID.
func (tx *Tx) putBehindCursor(g *group, id ID) {
	if s := g.stream; s.last.Less(id) {
		tx.in(s).do(setLastID, id.Ms, id.Seq, uint64(s.added), s.maxDeleted.Ms, s.maxDeleted.Seq, 0, 0)
	}
	if g.cursor.Less(id) {
		tx.moveCursor(advanceCursor, g, id, 0, g.read)
	}
}
