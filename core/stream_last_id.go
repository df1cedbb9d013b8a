package core

import "github.com/weirmq/weir/core/internal/block"

// LastIDOptions varies SetLastID.
type LastIDOptions struct {
	// EntriesAdded, if not nil, replaces the count of entries ever added.
	EntriesAdded *int64
	// MaxDeletedID, if not zero, replaces the greatest deleted ID.
	MaxDeletedID ID
}

// SetLastID sets the ID that new entries must exceed. It may move back, but not
// below a live or deleted entry's.
func (tx *Tx) SetLastID(stream string, id ID, opts LastIDOptions) error {
	_, err := paged(tx, func() (none struct{}, _ error) {
		s := tx.find(stream)
		if s == nil {
			return none, ErrNoStream
		}
		top, _ := s.entries.At(&tx.pager, s.entries.Last(), block.WithoutFields)
		if err := tx.blocksErr(); err != nil {
			return none, err
		}
		added, deleted := s.added, s.maxDeleted
		if opts.EntriesAdded != nil {
			added = *opts.EntriesAdded
		}
		if opts.MaxDeletedID != (ID{}) {
			deleted = opts.MaxDeletedID
		}
		switch {
		case id.Less(s.maxDeleted) || id.Less(deleted):
			return none, ErrIDBelowDeleted
		case id.Less(ID(top.ID)):
			return none, ErrIDTooSmall
		case opts.EntriesAdded != nil && added < s.entries.Len():
			return none, ErrCountTooSmall
		}
		tx.in(s).do(setLastID, id.Ms, id.Seq, uint64(added), deleted.Ms, deleted.Seq, top.ID.Ms, top.ID.Seq)
		for _, g := range s.groups {
			if id.Less(g.cursor) {
				tx.skipToCursor(g) // future entries may get IDs behind its cursor
			}
		}
		return none, nil
	})
	return err
}
