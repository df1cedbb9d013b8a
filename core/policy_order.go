package core

// An ordered or filtered group cannot simply deliver the entries after its cursor. It searches
// the stream and puts what it finds in its keyQueues, which say which entries are ready. An
// entry that the cursor passes while its key is busy is held for later. The queues are
// derived, so a search can stop at any block and continue later.

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/keyqueue"
	"github.com/weirmq/weir/core/internal/sorted"
)

const (
	// searchBudget is how many entries a search examines before it releases the lock. Each
	// block counts as at least minBlockCost entries.
	searchBudget = 8192
	minBlockCost = 64
)

// pick is an entry that a search found ready for delivery.
type pick struct {
	ordinal, key uint64
	size         int64
}

// ordered reports whether the group delivers by key. Without OrderBy, it is true while any
// entry is held.
func (g *group) ordered() bool { return g.policy.OrderBy != "" || g.held.Len() > 0 }

// searches reports whether the group must search for its next entries.
func (g *group) searches() bool { return g.ordered() || g.filter != nil }

// unkeyed reports whether some pending entries have no key yet, because they were delivered
// before the group became ordered. Until all have keys, no key is known to be free.
func (g *group) unkeyed() bool { return g.policy.OrderBy != "" && g.pending.Unkeyed() > 0 }

// keyOf returns the key of an entry with that FieldDigest.
func (g *group) keyOf(digest uint64) uint64 {
	switch {
	case digest != 0 && g.policy.OrderBy != "":
		return digest
	case g.policy.OrderBy == SubjectField:
		return block.Digest([]byte(g.stream.name))
	}
	return keyqueue.NoKey
}

// planOrdered adds ready entries to the plan. If the search runs out of budget before it finds
// any, the operation releases the lock and searches on. A blocked reader or an isolated Tx
// leaves the rest of the search to the group's timer.
func (tx *Tx) planOrdered(g *group, blocked bool, budget *int, plan readPlan) (readPlan, error) {
	start := g.start(&tx.pager)
	if tx.pager.Err() != nil || plan.room <= 0 {
		return plan, tx.blocksErr()
	}
	pager := &tx.pager
	if blocked {
		pager = new(block.Pager) // a throwaway Pager, so that cold blocks are not loaded
	}
	if !tx.search(g, pager, start, plan.room, budget) {
		if err := tx.blocksErr(); err != nil {
			return plan, err
		}
		if plan.Len()+g.keyQueues.Len() == 0 && !blocked && !tx.pager.Immediate {
			*budget = searchBudget
			return plan, block.ErrCold
		}
		tx.e.searchLater(g)
	}
	plan.ids, plan.first = tx.e.scratch(), start
	for ordinal, key := range g.keyQueues.Ready() {
		if plan.room <= 0 || plan.bytes <= 0 {
			break
		}
		entry, _ := g.stream.entries.At(&tx.pager, ordinal, block.WithoutFields)
		g.stream.entries.Pick(&plan.New.selection, ordinal)
		plan.ids, plan.picks = append(plan.ids, entry.ID), append(plan.picks, pick{ordinal, key, entry.Size})
		plan.room, plan.bytes, plan.New.selection.Bytes = plan.room-1, plan.bytes-entry.Size, plan.New.selection.Bytes+entry.Size
	}
	tx.e.ids = plan.ids
	return plan, tx.blocksErr()
}

// search fills the group's keyQueues until want entries are ready or the stream ends. It
// returns false if it ran out of budget or met a cold block first. The first want ready
// entries are then known to be undelivered; the queues may have stale ones after those. start
// is the ordinal after the cursor.
func (tx *Tx) search(g *group, pager *block.Pager, start uint64, want int64, budget *int) (finished bool) {
	if g.keyQueues == nil {
		g.keyQueues = keyqueue.New(g.pending.Busy)
	}
	entries := &g.stream.entries
	undelivered := func(ordinal uint64) bool {
		return ordinal >= start && g.wants(&block.Entry{Ordinal: ordinal}) || g.held.Has(ordinal)
	}
	for g.dropStale(want, undelivered); int64(g.keyQueues.Len()) < want; {
		from := g.keyQueues.From()
		if from < start {
			held, ok := g.held.Next(from)
			if from = start; ok {
				from = min(held, start)
			}
		}
		if sf := g.filter; sf != nil && from >= start {
			if !tx.scanFilter(g.stream, sf, pager, start, from+1, budget) {
				return false
			} else if next := sf.nextCandidate(g.stream, from); next > from {
				g.keyQueues.Passed(next)
				continue
			}
		}
		segment, ok := entries.FirstSegment(from)
		if !ok {
			if g.keyQueues.Passed(entries.Next()); g.keyQueues.From() >= entries.Next() {
				return true
			}
			continue
		}
		if *budget <= 0 || g.filter != nil && !tx.scanFilter(g.stream, g.filter, pager, start, segment.To, budget) {
			return false
		}
		if tx.e.ids = segment.AppendDigests(pager, g.policy.OrderBy, tx.e.scratch()); pager.Err() != nil {
			return false
		}
		*budget -= max(len(tx.e.ids), minBlockCost)
		for i, digest := range tx.e.ids {
			if ordinal := segment.From + uint64(i); segment.Has(ordinal) && undelivered(ordinal) {
				g.keyQueues.See(ordinal, g.keyOf(digest.Seq))
			}
		}
		g.keyQueues.Passed(segment.To)
		entries.ReadAheadOf(&segment)
	}
	return true
}

// dropStale removes deleted and skipped entries from the queues until the first want ready
// entries are valid.
func (g *group) dropStale(want int64, undelivered func(uint64) bool) {
	for from := uint64(0); want > 0; from++ {
		ordinal, key, ok := g.keyQueues.NextReady(from)
		if from = ordinal; !ok {
			return
		} else if g.stream.entries.Has(ordinal) && undelivered(ordinal) {
			want--
		} else {
			g.keyQueues.Take(ordinal, key)
		}
	}
}

// passOver emits the effects that take the plan's picks. A pick behind the cursor stops being
// held. For the others the cursor advances, and the entries that it passes become held.
func (tx *Tx) passOver(g *group, plan *readPlan) {
	next := plan.first
	for _, p := range plan.picks {
		if p.ordinal < plan.first {
			tx.inGroup(g).do(unhold, p.ordinal)
			continue
		}
		tx.hold(g, next, p.ordinal)
		next = p.ordinal + 1
	}
	if last := ID(plan.ids[len(plan.ids)-1]); next > plan.first {
		tx.moveCursor(advanceCursor, g, last, next, g.stream.readThrough(last, next))
	}
}

// readThrough returns the count of entries read for a cursor at id. next is the ordinal after it.
func (s *stream) readThrough(id ID, next uint64) int64 {
	if !s.maxDeleted.Less(id) {
		return unknownRead
	}
	return max(s.added-int64(s.entries.Next()-next), unknownRead)
}

// searchLater makes the group's timer continue the search and then wake the group's readers.
func (e *Engine) searchLater(g *group) {
	g.searchWanted = true
	e.reschedule(g)
}

// searchSome continues a group's search. The group's timer calls it through repeatBounded.
func (tx *Tx) searchSome(g *group, budget *int) (more bool, _ error) {
	if !tx.exists(g) {
		return false, nil
	} else if g.unkeyed() {
		return tx.keyNext(g)
	}
	start := g.start(&tx.pager)
	if err := tx.blocksErr(); err != nil {
		return false, err
	}
	if !g.searchWanted && g.unscanned() {
		tx.scanFilter(g.stream, g.filter, &tx.pager, start, block.End, budget)
	} else if g.searchWanted = g.searches() && !tx.search(g, &tx.pager, start, 1, budget); !g.searchWanted {
		tx.e.reportSearched(g)
	}
	return false, tx.blocksErr()
}

// keyNext assigns a key to the next pending entry that has none.
func (tx *Tx) keyNext(g *group) (more bool, _ error) {
	for id, record := range g.pending.From(g.keyFrom) {
		if g.keyFrom = id; record.Key != 0 {
			continue
		}
		entries, err := tx.fetch(g, []sorted.Key{id}, 0)
		if err != nil {
			return false, err
		}
		key := uint64(keyqueue.NoKey)
		if entries[0].Ordinal != 0 {
			key = g.keyOf(block.FieldDigest(entries[0].Fields, g.policy.OrderBy))
		}
		tx.inGroup(g).do(keyEntry, id.Ms, id.Seq, key)
		g.searchWanted = true
		return true, nil
	}
	g.keyFrom = sorted.Key{}
	return true, nil
}
