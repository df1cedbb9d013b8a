package core

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
)

// Settled is the result of Skip and GiveUp.
type Settled struct {
	Count int
	// NotFound has, in order, the IDs that the group has settled already or would never deliver.
	NotFound []ID
	// DeadLetter is the stream to which GiveUp moves the entries. It is empty if they are abandoned.
	DeadLetter string
}

// Skip settles entries as if they were acknowledged. They may be pending in any state and with any
// consumer, held, abandoned or not yet delivered. For one that is not yet delivered, the cursor
// moves to it, and the entries that it passes are held: the group still delivers them in order.
func (tx *Tx) Skip(stream, name string, ids []ID, dryRun bool) (Settled, error) {
	return tx.settleAny(stream, name, ids, dryRun, func(g *group, entries []block.Entry, pass func()) error {
		pass()
		for _, entry := range entries {
			if tx.unabandon(g, entry.Ordinal); tx.settleOne(g, entry.ID) {
				tx.count(g, GroupTotals{Acked: 1})
			}
		}
		tx.dropAcked(g.stream, slices.DeleteFunc(entries, func(entry block.Entry) bool { return entry.Ordinal == 0 }))
		return nil
	})
}

// GiveUp is Term for the entries that Skip accepts. The reason is "operator" if it is empty.
func (tx *Tx) GiveUp(stream, name string, ids []ID, reason string, dryRun bool) (Settled, error) {
	if err := checkReason(reason, len(ids)); err != nil {
		return Settled{}, err
	}
	result, err := tx.settleAny(stream, name, ids, dryRun, func(g *group, entries []block.Entry, pass func()) error {
		keys, returns := make([]sorted.Key, len(entries)), make([]returned, len(entries))
		for i, entry := range entries {
			keys[i], returns[i].id = entry.ID, ID(entry.ID)
			if record := g.pending.Get(entry.ID); record != nil {
				returns[i].count = record.Count
			}
		}
		if _, err := tx.fetch(g, keys, maxDeadLetterBytes); err != nil { // giveBack needs them after the first change
			return err
		}
		pass()
		return tx.giveBack(g, returns, giveBackOptions{reason: cmp.Or(reason, reasonOperator)})
	})
	result.DeadLetter = tx.e.deadLetterStreamOf(Origin{Stream: stream, Group: name})
	return result, err
}

// settleAny finds the entries that a group has yet to settle among ids, and calls act with them.
// An entry that has left the stream has only its ID. act may load blocks first. It must then call
// pass, which keeps the group from delivering those of them that it has not delivered yet.
func (tx *Tx) settleAny(stream, name string, ids []ID, dryRun bool, act func(_ *group, _ []block.Entry, pass func()) error) (result Settled, _ error) {
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), ID.Compare))
	err := tx.inParts(func(limit int64) (more bool, _ error) {
		g, err := tx.findGroup(stream, name)
		if err == nil {
			err = tx.scanGroup(g)
		}
		if err != nil {
			return false, err
		}
		start := g.start(&tx.pager)
		found, err := tx.findAll(g.stream.entries.Find, ids)
		if err != nil {
			return false, err
		}
		entries, end := found[:0], start
		result = Settled{}
		for i, entry := range found {
			entry.ID = ids[i].key()
			if entry.Ordinal >= start && g.wants(&entry) {
				end = entry.Ordinal + 1
			} else if g.pending.Get(entry.ID) == nil && !g.held.Has(entry.Ordinal) && !g.abandoned.Has(entry.Ordinal) {
				result.NotFound = append(result.NotFound, ids[i])
				continue
			}
			entries = append(entries, entry)
		}
		if result.Count = len(entries); dryRun {
			return false, nil
		}
		first, run := g.stream.entries.Prefix(&tx.pager, start, end, 1, 0), g.stream.entries.Prefix(&tx.pager, start, end, 8*limit, 0)
		if err := tx.blocksErr(); err != nil {
			return false, err
		} else if run.N > 0 && run.Last+1 < end {
			tx.holdRun(g, ID(first.LastID), run)
			return true, nil
		}
		return false, act(g, entries, func() {
			tx.holdRun(g, ID(first.LastID), run)
			for _, entry := range entries {
				if g.held.Has(entry.Ordinal) {
					tx.inGroup(g).do(unhold, entry.Ordinal)
				}
			}
		})
	})
	return result, err
}

// holdRun moves a group's cursor over the run that follows it, and holds the run's entries. first is the ID of the first.
func (tx *Tx) holdRun(g *group, first ID, run block.Run) {
	if last := ID(run.LastID); run.N > 0 {
		tx.endSkipping(g, first)
		tx.hold(g, run.First, run.Last+1)
		tx.moveCursor(advanceCursor, g, last, run.Last+1, g.stream.readThrough(last, run.Last+1))
	}
}

// RemoveConsumer makes a consumer's pending entries due for the others, removes the consumer, and
// returns how many entries it had. An entry on its last delivery gets that delivery back, and one
// in a backoff goes on waiting. A push member leaves the group. A consumer that reads again
// meanwhile stays, with what it has read.
func (tx *Tx) RemoveConsumer(stream, name, consumer string, dryRun bool) (released int, _ error) {
	g, err := tx.findGroup(stream, name)
	if err != nil {
		return 0, err
	}
	c := g.consumers.get(consumer)
	if c == nil {
		return 0, ErrNoConsumer
	} else if released, _ = g.pending.Owned(c.owner); dryRun {
		return released, nil
	}
	var from sorted.Key
	last, _ := g.pending.Last()
	return released, tx.inParts(func(limit int64) (more bool, _ error) {
		if c.push && from == (sorted.Key{}) {
			tx.as(c).do(leavePush)
		}
		for ; tx.exists(g) && g.owner(c.owner) == c; limit -= 2 { // each entry takes two effects
			id, ok := g.pending.NextOwned(c.owner, from)
			if !ok || last.Less(id) {
				if owned, _ := g.pending.Owned(c.owner); owned == 0 && !c.push {
					tx.dropConsumer(c)
				}
				break
			} else if limit <= 0 {
				return true, nil
			}
			record := *g.pending.Get(id)
			if g.policy.outOfDeliveries(record.Count) {
				record.Count = g.policy.MaxDeliveries - 1
			}
			tx.requeue(g, id, record)
			from = id
		}
		return false, nil
	})
}
