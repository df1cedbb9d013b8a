package core

import (
	"github.com/weirmq/weir/core/internal/block"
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
func (tx *Tx) Delete(name string, ids []ID, refs Refs) ([]Outcome, error) {
	return pagedStream(tx, name, func(s *stream) ([]Outcome, error) {
		evenUnread := func(ID) bool { return refs != OnlyAcked }
		return tx.deleteEach(s, ids, evenUnread, func(id ID, entry *block.Entry) Outcome {
			return tx.deleteOne(s, id, entry, refs)
		})
	})
}

// AckAndDelete acknowledges entries in a group and removes those that were
// pending there. It returns an outcome for each ID.
func (tx *Tx) AckAndDelete(stream, groupName string, ids []ID, refs Refs) ([]Outcome, error) {
	return pagedGroup(tx, stream, groupName, func(g *group) ([]Outcome, error) {
		evenUnread := func(id ID) bool { return refs != OnlyAcked && g.pending.Get(id.key()) != nil }
		return tx.deleteEach(g.stream, ids, evenUnread, func(id ID, entry *block.Entry) Outcome {
			if !tx.settleOne(g, id.key()) {
				return Absent
			}
			tx.count(g, GroupTotals{Acked: 1})
			return max(tx.deleteOne(g.stream, id, entry, refs), Deleted)
		})
	})
}

// deleteEach looks up every ID, and then calls one for each. evenUnread says which entries one will remove even if a
// group has not read them.
func (tx *Tx) deleteEach(s *stream, ids []ID, evenUnread func(ID) bool, one func(ID, *block.Entry) Outcome) ([]Outcome, error) {
	if err := s.checkUnsealed(); err != nil {
		return nil, err
	}
	entries, err := tx.findAll(s.entries.Find, ids)
	if err != nil {
		return nil, err
	}
	n, missed := tx.unreadAmong(s, entries, evenUnread)
	if err := tx.blocksErr(); err != nil {
		return nil, err
	}
	tx.countUnread(s, n, missed)
	outcomes := make([]Outcome, len(ids))
	for i, id := range ids {
		outcomes[i] = one(id, &entries[i])
	}
	return outcomes, nil
}

func (tx *Tx) deleteOne(s *stream, id ID, entry *block.Entry, refs Refs) Outcome {
	if refs == OnlyAcked && s.anyNeeds(&block.Entry{ID: id.key(), Ordinal: entry.Ordinal}) {
		return StillNeeded
	}
	if refs == DeleteRefs {
		for g := range s.groupsThat(func(n *needs) bool { return n.pendingIn(id, id) }) {
			if g.pending.Copy(id.key()) != 0 {
				tx.settleOne(g, id.key())
			} else {
				tx.dropMissing(g, id.key())
			}
		}
	}
	if !s.entries.Has(entry.Ordinal) {
		return Absent
	}
	tx.removeEntry(s, id, entry, markDeleted)
	return Deleted
}

// removeEntry removes an entry from anywhere in a stream. mark is as for markRemoved.
func (tx *Tx) removeEntry(s *stream, id ID, entry *block.Entry, mark kind) {
	tx.in(s).do(deleteEntry, entry.Ordinal, id.Ms, id.Seq, uint64(entry.Size))
	for g := range s.groupsThat(func(n *needs) bool { return n.pendingIn(id, id) && !id.Less(n.firstUnmarked) }) {
		if g.policy != noPolicy && !s.importing {
			tx.markRemoved(mark, g, id.key(), id.key())
		}
	}
}

// settleOne takes id off g's pending list and reports whether it was there.
func (tx *Tx) settleOne(g *group, id sorted.Key) bool {
	if g.pending.Get(id) == nil {
		return false
	}
	tx.emit(wire.AppendIDs(tx.inGroup(g).start(settle), []sorted.Key{id}))
	return true
}
