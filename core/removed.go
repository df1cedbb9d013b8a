package core

// A trim, a delete or a retention limit can remove entries that a group still needs. The
// group counts those that were trimmed before it read them. A pending one stays pending,
// since its worker may yet acknowledge it. Under a Policy it is marked as removed: it no longer
// counts towards MaxPending, and it is given up when it fails.

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// unread is how many entries of a run one group has yet to be given.
type unread struct {
	group *group
	n     int64
}

// unreadIn lists the groups that have yet to be given some of a run at the front of a stream.
func (tx *Tx) unreadIn(s *stream, run block.Run) (list []unread) {
	for i := 0; i < len(s.groups) && run.N > 0; i++ {
		g := s.groups[i]
		n := g.held.Count(run.First, run.Last)
		if g.cursor.Less(ID(run.LastID)) {
			n += tx.countAhead(g, run.Last+1)
		}
		if n > 0 {
			list = append(list, unread{g, n})
		}
	}
	return list
}

// countAhead counts a group's entries from its cursor up to an ordinal.
func (tx *Tx) countAhead(g *group, end uint64) int64 {
	s, sv, start := g.stream, g.sieve, g.start(&tx.pager)
	if sv == nil {
		return s.entries.Count(start, end)
	}
	tx.siftForTrim(g, start, end)
	return sv.matches.Count(start, end-1) + s.entries.Count(max(start, sv.upTo), end)
}

// removeFront removes a run at the front of a stream, whoever needs it.
func (tx *Tx) removeFront(s *stream, run block.Run, missed []unread) {
	if run.N == 0 {
		return
	}
	tx.removeRun(s, run)
	for _, g := range s.groups {
		if g.policy != noPolicy && !s.marked {
			tx.markRemoved(g, g.markedThrough, run.LastID)
			g.markedThrough = run.LastID
		}
	}
	if s.marked {
		return // an import moves the groups' cursors afterwards
	}
	for _, m := range missed {
		if tx.inGroup(m.group).do(countUnread, uint64(m.n)); tx.e.opts.TrimmedUnread != nil {
			tx.e.opts.TrimmedUnread(s.name, m.group.name, m.n)
		}
	}
}

func (e *Engine) countUnread(r *wire.Reader) {
	e.at.group.trimmedUnread += r.Int()
	e.at.group.missedUnsaved = true
}

// markRemoved tells a group's policy that the stream has no entry left from one ID through another.
func (tx *Tx) markRemoved(g *group, from, through sorted.Key) {
	var ids []sorted.Key
	for id, record := range g.pending.From(from) {
		if through.Less(id) {
			break
		} else if !record.Removed && g.pending.Copy(id) == 0 {
			ids = append(ids, id)
		}
	}
	if ids != nil {
		tx.emit(wire.AppendIDs(tx.inGroup(g).start(markRemoved), ids))
	}
}

// markRemoved gives up at once the entries that no worker holds.
func (e *Engine) markRemoved(r *wire.Reader) {
	list := &e.at.group.pending
	for id := range r.IDs(int64(list.Len())) {
		record := list.Get(id)
		if record == nil {
			continue
		} else if record.State != pending.Doomed && (record.State != pending.Out || record.Owner == pending.Nobody) {
			e.giveUp(id, "")
		}
		list.MarkRemoved(id)
	}
	e.roused = true // there may be room under MaxPending
}

// lose deals with a pending entry that has turned out not to be in the stream.
func (tx *Tx) lose(g *group, id sorted.Key) {
	if record := g.pending.Get(id); g.policy.DeadLetter == "" {
		tx.settleOne(g, id)
	} else if record != nil && record.State != pending.Doomed {
		tx.doom(g, id, "")
	}
}

// loseThrough is lose for all the pending entries up to an ID, but for redriven ones.
func (tx *Tx) loseThrough(g *group, through ID) {
	id, ok := g.pending.Next(sorted.Key{})
	if ok && !through.Less(ID(id)) && g.policy.DeadLetter == "" {
		tx.inGroup(g).do(settleThrough, through.Ms, through.Seq)
		return
	}
	for ; ok && !through.Less(ID(id)); id, ok = g.pending.After(id) {
		if g.pending.Copy(id) == 0 {
			tx.lose(g, id)
		}
	}
}

// exhausted reports whether a pending entry cannot be delivered again.
func (g *group) exhausted(record *pending.Record) bool {
	return record.Removed || g.policy.spent(record.Count)
}
