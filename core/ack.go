package core

import (
	"math"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Ack takes entries off a group's pending list, whoever owns them, and returns
// how many were on it.
func (tx *Tx) Ack(stream, group string, ids []ID) (int, error) {
	return paged(tx, func() (int, error) {
		g, err := tx.findGroup(stream, group)
		if err != nil {
			return 0, err
		}
		return tx.ack(g, ids)
	})
}

func (tx *Tx) ack(g *group, ids []ID) (int, error) {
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
	tx.e.ids = settled
	var entries []block.Entry
	if r := g.stream.retention; r != nil && r.DropAcked {
		for _, id := range settled {
			if entry, ok := g.stream.entries.Find(&tx.pager, id); ok {
				entries = append(entries, entry)
			}
		}
	}
	if err := tx.undecided(); err != nil || len(settled) == 0 {
		return 0, err
	}
	tx.emit(wire.AppendIDs(tx.inGroup(g).start(settle), settled))
	tx.dropAcked(g.stream, entries)
	return len(settled), nil
}

// dropAcked removes those of the entries, which are in order, that no group needs.
func (tx *Tx) dropAcked(s *stream, entries []block.Entry) {
	var run block.Run
	for _, entry := range entries {
		if neededBy(s.groups, ID(entry.ID), entry.Ordinal) != nil {
			continue
		}
		if run.N == 0 || entry.Ordinal != run.Last+1 {
			tx.removeRun(s, run)
			run = block.Run{First: entry.Ordinal}
		}
		run.Last, run.LastID, run.N, run.Bytes = entry.Ordinal, entry.ID, run.N+1, run.Bytes+entry.Size
	}
	tx.removeRun(s, run)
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
