package core

import "github.com/weirmq/weir/core/internal/block"

// View reads a stream by ordinal, and passes over entries that do not match its filters. It
// belongs to its caller: the Engine keeps no record of it. Its operations return ErrNoStream
// once the stream has been removed or renamed.
type View struct {
	stream string
	number uint64
	next   uint64
	filter *subjectFilter // nil without filters
	// removed is how many entries had left the stream when none of them was among the filter's matches.
	removed uint64
}

// NewView returns a View from an ordinal on. The filters are as for SetFilter.
func (tx *Tx) NewView(stream string, from uint64, filters []string) (*View, error) {
	s := tx.find(stream)
	if s == nil {
		return nil, tx.noStream(stream)
	} else if err := checkFilters(filters); err != nil {
		return nil, err
	}
	return &View{stream: stream, number: s.number, next: max(from, 1), filter: newSubjectFilter(stream, filters)}, nil
}

// Stream returns the name of the View's stream.
func (v *View) Stream() string { return v.stream }

// Next returns the ordinal from which the View goes on.
func (v *View) Next() uint64 { return v.next }

// Filters returns the View's filters, which must not be changed, and the ordinal up to which it
// has tested entries against them.
func (v *View) Filters() (filters []string, scannedTo uint64) {
	if v.filter == nil {
		return nil, 0
	}
	return v.filter.patterns, v.filter.scannedTo
}

// Skip tells the View that no untested entry below an ordinal matches its filters, so that it
// need not read those.
func (v *View) Skip(to uint64) {
	if v.filter != nil {
		v.filter.scannedTo = max(v.filter.scannedTo, to)
	}
}

func (tx *Tx) viewed(v *View) (*stream, error) {
	s := tx.find(v.stream)
	if s == nil || s.number != v.number {
		return nil, ErrNoStream
	}
	return s, nil
}

// ViewLag counts the entries that a View has not read yet. With filters it scans to the end of
// the stream, releasing the lock now and then. If quick is set or the Tx is isolated, it stops
// after a few thousand entries and counts the rest as matches.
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
		if removed := s.entries.Next() - 1 - uint64(s.entries.Len()); v.filter != nil && removed != v.removed {
			s.dropRemoved(&v.filter.matches)
			v.removed = removed
		}
		return v.filter.countAhead(s, start), tx.blocksErr()
	})
}

// ReadView calls accept for the View's next entries, as ReadEach does, and advances past the
// accepted ones. Of the options it uses only Count and MaxBytes. It reports whether it stopped
// searching before it had enough entries or reached the end.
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
			searching = tx.scanAhead(s, sf, start, count, &budget)
			known := sf.matches.Len()
			// While the search is unfinished, keep the last known match back. Otherwise its
			// Lag could promise a further entry that turns out not to match.
			for at, ok := s.nextLive(&sf.matches, start); ok && selection.Len < count && (!searching || selection.Len+1 < sf.matches.Len()); at, ok = s.nextLive(&sf.matches, at+1) {
				s.entries.Pick(&selection, at)
			}
			if sf.matches.Len() < known && sf.scannedTo < s.entries.Next() { // some have been deleted, so the search must go further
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
		left := sf.countAhead(s, start)
		if sf == nil || s.completeIndex() == nil || left > minBlockCost { // a few matches are unlikely to be in the next blocks
			s.entries.ReadAhead(&selection)
		}
		for i := 0; i < len(entries) && accept(Candidate{entryOf(entries[i]), 1, left - int64(i) - 1}); i++ {
			v.next = entries[i].Ordinal + 1
		}
		return searching, nil
	})
}

// scanAhead scans until it has count+1 matches or reaches the end of the stream. It returns
// true if it had to stop before either.
func (tx *Tx) scanAhead(s *stream, sf *subjectFilter, start uint64, count int64, budget *int) (searching bool) {
	for sf.startAt(start); sf.matches.Len() <= count && sf.scannedTo < s.entries.Next(); {
		if !tx.scanFilter(s, sf, &tx.pager, start, sf.scannedTo+1, budget) {
			return true
		}
	}
	return false
}

// OrdinalAfter returns the ordinal at which the entries with IDs above id start. If id belongs
// to an entry, that is the entry's ordinal plus 1.
func (tx *Tx) OrdinalAfter(name string, id ID) (uint64, error) {
	return pagedStream(tx, name, func(s *stream) (uint64, error) {
		if ordinal := s.entries.Seek(&tx.pager, id.key()); tx.pager.Err() == nil {
			if entry, ok := s.entries.At(&tx.pager, ordinal, block.WithoutFields); ok && entry.ID == id.key() {
				return ordinal + 1, tx.blocksErr()
			}
		}
		return s.after(&tx.pager, id), tx.blocksErr()
	})
}
