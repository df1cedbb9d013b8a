package core

import "github.com/weirmq/weir/core/internal/block"

// RangeOptions picks entries by ID.
type RangeOptions struct {
	// Start and End are the lowest and highest ID wanted, both included.
	Start, End ID
	// Count, if above zero, is the most entries to return.
	Count int64
	// MaxBytes, if above zero, ends the range once it has about that many.
	MaxBytes int64
	// Reverse starts at End and goes down.
	Reverse bool
}

// Range reads entries without changing anything.
func (tx *Tx) Range(name string, opts RangeOptions) (Entries, error) {
	return pagedStream(tx, name, func(s *stream) (Entries, error) {
		from, to := s.entries.Seek(&tx.pager, opts.Start.key()), s.after(&tx.pager, opts.End)
		if err := tx.blocksErr(); err != nil {
			return Entries{}, err
		}
		selection := s.entries.Select(from, to, orAll(opts.Count), orAll(opts.MaxBytes), opts.Reverse)
		selection.Hold()
		if !opts.Reverse && to == s.entries.Next() {
			s.entries.ReadAhead(&selection)
		}
		return Entries{selection}, nil
	})
}

// At returns the entry with an ordinal, and false if it was removed or has not
// been added yet.
func (tx *Tx) At(name string, ordinal uint64) (_ Entry, found bool, _ error) {
	entry, err := pagedStream(tx, name, func(s *stream) (Entry, error) {
		entry, _ := s.entries.At(&tx.pager, ordinal, block.WithFields)
		return entryOf(entry), tx.blocksErr()
	})
	return entry, err == nil && entry.Ordinal != 0, err
}
