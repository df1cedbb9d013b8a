package core

// A stream gets an index by subject when a setting needs one, or at its first query by subject. The index is state
// like any other: it changes by effects and is saved in checkpoints. It is built from the stream's blocks in parts,
// oldest first, and each part is an effect. Once it is complete, appends and removals keep it so.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// These bound the work on an index in one hold of the lock, in units of partItems.
const (
	mostPartsBuilt   = 16
	mostPartsChanged = 64
)

// subjectIndex is a stream's index, and the state that cannot do without it.
type subjectIndex struct {
	subjectindex.Index
	stream  *stream
	next    uint64 // the first ordinal that it has yet to cover, or block.End once it is complete
	marker  expiryMarker
	rollups []rollup

	// These are derived.
	counted int64 // its part of indexes.memory
	indexWork
}

// indexes is all the Engine's indexes by subject. It is derived.
type indexes struct {
	all      map[*subjectIndex]struct{}
	memory   int64
	refusals int64
	shed     bool          // Tick has called shedIndexes since the last one was made
	entries  []block.Entry // scratch
	records  []byte        // scratch
}

// IndexUsage describes the indexes by subject of all streams together.
type IndexUsage struct {
	// Memory is about how many bytes they take, and Limit is Options.MaxIndexMemory.
	Memory, Limit int64
	// Refusals counts the operations that have returned ErrIndexFull since the Engine was made.
	Refusals int64
}

// IndexUsage describes the indexes by subject.
func (tx *Tx) IndexUsage() IndexUsage {
	return IndexUsage{tx.e.indexes.memory, tx.e.opts.MaxIndexMemory, tx.e.indexes.refusals}
}

// IndexSubjects starts to build an index by subject for a stream's queries, if it has none and there is room for one.
func (tx *Tx) IndexSubjects(stream string) error {
	s := tx.find(stream)
	if s == nil {
		return tx.noStream(stream)
	}
	tx.wantIndex(s)
	return nil
}

// completeIndex returns the stream's index if that covers all its entries, and otherwise nil.
func (s *stream) completeIndex() *subjectIndex {
	if x := s.bySubject; x != nil && x.next == block.End {
		return x
	}
	return nil
}

// needed reports whether the index does more than serve queries, so that it cannot be dropped. x may be nil.
func (x *subjectIndex) needed() bool {
	return x != nil && (x.stream.maxPerSubject() > 0 || x.marker.ttl > 0 || x.Expiring()+x.Ageless() > 0 || len(x.rollups) > 0)
}

// apart emits effects that are complete in themselves, and that no client sees. They do not isolate the Tx.
func (tx *Tx) apart(emit func()) {
	isolated := tx.pager.Immediate
	emit()
	tx.pager.Immediate = isolated
}

// startIndex gives a stream an index unless it has one.
func (tx *Tx) startIndex(s *stream) {
	if s.bySubject == nil {
		tx.apart(func() { tx.in(s).do(makeIndex) })
	}
}

// wantIndex is startIndex for a query that can do without an index.
func (tx *Tx) wantIndex(s *stream) {
	if s.bySubject == nil && !tx.dryRunning && tx.DiskRoom() == nil && tx.e.indexFits(s, tx.e.indexes.memory) {
		tx.startIndex(s)
	}
}

// indexFits reports whether an index of the stream is likely to fit beside that many bytes of others.
func (e *Engine) indexFits(s *stream, others int64) bool {
	return others+s.entries.Len()*max(s.indexCost, subjectindex.EntryCost) < orAll(e.opts.MaxIndexMemory)
}

// overIndexLimit reports whether the indexes take more than MaxIndexMemory and that many quarters of it.
func (e *Engine) overIndexLimit(quarters int64) bool {
	limit := e.opts.MaxIndexMemory
	return limit > 0 && e.indexes.memory-limit > limit/4*quarters
}

// sheddingDue reports whether Tick should call shedIndexes. Appends do that themselves, but the indexes may also come
// from a checkpoint or a leader that had a higher limit.
func (e *Engine) sheddingDue() bool { return e.overIndexLimit(0) && !e.indexes.shed }

// shedIndexes drops indexes that only serve queries, the largest first, until the rest fit. That of the stream last,
// which may be nil, goes last.
func (tx *Tx) shedIndexes(last *stream) {
	rank := func(x *subjectIndex) int64 {
		if x.stream == last {
			return 0
		}
		return x.counted
	}
	for tx.e.overIndexLimit(0) {
		var drop *subjectIndex
		for x := range tx.e.indexes.all {
			if !x.needed() && (drop == nil || cmp.Or(cmp.Compare(rank(x), rank(drop)), cmp.Compare(x.stream.number, drop.stream.number)) > 0) {
				drop = x
			}
		}
		if drop == nil {
			return
		}
		s := drop.stream
		s.indexCost = drop.counted / max(drop.Len(), 1) * 5 / 4 // with a margin, so that it is not built again at once
		tx.apart(func() { tx.in(s).do(dropIndex) })
	}
}

// dropIndexBefore precedes a change to that many entries of a stream's index. If they are too many for one hold of the
// lock, it drops an index that only serves queries. Any reader can cause one, and that must not slow the stream's owner.
func (tx *Tx) dropIndexBefore(s *stream, entries int64) {
	if entries > mostPartsChanged*partItems && !s.bySubject.needed() {
		tx.in(s).do(dropIndex)
	}
}

func (tx *Tx) indexFull(stream, consequence string) error {
	tx.e.indexes.refusals++
	return refusal{ErrIndexFull, fmt.Sprintf("the indexes by subject are at their max_index_memory of %d bytes, so stream %.200q %s",
		tx.e.opts.MaxIndexMemory, stream, consequence)}
}

// requireIndex returns the stream's index once that is complete. It is for an operation in paged, and returns
// block.ErrCold to release the lock between parts. For a change, it may drop the indexes of other streams' queries,
// and it refuses an isolated Tx that would have to build much. The timer then goes on with the index.
func (tx *Tx) requireIndex(s *stream, forChange bool) (*subjectIndex, error) {
	if s.bySubject == nil {
		others := tx.e.indexes.memory
		for x := range tx.e.indexes.all {
			if forChange && !x.needed() {
				others -= x.counted
			}
		}
		if s.maxPerSubject() == 0 && !tx.e.indexFits(s, others) {
			return nil, tx.indexFull(s.name, "cannot be indexed")
		}
		tx.startIndex(s)
	}
	if x := s.bySubject; forChange && tx.pager.Immediate && s.entries.Count(x.next, block.End) > mostPartsBuilt*partItems {
		return nil, refusal{ErrFull, fmt.Sprintf("stream %.200q is still being indexed by subject, so try again", s.name)}
	}
	for budget := partItems; s.completeIndex() == nil; {
		if budget <= 0 && !tx.pager.Immediate {
			return nil, block.ErrCold
		}
		covered, err := tx.indexBlock(s.bySubject, forChange)
		if err != nil {
			return nil, err
		}
		budget -= max(covered, minBlockCost)
	}
	return s.bySubject, nil
}

// indexBlock adds the next block's entries to an index that is being built, and returns how many they are.
func (tx *Tx) indexBlock(x *subjectIndex, forChange bool) (int64, error) {
	s, last := x.stream, x.stream
	if !forChange {
		last = nil
	}
	if tx.shedIndexes(last); s.bySubject != x || tx.e.overIndexLimit(1) {
		return 0, tx.indexFull(s.name, "cannot be indexed")
	}
	segment, ok := s.entries.FirstSegment(x.next)
	records, to := tx.e.indexes.records[:0], s.entries.Next()
	if ok {
		var encoder subjectindex.Encoder
		for i, entry := range segment.Entries(&tx.pager) {
			if entry.Ordinal = segment.From + uint64(i); segment.Has(entry.Ordinal) {
				record, subject := indexEntry(entry)
				records = encoder.Append(records, record, subject)
			}
		}
		to = segment.To
	}
	if err := cmp.Or(tx.blocksErr(), tx.DiskRoom()); err != nil {
		return 0, err
	} else if ok {
		s.entries.ReadAheadOf(&segment)
	}
	tx.apart(func() { tx.emit(wire.AppendBytes(tx.in(s).start(indexEntries, to), records)) })
	if cap(records) < largeBatch {
		tx.e.indexes.records = records
	}
	return segment.Live, nil
}

// indexEntry describes an entry for the index. The subject is nil if the entry has none of its own.
func indexEntry(entry block.Entry) (_ subjectindex.Entry, subject []byte) {
	record := subjectindex.Entry{Ordinal: entry.Ordinal, ID: entry.ID, Size: entry.Size}
	subject, addressed := wire.Field(entry.Fields, SubjectField)
	if !addressed {
		record.Flags = subjectindex.Unaddressed
	}
	return record, subject
}

// entry returns an entry of the index as the stream's list would, without its fields.
func (x *subjectIndex) entry(ordinal uint64) block.Entry {
	e, _ := x.Get(ordinal)
	return block.Entry{ID: e.ID, Ordinal: e.Ordinal, Size: e.Size}
}

func (e *Engine) makeIndex(r *wire.Reader) {
	s := e.at.stream
	if s.bySubject != nil || s.hidden {
		r.Fail()
		return
	}
	s.bySubject = &subjectIndex{stream: s, next: 1}
	e.indexes.all[s.bySubject], e.indexes.shed = struct{}{}, false
	s.entries.RepackEarly(s.number)
	e.indexedUpTo(s.bySubject, 1)
}

func (e *Engine) indexEntries(r *wire.Reader) {
	s, to, records := e.at.stream, r.Number(), wire.Reader{Rest: r.Bytes()}
	x := s.bySubject
	if x == nil || to < x.next || to > s.entries.Next() {
		r.Fail()
		return
	}
	if x.AddEncoded(&records, x.next, to, []byte(s.name), s.entries.Has); records.Bad {
		r.Fail()
	}
	x.trimFrom = min(x.trimFrom, x.next)
	e.indexedUpTo(x, to)
}

// indexedUpTo records that an index covers the ordinals below to.
func (e *Engine) indexedUpTo(x *subjectIndex, to uint64) {
	if x.next = to; to > x.stream.entries.Last() {
		x.next = block.End
	}
	e.indexChanged(x)
	e.reschedule(x)
}

// indexNewest adds the entry that has just been appended to a complete index.
func (e *Engine) indexNewest(x *subjectIndex, entry block.Entry) {
	entry.Size = int64(block.EntrySize(entry.ID, len(entry.Fields)))
	record, subject := indexEntry(entry)
	if record.Flags&subjectindex.Unaddressed != 0 {
		subject = []byte(x.stream.name)
	}
	x.Add(record, subject)
	e.indexChanged(x)
}

// unindex follows the removal of the entries with ordinals first to last.
func (e *Engine) unindex(x *subjectIndex, first, last uint64) {
	if x.stream.entries.Len() == 0 {
		x.Clear()
	} else if x.Remove(first, last); x.Untidy() {
		e.reschedule(x)
	}
	e.indexChanged(x)
}

// indexChanged must follow every change to the size of an index.
func (e *Engine) indexChanged(x *subjectIndex) {
	memory := x.Memory()
	e.indexes.memory, x.counted = e.indexes.memory+memory-x.counted, memory
}

func (e *Engine) dropIndex(*wire.Reader) {
	s := e.at.stream
	x, key := s.bySubject, slices.Clip(s.key(nil))
	if e.releaseIndex(s); x == nil || !s.saved {
		return
	}
	e.sections.Add(checkpoint.Delete, keyWith(key, tagIndex, 0), nil)
	for x.Unsaved() > 0 {
		x.SaveNext(new([]byte), func(page uint64, _ []byte) { e.sections.Add(checkpoint.Delete, keyWith(key, tagIndexPage, page), nil) })
	}
}

// releaseIndex frees a stream's index, if it has one.
func (e *Engine) releaseIndex(s *stream) {
	if x := s.bySubject; x != nil {
		x.Clear()
		e.cancelTimer(x)
		delete(e.indexes.all, x)
		e.indexes.memory, s.bySubject = e.indexes.memory-x.counted, nil
	}
}
