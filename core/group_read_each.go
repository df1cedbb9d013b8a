package core

import "github.com/weirmq/weir/core/internal/block"

// Candidate is an entry that is about to be delivered.
type Candidate struct {
	Entry
	// Deliveries includes this one.
	Deliveries int64
	// Lag is how many new entries follow this one. Entries that a filter has not scanned yet
	// count too.
	Lag int64
}

// ReadEach is Read for a consumer that must see an entry to know whether it has room for it.
// Once the needed blocks are loaded, it calls accept for each entry in turn, and delivers
// those before the first that accept rejects. accept must not use the Tx. ReadEach ignores
// Claim and Present, and acts as if Retry were set. It reports whether the group is still
// searching for more entries; a ChangedGroup signals the end of that search.
func (tx *Tx) ReadEach(stream, group, consumer string, opts ReadOptions, accept func(Candidate) bool) (searching bool, _ error) {
	budget := searchBudget
	opts.Retry, opts.Claim = true, false
	return paged(tx, func() (bool, error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return false, err
		}
		plan, err := tx.planRead(g, consumer, &opts, &budget)
		if err != nil {
			return false, err
		}
		n, err := tx.countAccepted(g, &plan, accept)
		if err != nil {
			return false, err
		}
		if n == 0 && plan.Len() > 0 {
			return g.searchWanted, nil
		} else if tx.Isolate(); n < plan.Len() {
			opts.Count = int64(n)
			if plan, err = tx.planRead(g, consumer, &opts, &budget); err != nil {
				return false, err
			}
		}
		tx.carryOutRead(g, consumer, &opts, &plan)
		plan.Again.selection.Release()
		plan.New.selection.Release()
		return g.searchWanted, nil
	})
}

// countAccepted loads the planned entries, and returns how many come before the first that
// accept rejects.
func (tx *Tx) countAccepted(g *group, plan *readPlan, accept func(Candidate) bool) (int, error) {
	if plan.Len() == 0 {
		return 0, nil
	}
	ordinals, lag := make([]uint64, 0, plan.Len()), g.filter.countAhead(g.stream, g.start(&tx.pager))+g.held.Len()
	for _, again := range plan.Again.list {
		ordinals = append(ordinals, again.Ordinal)
	}
	for ordinal := range plan.New.selection.Ordinals() {
		ordinals = append(ordinals, ordinal)
	}
	entries, err := tx.loadEntries(g.stream, ordinals, orAll(0))
	for i, entry := range entries {
		c := Candidate{entryOf(entry), 1, lag}
		if i < plan.Again.Len() {
			again := plan.Again.list[i]
			c.ID, c.Ordinal, c.Deliveries = again.ID, again.Ordinal, oneMore(again.Deliveries)
		} else {
			lag--
			c.Lag = lag
		}
		if !accept(c) {
			return i, nil
		}
	}
	return len(entries), err
}

// loadEntries returns the entries with those ordinals, with their fields. It stops once it has
// about that many bytes, but always includes the first. It returns the error of blocksErr, so
// the caller may make changes after it succeeds.
func (tx *Tx) loadEntries(s *stream, ordinals []uint64, bytes int64) ([]block.Entry, error) {
	entries := make([]block.Entry, 0, len(ordinals))
	for i := 0; i < len(ordinals) && bytes > 0; i++ {
		list, ordinal := s.locate(ordinals[i])
		entry, _ := list.At(&tx.pager, ordinal, block.WithFields)
		entries, bytes = append(entries, entry), bytes-list.AverageSize(ordinal)
	}
	if err := tx.blocksErr(); err != nil {
		return nil, err
	}
	return entries, nil
}
