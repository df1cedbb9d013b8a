package core

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
)

// deferredEntries holds the entries that a stream stores outside its normal sequence: delayed
// entries, and copies of redriven entries. Trims and ranges do not see them. They are stored
// in blocks and have their own ordinals. Their total size is not tracked.
type deferredEntries struct {
	stream   *stream
	entries  block.List
	schedule sorted.Map[shift] // the delayed entries, by time and ordinal

	// These are derived.
	timer
	appends  appendQueue
	unsorted unsortedRun
}

func (e *Engine) deferredOf(s *stream) *deferredEntries {
	if s.deferred == nil {
		s.deferred = &deferredEntries{stream: s, entries: e.blocks.NewList()}
		s.deferred.entries.RepackWhenSparse(s.number)
	}
	return s.deferred
}

func (d *deferredEntries) add(fields []byte) (ordinal uint64) {
	ordinal = d.entries.Next()
	d.entries.Append(sorted.Key{Seq: ordinal}, fields, nil)
	return ordinal
}

func (d *deferredEntries) remove(ordinal uint64) { d.entries.Remove(ordinal, ordinal+1, 0) }

// removeUnreadable removes the unreadable blocks in those files, and returns how many entries
// they held. d may be nil.
func (d *deferredEntries) removeUnreadable(files map[uint64]bool) (n int64) {
	if d == nil {
		return 0
	}
	for _, lost := range d.entries.Unreadable(files) {
		d.entries.Remove(lost.First, lost.Last+1, 0)
		n += lost.N
	}
	for ticket, ok := d.schedule.Next(sorted.Key{}); ok && n > 0; ticket, ok = d.schedule.After(ticket) {
		if !d.entries.Has(d.schedule.Get(ticket).ordinalOf(ticket)) {
			d.schedule.Delete(ticket)
		}
	}
	return n
}

// redrivenBit is set in the ordinal of a redriven entry, to show that the ordinal refers to
// the stream's deferred entries.
const redrivenBit = 1 << 63

// locate takes an ordinal that group.find returned. It returns the list that holds the entry,
// and the entry's ordinal in that list.
func (s *stream) locate(ordinal uint64) (*block.List, uint64) {
	if ordinal > redrivenBit {
		return &s.deferred.entries, ordinal - redrivenBit
	}
	return &s.entries, ordinal
}

// find looks an entry up by ID. If the entry was redriven to the group, it returns the group's
// copy.
func (g *group) find(p *block.Pager, id sorted.Key) (block.Entry, bool) {
	if ordinal := g.pending.Copy(id); ordinal != 0 {
		if entry, ok := g.stream.deferred.entries.At(p, ordinal, block.WithoutFields); ok {
			return block.Entry{ID: id, Ordinal: ordinal + redrivenBit, Size: entry.Size}, true
		}
	}
	return g.stream.entries.Find(p, id)
}

// fetch returns a group's entries with their fields, in the order of ids. It stops once it has
// about that many bytes, but always includes the first. An entry that no longer exists has
// only its ID set.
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
