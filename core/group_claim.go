package core

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// ClaimOptions varies Claim.
type ClaimOptions struct {
	// MinIdle leaves alone the entries that were delivered more recently.
	MinIdle int64
	// DeliveredAt, if not nil and in the past, is recorded instead of the present.
	DeliveredAt *int64
	// Deliveries, if not nil or negative, replaces the delivery count.
	Deliveries *int64
	// Uncounted does not count the claim as a delivery.
	Uncounted bool
	// Force also claims entries that are not pending.
	Force bool
	// Cursor moves the group's cursor there if that is forward.
	Cursor ID
}

// Claim makes a consumer the owner of pending entries, adds 1 to their delivery counts, and
// returns them. An entry that is no longer in the stream is removed from the pending list
// instead, or given up if the group has a dead-letter stream. An entry claimed for a connected
// push member becomes due.
//
// An entry that is waiting for its next delivery is claimed only if MinIdle is 0. An entry
// that has used up its deliveries is given up instead. An ordered group ignores Force.
//
// A paused group allows only an Uncounted claim of an entry that the consumer holds, with which
// a worker shows that it is still busy.
func (tx *Tx) Claim(stream, group, consumer string, ids []ID, opts ClaimOptions) (Redeliveries, error) {
	return paged(tx, func() (claimed Redeliveries, _ error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return claimed, err
		}
		entries, err := tx.findAll(g.find, ids)
		if err != nil {
			return claimed, err
		}
		if g.cursor.Less(opts.Cursor) {
			tx.skipTo(advanceCursor, g, opts.Cursor, 0, g.read)
			tx.planAckedSweep(g.stream)
		}
		c := tx.touchConsumer(g, consumer)
		for i, entry := range entries {
			record := g.pending.Get(ids[i].key())
			if g.paused && (!opts.Uncounted || record == nil || record.Owner != c.owner || record.State != pending.Out) {
				continue
			} else if entry.Ordinal == 0 {
				tx.dropMissing(g, ids[i].key())
			} else if record == nil && opts.Force && !g.ordered() || record != nil && tx.claimable(record, opts.MinIdle) {
				if record != nil && opts.Deliveries == nil && !opts.Uncounted && g.policy.outOfDeliveries(record.Count) {
					tx.giveUp(g, ids[i].key(), "")
					continue
				}
				claimed.add(entry, record, tx.now)
				tx.unabandon(g, entry.Ordinal)
				tx.claim(c, ids[i], &opts)
			}
		}
		claimed.hold(g.stream)
		return claimed, nil
	})
}

func (tx *Tx) claimable(record *pending.Record, minIdle int64) bool {
	if record.State == pending.GivenUp || record.Behind && record.State != pending.Out {
		return false
	}
	return minIdle <= 0 || !record.State.Timed() && tx.idleFor(record, minIdle)
}

// findAll looks up every ID. An entry that is not in the stream has ordinal 0.
func (tx *Tx) findAll(find func(*block.Pager, sorted.Key) (block.Entry, bool), ids []ID) ([]block.Entry, error) {
	entries := make([]block.Entry, len(ids))
	for i, id := range ids {
		entries[i], _ = find(&tx.pager, id.key())
	}
	return entries, tx.blocksErr()
}

func (tx *Tx) claim(c *consumer, id ID, opts *ClaimOptions) {
	count := int64(1)
	if record := c.group.pending.Get(id.key()); record != nil {
		count = record.Count
	}
	if opts.Deliveries != nil && *opts.Deliveries >= 0 {
		count = *opts.Deliveries
	} else if !opts.Uncounted {
		count = oneMore(count)
	}
	at := tx.now
	if opts.DeliveredAt != nil && *opts.DeliveredAt >= 0 {
		at = min(at, *opts.DeliveredAt)
	}
	if tx.assign(c, id, at, count, tx.now); c.push {
		tx.makeDue(c.group, id.key()) // the member itself has not been sent it
	} else if !opts.Uncounted {
		tx.count(c.group, GroupTotals{Delivered: 1, Redelivered: 1})
	}
}

// AutoClaimOptions varies AutoClaim.
type AutoClaimOptions struct {
	// Start is the lowest ID to look at.
	Start   ID
	MinIdle int64
	// Count, if above zero, is the most entries to claim or drop.
	Count int64
	// Looks is the most pending entries to look at. If it is zero, that is ten times Count.
	Looks int64
	// Uncounted does not count the claim as a delivery.
	Uncounted bool
}

// AutoClaimed is the result of AutoClaim.
type AutoClaimed struct {
	Claimed Redeliveries
	// Dropped is the pending entries that were no longer in the stream.
	Dropped []ID
	// Next is the Start for the next call, or zero at the end of the list.
	Next ID
}

// AutoClaim walks a group's pending list and claims what has been idle for long enough.
func (tx *Tx) AutoClaim(stream, group, consumer string, opts AutoClaimOptions) (AutoClaimed, error) {
	return paged(tx, func() (result AutoClaimed, _ error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return result, err
		}
		count := min(orAll(opts.Count), MaxRedeliveries)
		looks := cmp.Or(opts.Looks, count*10)
		var exhausted []sorted.Key
		for id, record := range g.pending.From(opts.Start.key()) {
			if g.paused {
				break
			} else if looks--; looks < 0 || int64(result.Claimed.Len()+len(result.Dropped)) == count {
				result.Next = ID(id)
				break
			}
			switch entry, ok := g.find(&tx.pager, id); {
			case !ok:
				result.Dropped = append(result.Dropped, ID(id))
			case !tx.claimable(record, opts.MinIdle):
			case !opts.Uncounted && g.policy.outOfDeliveries(record.Count):
				exhausted = append(exhausted, id)
			default:
				result.Claimed.add(entry, record, tx.now)
			}
		}
		if err := tx.blocksErr(); err != nil {
			return AutoClaimed{}, err
		}
		result.Claimed.hold(g.stream)
		c := tx.touchConsumer(g, consumer)
		tx.giveUpAll(g, exhausted)
		for _, id := range result.Dropped {
			tx.dropMissing(g, sorted.Key(id))
		}
		for _, entry := range result.Claimed.list {
			tx.claim(c, entry.ID, &ClaimOptions{Uncounted: opts.Uncounted})
		}
		return result, nil
	})
}
