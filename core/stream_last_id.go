package core

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/block"
)

// LastIDOptions varies SetLastID.
type LastIDOptions struct {
	// EntriesAdded, if not nil, replaces the count of entries ever added.
	EntriesAdded *int64
	// MaxDeletedID, if not zero, replaces the greatest deleted ID.
	MaxDeletedID ID
}

// SetLastID sets the ID that new entries must exceed. It may move back, but not
// below a live or deleted entry's.
func (tx *Tx) SetLastID(name string, id ID, opts LastIDOptions) error {
	_, err := pagedStream(tx, name, func(s *stream) (none struct{}, _ error) {
		top, _ := s.entries.At(&tx.pager, s.entries.Last(), block.WithoutFields)
		if err := tx.blocksErr(); err != nil {
			return none, err
		}
		added := *cmp.Or(opts.EntriesAdded, &s.added)
		deleted := cmp.Or(opts.MaxDeletedID, s.maxDeleted)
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
