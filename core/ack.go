package core

import (
	"math"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Ack takes entries off a group's pending list, whoever owns them, and returns
// how many were on it.
func (tx *Tx) Ack(stream, group string, ids []ID) (int, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return 0, err
	}
	settled, ascending := tx.e.scratch(), true
	for _, id := range ids {
		if g.pending.Get(id.key()) != nil {
			ascending = ascending && (len(settled) == 0 || settled[len(settled)-1].Less(id.key()))
			settled = append(settled, id.key())
		}
	}
	if !ascending {
		slices.SortFunc(settled, sorted.Key.Compare)
		settled = slices.Compact(settled)
	}
	if tx.e.ids = settled; len(settled) > 0 {
		tx.emit(wire.AppendIDs(tx.inGroup(g).start(settle), settled))
	}
	return len(settled), nil
}

// Blame says what releasing an entry does to its delivery count.
type Blame uint8

const (
	// Failed leaves the count as it is.
	Failed Blame = iota
	// Unattempted takes the latest delivery back.
	Unattempted
	// Fatal sets the count to the greatest possible.
	Fatal
)

// ReleaseOptions varies Release.
type ReleaseOptions struct {
	Blame Blame
	// Deliveries, if not nil, replaces the delivery count whatever the Blame.
	Deliveries *int64
	// Force also releases entries that are in the stream and not pending.
	Force bool
}

// Release leaves pending entries without an owner, so that any claim takes them
// at once. A plain Read does not. It returns how many it released.
func (tx *Tx) Release(stream, group string, ids []ID, opts ReleaseOptions) (int, error) {
	return paged(tx, func() (released int, _ error) {
		g, err := tx.findGroup(stream, group)
		if err != nil {
			return 0, err
		}
		var forced []ID
		if opts.Force {
			forced = ids
		}
		entries, err := tx.findAll(g.stream, forced)
		if err != nil {
			return 0, err
		}
		for i, id := range ids {
			var count int64
			if record := g.pending.Get(id.key()); record != nil {
				count = record.Count
			} else if !opts.Force || entries[i].Ordinal == 0 {
				continue
			}
			tx.inGroup(g).do(release, id.Ms, id.Seq, uint64(opts.deliveries(count)))
			released++
		}
		return released, nil
	})
}

func (opts *ReleaseOptions) deliveries(count int64) int64 {
	switch {
	case opts.Deliveries != nil:
		return max(*opts.Deliveries, 0)
	case opts.Blame == Unattempted:
		return max(count-1, 0)
	case opts.Blame == Fatal:
		return math.MaxInt64
	}
	return count
}
