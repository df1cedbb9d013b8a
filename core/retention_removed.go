package core

// A trim, a delete or a retention limit can remove entries that a group still needs. The group
// counts the entries that were trimmed before it read them. A pending entry stays pending,
// because its worker may still acknowledge it. If the group has a Policy, that entry is marked
// as removed: it no longer counts towards MaxPending, and it is given up when its delivery
// fails.

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// removeFront removes a run at the front of a stream, whoever needs it.
func (tx *Tx) removeFront(s *stream, run block.Run, missed unread) {
	if run.N == 0 {
		return
	}
	if !s.importing || !tx.keepsImport { // an import moves the groups' cursors afterwards
		tx.countUnread(s, run.N, missed)
	}
	tx.removeRun(s, run)
	for g := range s.groupsThat(func(n *needs) bool { return !ID(run.LastID).Less(n.firstUnmarked) }) {
		if g.policy != noPolicy && !s.importing {
			tx.markRemoved(markRemoved, g, g.markedThrough, run.LastID)
			g.markedThrough = run.LastID
			g.needsChanged()
		}
	}
}

// removal is drop for entries from anywhere in a stream.
type removal struct {
	entries []block.Entry
	unacked int64
	missed  unread
}

// planRemoval plans to remove entries that are all different and in the stream.
func (tx *Tx) planRemoval(s *stream, entries []block.Entry) removal {
	plan := removal{entries: entries}
	_, plan.missed = tx.unreadAmong(s, entries, func(ID) bool { return true })
	for i := 0; i < len(entries) && len(s.groups) > 0; i++ {
		if s.anyNeeds(&entries[i]) {
			plan.unacked++
		}
	}
	return plan
}

func (tx *Tx) carryOutRemoval(s *stream, plan *removal) {
	tx.countUnread(s, int64(len(plan.entries)), plan.missed)
	for i := range plan.entries {
		tx.removeEntry(s, ID(plan.entries[i].ID), &plan.entries[i], markRemoved)
	}
	if plan.unacked > 0 && tx.e.opts.Dropped != nil {
		tx.e.opts.Dropped(s.name, plan.unacked)
	}
}

// markRemoved marks a group's pending entries with IDs in [from, through] as removed from the
// stream. k is markRemoved after a trim, and markDeleted after a delete.
func (tx *Tx) markRemoved(k kind, g *group, from, through sorted.Key) {
	const idsPerEffect = 1024
	var ids []sorted.Key
	for more := true; more; ids = ids[:0] {
		more = false
		for id, record := range g.pending.From(from) {
			if more = len(ids) == idsPerEffect; more || through.Less(id) {
				from = id
				break
			} else if !record.Removed && g.pending.Copy(id) == 0 {
				ids = append(ids, id)
			}
		}
		if len(ids) > 0 {
			tx.emit(wire.AppendIDs(tx.inGroup(g).start(k), ids))
		}
	}
}

func (e *Engine) markRemoved(r *wire.Reader) { e.markPending(r, false) }
func (e *Engine) markDeleted(r *wire.Reader) { e.markPending(r, true) }

// markPending marks pending entries as removed, and immediately gives up those that no worker
// holds.
func (e *Engine) markPending(r *wire.Reader, deleted bool) {
	list := &e.at.group.pending
	for id := range r.IDs(int64(list.Len())) {
		record := list.Get(id)
		if record == nil {
			continue
		} else if record.State != pending.GivenUp && (record.State != pending.Out || record.Owner == pending.Nobody) {
			e.markGivenUp(id, "")
		}
		list.MarkRemoved(id, deleted)
	}
	e.wakeReaders = true // there may be room under MaxPending
}

// dropMissing handles a pending entry that is no longer in the stream. It gives the entry up
// if the group has a dead-letter stream, and otherwise settles it.
func (tx *Tx) dropMissing(g *group, id sorted.Key) {
	if record := g.pending.Get(id); g.policy.DeadLetter == "" {
		tx.settleOne(g, id)
	} else if record != nil && record.State != pending.GivenUp {
		tx.giveUp(g, id, "")
	}
}

// dropMissingThrough does the same as dropMissing for all pending entries up to an ID, except
// redriven ones.
func (tx *Tx) dropMissingThrough(g *group, through ID) {
	id, ok := g.pending.Next(g.droppedThrough)
	if ok && !through.Less(ID(id)) && g.policy.DeadLetter == "" {
		tx.inGroup(g).do(settleThrough, through.Ms, through.Seq)
		return
	}
	for ; ok && !through.Less(ID(id)); id, ok = g.pending.After(id) {
		if g.pending.Copy(id) == 0 {
			tx.dropMissing(g, id)
		}
		g.droppedThrough = id
	}
}

// exhausted reports whether a pending entry cannot be delivered again.
func (g *group) exhausted(record *pending.Record) bool {
	return record.Removed || g.policy.outOfDeliveries(record.Count)
}
