package core

import (
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Outcome is what became of one entry that was to be deleted.
type Outcome uint8

const (
	// Absent means that there was nothing to act on.
	Absent Outcome = iota
	// Deleted means that the entry is gone.
	Deleted
	// StillNeeded means that a group has yet to read or acknowledge it.
	StillNeeded
)

// Delete removes entries, and returns an outcome for each ID.
func (tx *Tx) Delete(stream string, ids []ID, refs Refs) ([]Outcome, error) {
	return paged(tx, func() ([]Outcome, error) {
		s := tx.find(stream)
		if s == nil {
			return nil, ErrNoStream
		}
		return tx.deleteEach(s, ids, func(id ID, ordinal uint64) Outcome {
			return tx.deleteOne(s, id, ordinal, refs)
		})
	})
}

// AckAndDelete acknowledges entries in a group and removes those that were
// pending there. It returns an outcome for each ID.
func (tx *Tx) AckAndDelete(stream, group string, ids []ID, refs Refs) ([]Outcome, error) {
	return paged(tx, func() ([]Outcome, error) {
		g, err := tx.findGroup(stream, group)
		if err != nil {
			return nil, err
		}
		return tx.deleteEach(g.stream, ids, func(id ID, ordinal uint64) Outcome {
			if !tx.settleOne(g, id.key()) {
				return Absent
			}
			return max(tx.deleteOne(g.stream, id, ordinal, refs), Deleted)
		})
	})
}

// deleteEach finds the ordinal of every ID, 0 if it is not in the stream, and
// then calls one for each.
func (tx *Tx) deleteEach(s *stream, ids []ID, one func(ID, uint64) Outcome) ([]Outcome, error) {
	entries, err := tx.findAll(s, ids)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(ids))
	for i, id := range ids {
		outcomes[i] = one(id, entries[i].Ordinal)
	}
	return outcomes, nil
}

func (tx *Tx) deleteOne(s *stream, id ID, ordinal uint64, refs Refs) Outcome {
	for _, g := range s.groups {
		if refs == DeleteRefs {
			tx.settleOne(g, id.key())
		} else if refs == OnlyAcked && g.needs(id, ordinal) {
			return StillNeeded
		}
	}
	if !s.entries.Has(ordinal) {
		return Absent
	}
	tx.in(s).do(deleteEntry, ordinal, id.Ms, id.Seq)
	return Deleted
}

func (g *group) needs(id ID, ordinal uint64) bool {
	return g.cursor.Less(id) || g.pending.Get(id.key()) != nil || g.held.Get(sorted.Key{Seq: ordinal}) != nil
}

// settleOne takes id off g's pending list and reports whether it was there.
func (tx *Tx) settleOne(g *group, id sorted.Key) bool {
	if g.pending.Get(id) == nil {
		return false
	}
	tx.emit(wire.AppendIDs(tx.inGroup(g).start(settle), []sorted.Key{id}))
	return true
}
