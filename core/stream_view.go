package core

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/block"
)

// View reads a stream by ordinals, and passes over the entries that its filters do not
// match. It is its owner's alone: the Engine neither stores nor knows of it. Its
// operations return ErrNoStream once the stream has been removed or renamed.
type View struct {
	stream string
	number uint64
	next   uint64
	filter *subjectFilter // nil without filters
}

// NewView returns a View from an ordinal on. The filters are as for SetFilter.
func (tx *Tx) NewView(stream string, from uint64, filters []string) (*View, error) {
	s := tx.find(stream)
	if s == nil {
		return nil, ErrNoStream
	} else if err := checkFilters(filters); err != nil {
		return nil, err
	}
	return &View{stream, s.number, max(from, 1), newSubjectFilter(stream, filters)}, nil
}

// Next returns the ordinal from which the View goes on.
func (v *View) Next() uint64 { return v.next }

func (tx *Tx) viewed(v *View) (*stream, error) {
	s := tx.find(v.stream)
	if s == nil || s.number != v.number {
		return nil, ErrNoStream
	}
	return s, nil
}

// ViewLag counts the entries that a View has yet to pass. With filters it reads on to
// the end, with pauses. If quick, or in an isolated Tx, it stops after some thousands
// and counts the rest as matching.
func (tx *Tx) ViewLag(v *View, quick bool) (int64, error) {
	budget := searchBudget
	return paged(tx, func() (int64, error) {
		s, err := tx.viewed(v)
		if err != nil {
			return 0, err
		}
		start := max(v.next, s.entries.First())
		if v.filter != nil && !tx.scanFilter(s, v.filter, &tx.pager, start, block.End, &budget) && !quick && !tx.pager.Immediate {
			budget = searchBudget
			return 0, block.ErrCold
		}
		return v.filter.countAhead(s, start), tx.blocksErr()
	})
}

// ReadView shows accept the View's next entries, as ReadEach does, and moves on past
// those that it accepts. Of the options it heeds Count and MaxBytes. It reports
// whether it stopped searching before it had that many or had reached the end.
func (tx *Tx) ReadView(v *View, opts ReadOptions, accept func(Candidate) bool) (searching bool, _ error) {
	budget, count := searchBudget, orAll(opts.Count)
	return paged(tx, func() (searching bool, _ error) {
		s, err := tx.viewed(v)
		if err != nil {
			return false, err
		}
		start, sf := max(v.next, s.entries.First()), v.filter
		var selection block.Selection
		if sf == nil {
			selection = s.entries.Select(start, block.End, count, orAll(opts.MaxBytes), false)
		} else {
			stale := false
			searching = tx.scanAhead(s, sf, start, count, &budget)
			// The last match that is known waits, so that none claims a successor that does not come.
			for at, ok := sf.matches.Next(start); ok && selection.Len < count && (!searching || selection.Len+1 < sf.matches.Len()); at, ok = sf.matches.Next(at + 1) {
				if s.entries.Pick(&selection, at); !s.entries.Has(at) {
					sf.matches.Remove(at, at) // it has been deleted, so the search must go further
					stale = true
				}
			}
			if stale && sf.scannedTo < s.entries.Next() {
				return true, tx.blocksErr()
			}
		}
		var ordinals []uint64
		for ordinal := range selection.Ordinals() {
			ordinals = append(ordinals, ordinal)
		}
		entries, err := tx.loadEntries(s, ordinals, orAll(opts.MaxBytes))
		if err != nil {
			return false, err
		}
		s.entries.ReadAhead(&selection)
		for i, left := 0, sf.countAhead(s, start); i < len(entries) && accept(Candidate{entryOf(entries[i]), 1, left - int64(i) - 1}); i++ {
			v.next = entries[i].Ordinal + 1
		}
		return searching, nil
	})
}

// scanAhead looks for one match more than count, and reports whether it gave up short of that and of the end.
func (tx *Tx) scanAhead(s *stream, sf *subjectFilter, start uint64, count int64, budget *int) (searching bool) {
	for sf.startAt(start); sf.matches.Len() <= count && sf.scannedTo < s.entries.Next(); {
		if !tx.scanFilter(s, sf, &tx.pager, start, sf.scannedTo+1, budget) {
			return true
		}
	}
	return false
}

// OrdinalAfter returns an ordinal that parts a stream: the entries before it have IDs
// up to id, and the others greater ones. For the ID of an entry it is the next ordinal.
func (tx *Tx) OrdinalAfter(stream string, id ID) (uint64, error) {
	return paged(tx, func() (uint64, error) {
		s := tx.find(stream)
		if s == nil {
			return 0, ErrNoStream
		}
		if ordinal := s.entries.Seek(&tx.pager, id.key()); tx.pager.Err() == nil {
			if entry, ok := s.entries.At(&tx.pager, ordinal, block.WithoutFields); ok && entry.ID == id.key() {
				return ordinal + 1, tx.blocksErr()
			}
		}
		return s.after(&tx.pager, id), tx.blocksErr()
	})
}

// Last returns a stream's last entry whose subject matches one of the filters, or its
// last if there are none. It has the ordinal 0 if there is no such entry. It reads
// backwards, with pauses unless the Tx is isolated.
func (tx *Tx) Last(stream string, filters []string) (Entry, error) {
	if err := checkFilters(filters); err != nil {
		return Entry{}, err
	}
	sf, budget := newSubjectFilter(stream, filters), searchBudget
	var number, from, to uint64 // no entry in [from, to) matches
	return paged(tx, func() (Entry, error) {
		s := tx.find(stream)
		if s == nil {
			return Entry{}, ErrNoStream
		} else if s.number != number {
			number, from, to = s.number, s.entries.Next(), s.entries.Next()
		}
		found := s.entries.Last()
		if sf != nil {
			end := s.entries.Next()
			if found = tx.lastMatch(s, sf, to, &end, new(searchBudget*searchBudget)); found == 0 && tx.pager.Err() == nil {
				to, found = s.entries.Next(), tx.lastMatch(s, sf, 0, &from, &budget)
			}
			if found == 0 && from > s.entries.First() {
				budget = searchBudget
				return Entry{}, cmp.Or(tx.pager.Err(), block.ErrCold)
			}
		}
		entry, _ := s.entries.At(&tx.pager, found, block.WithFields)
		return entryOf(entry), tx.blocksErr()
	})
}

// lastMatch returns the last ordinal in [from, *to) that matches, or 0. It lowers *to
// past the blocks that have none.
func (tx *Tx) lastMatch(s *stream, sf *subjectFilter, from uint64, to *uint64, budget *int) uint64 {
	for *budget > 0 || tx.pager.Immediate {
		segment, ok := s.entries.LastSegment(from, *to)
		if !ok {
			*to = from
			break
		}
		if tx.e.ids = segment.AppendTested(&tx.pager, sf.test, tx.e.scratch()); tx.pager.Err() != nil {
			break
		}
		for ordinal := segment.To - 1; ordinal >= segment.From; ordinal-- {
			if segment.Has(ordinal) && tx.e.ids[ordinal-segment.From].Seq == 1 {
				return ordinal
			}
		}
		*to, *budget = segment.From, *budget-max(len(tx.e.ids), minBlockCost)
	}
	return 0
}
