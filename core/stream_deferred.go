package core

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
)

// deferredEntries is a stream's entries that no trim reaches and no range shows: delayed
// entries, and the copies of redriven ones. They lie in blocks as others do, with
// ordinals of their own, and their size is not kept count of.
type deferredEntries struct {
	stream   *stream
	entries  block.List
	schedule sorted.Map[struct{}] // the delayed entries, by time and ordinal

	// These are derived.
	timer
	appends appendQueue
}

func (e *Engine) deferredOf(s *stream) *deferredEntries {
	if s.deferred == nil {
		s.deferred = &deferredEntries{stream: s, entries: e.blocks.NewList()}
	}
	return s.deferred
}

func (a *deferredEntries) add(fields []byte) (ordinal uint64) {
	ordinal = a.entries.Next()
	a.entries.Append(sorted.Key{Seq: ordinal}, fields)
	return ordinal
}

func (a *deferredEntries) remove(ordinal uint64) { a.entries.Remove(ordinal, ordinal+1, 0) }

// removeUnreadable removes the unreadable blocks in those files, and returns how many
// entries they had. a may be nil.
func (a *deferredEntries) removeUnreadable(files map[uint64]bool) (n int64) {
	if a == nil {
		return 0
	}
	for _, lost := range a.entries.Unreadable(files) {
		a.entries.Remove(lost.First, lost.Last+1, 0)
		n += lost.N
	}
	for ticket, ok := a.schedule.Next(sorted.Key{}); ok && n > 0; ticket, ok = a.schedule.After(ticket) {
		if !a.entries.Has(ticket.Seq) {
			a.schedule.Delete(ticket)
		}
	}
	return n
}

// redrivenBit is added to the ordinal of a redriven entry's copy.
const redrivenBit = 1 << 63

// locate returns the list that has an entry which find returned, and its ordinal there.
func (s *stream) locate(ordinal uint64) (*block.List, uint64) {
	if ordinal > redrivenBit {
		return &s.deferred.entries, ordinal - redrivenBit
	}
	return &s.entries, ordinal
}

// find is List.Find for an entry that may have been redriven to the group.
func (g *group) find(p *block.Pager, id sorted.Key) (block.Entry, bool) {
	if ordinal := g.pending.Copy(id); ordinal != 0 {
		if entry, ok := g.stream.deferred.entries.At(p, ordinal, block.WithoutFields); ok {
			return block.Entry{ID: id, Ordinal: ordinal + redrivenBit, Size: entry.Size}, true
		}
	}
	return g.stream.entries.Find(p, id)
}

// fetch returns the entries that the group has under the first of the IDs, with
// their fields: one at least, and about as many as take that many bytes. One that is
// not there has only its ID.
func (tx *Tx) fetch(g *group, ids []sorted.Key, bytes int64) (entries []block.Entry, _ error) {
	for _, id := range ids {
		entry, _ := g.find(&tx.pager, id)
		entry.ID = id
		if entries, bytes = append(entries, entry), bytes-entry.Size; bytes <= 0 {
			break
		}
	}
	if err := tx.blocksErr(); err != nil {
		return nil, err
	}
	for i := range entries {
		list, ordinal := g.stream.locate(entries[i].Ordinal)
		whole, _ := list.At(&tx.pager, ordinal, block.WithFields)
		entries[i].Fields = whole.Fields
	}
	return entries, tx.blocksErr()
}
