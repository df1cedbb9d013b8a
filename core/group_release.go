package core

import (
	"math"
	"slices"

	"github.com/weirmq/weir/core/internal/pending"
)

// Blame says what releasing an entry does to its delivery count.
type Blame uint8

const (
	// Failed leaves the count as it is.
	Failed Blame = iota
	// Unattempted does not count the latest delivery.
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
//
// In a group with a Policy, Release acts like Nack, whichever consumer holds the entries.
// Unattempted skips the backoff, and Fatal acts like Term. An ordered group ignores Force.
func (tx *Tx) Release(stream, groupName string, ids []ID, opts ReleaseOptions) (int, error) {
	return pagedGroup(tx, stream, groupName, func(g *group) (int, error) {
		var forced []ID
		if opts.Force && !g.ordered() {
			forced = ids
		}
		entries, err := tx.findAll(g.stream.entries.Find, forced)
		if err != nil {
			return 0, err
		}
		var returns []returned
		for i, id := range ids {
			if record := g.pending.Get(id.key()); record != nil {
				returns = append(returns, returned{id, record.Count})
			} else if forced != nil && entries[i].Ordinal != 0 {
				returns = append(returns, returned{id, 0})
			}
		}
		n, err := tx.releaseAll(g, returns, opts)
		for _, entry := range entries {
			if err == nil && g.pending.Get(entry.ID) != nil {
				tx.unabandon(g, entry.Ordinal)
			}
		}
		return n, err
	})
}

func (tx *Tx) releaseAll(g *group, returns []returned, opts ReleaseOptions) (int, error) {
	if g.policy != noPolicy {
		return tx.releaseByPolicy(g, returns, opts)
	}
	for _, r := range returns {
		if record := g.pending.Get(r.id.key()); record != nil {
			r.count = record.Count // an ID may be given twice
		}
		tx.release(g, r.id, opts.deliveries(r.count))
	}
	return len(returns), nil
}

func (tx *Tx) release(g *group, id ID, count int64) {
	tx.inGroup(g).do(release, id.Ms, id.Seq, uint64(count))
}

func (tx *Tx) releaseByPolicy(g *group, returns []returned, opts ReleaseOptions) (int, error) {
	var v giveBackOptions
	switch opts.Blame {
	case Fatal:
		v.reason, opts.Blame = reasonFatal, Failed // the dead letter tells the true count
	case Unattempted:
		v.delay = new(int64)
	}
	returns = slices.DeleteFunc(distinct(returns), func(r returned) bool {
		record := g.pending.Get(r.id.key())
		return record != nil && record.State == pending.GivenUp
	})
	for i := range returns {
		returns[i].count = opts.deliveries(returns[i].count)
	}
	if err := tx.giveBack(g, returns, v); err != nil {
		return 0, err
	}
	return len(returns), nil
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
