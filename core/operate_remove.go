package core

import (
	"cmp"
	"math"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Removal says what an operator's action removes from a stream.
type Removal struct {
	// Entries counts those that leave the stream, and Unacked those of them that some group has
	// yet to read or acknowledge.
	Entries, Unacked int64
	// Through is the ID of the last of them, or zero if there is none.
	Through ID
}

// CutOptions says which entries Cut removes: those up to Through, except the newest MaxLen of the stream.
type CutOptions struct {
	Through ID
	MaxLen  int64
	DryRun  bool
}

// Cut is Trim with KeepRefs for an operator: it works in parts, and says what it removes.
func (tx *Tx) Cut(name string, opts CutOptions) (Removal, error) {
	s, result, err := tx.measure(name, opts)
	if err != nil || opts.DryRun || result.Entries == 0 {
		return result, err
	}
	return result, tx.cutThrough(s, result.Through)
}

func (tx *Tx) cutThrough(s *stream, through ID) error {
	return tx.inParts(func(limit int64) (more bool, _ error) {
		if err := cmp.Or(tx.again(s), s.checkUnsealed()); err != nil {
			return false, err
		}
		end := s.after(&tx.pager, through)
		run := s.entries.Prefix(&tx.pager, s.entries.First(), end, s.entriesPerPart(limit), 0)
		missed := tx.unreadIn(s, run)
		if err := tx.blocksErr(); err != nil {
			return false, err
		}
		tx.removeFront(s, run, missed)
		return s.entries.First() < end, nil
	})
}

// entriesPerPart divides a part's limit among the groups that have pending entries. Without any,
// the work is for each block rather than for each entry.
func (s *stream) entriesPerPart(limit int64) int64 {
	var busy int64
	for range s.groupsThat(func(n *needs) bool { return n.pendingIn(ID{}, MaxID()) }) {
		busy++
	}
	if busy == 0 {
		return 8 * limit
	}
	return limit/busy + 1
}

// measure returns what Cut would remove.
func (tx *Tx) measure(name string, opts CutOptions) (s *stream, result Removal, _ error) {
	run, err := pagedStream(tx, name, func(found *stream) (block.Run, error) {
		s = found
		return s.entries.Prefix(&tx.pager, s.entries.First(), s.after(&tx.pager, opts.Through), s.entries.Len()-max(opts.MaxLen, 0), 0), tx.blocksErr()
	})
	if err = cmp.Or(err, s.checkUnsealed()); err != nil || run.N == 0 {
		return s, result, err
	}
	acked, unacked, err := tx.countAcked(s, run.First, run.Last+1, false)
	return s, Removal{acked.n + unacked, unacked, ID(run.LastID)}, err
}

// countAcked counts, in parts, the entries [from, to) that no group needs, and the others. With
// front it stops at the first that a group needs. acked.to is where it stopped.
func (tx *Tx) countAcked(s *stream, from, to uint64, front bool) (acked ordinalRange, unacked int64, _ error) {
	acked.to = from
	err := tx.inParts(func(limit int64) (more bool, _ error) {
		if err := tx.again(s); err != nil {
			return false, err
		}
		for g := range s.groupsThat(func(n *needs) bool { return n.unscanned }) {
			if err := tx.scanGroup(g); err != nil {
				return false, err
			}
		}
		run := s.entries.Prefix(&tx.pager, acked.to, to, 8*limit, 0)
		found := tx.acked(s, ordinalRange{from: acked.to, to: run.Last + 1}, run.N, math.MaxInt64)
		if err := tx.blocksErr(); err != nil || run.N == 0 {
			return false, err
		}
		if front && (len(found) == 0 || s.entries.Count(acked.to, found[0].from) > 0) {
			return false, nil
		} else if front && found[0].n < run.N {
			acked.to, acked.n = found[0].to, acked.n+found[0].n
			return false, nil
		}
		for _, part := range found {
			acked.n, run.N = acked.n+part.n, run.N-part.n
		}
		acked.to, unacked = run.Last+1, unacked+run.N
		return acked.to < to, nil
	})
	return acked, unacked, err
}

// PurgeOptions varies Purge. The two limits let a caller keep what has arrived since its dry run.
type PurgeOptions struct {
	// Through is the highest ID to remove.
	Through ID
	// DelayedThrough is the highest Seq in the ticket of a delayed entry to remove. Redriven
	// entries are numbered in the same sequence, so those that are redriven later stay too.
	DelayedThrough uint64
	DryRun         bool
}

// Purged is the result of Purge. Its Through and DelayedThrough are the limits, lowered to what the stream had.
type Purged struct {
	Removal
	// Pending counts the entries that leave pending lists, once for each group.
	Pending, Delayed int64
	DelayedThrough   uint64
}

// Purge removes a stream's entries and delayed entries, and takes the entries off every pending
// list. The groups stay. They leave no dead letters, and do not count the entries as TrimmedUnread.
func (tx *Tx) Purge(name string, opts PurgeOptions) (result Purged, _ error) {
	if s := tx.find(name); s != nil {
		if opts.Through = lower(opts.Through, s.last); s.deferred != nil {
			result.DelayedThrough = min(opts.DelayedThrough, s.deferred.entries.Next()-1)
		}
	}
	s, removal, err := tx.measure(name, CutOptions{Through: opts.Through})
	if err != nil {
		return result, err
	}
	result.Removal, result.Through = removal, opts.Through
	p := purge{Tx: tx, s: s, dryRun: opts.DryRun, result: &result}
	err = tx.inParts(func(limit int64) (more bool, _ error) {
		if err := cmp.Or(tx.again(s), s.checkUnsealed()); err != nil {
			return false, err
		}
		end := s.after(&tx.pager, opts.Through)
		run := s.entries.Prefix(&tx.pager, s.entries.First(), end, 8*limit, 0)
		if err := tx.blocksErr(); err != nil {
			return false, err
		}
		if p.room = limit; !p.dropDelayed() || !p.dropPending() {
			return true, nil
		} else if p.dryRun {
			return false, nil
		}
		tx.removeRun(s, run)
		return s.entries.First() < end, nil
	})
	return result, err
}

// purge is the progress of a Purge. Its methods report whether they have finished within the part's room.
type purge struct {
	*Tx
	result *Purged
	s      *stream
	dryRun bool
	room   int64

	ticket sorted.Key // the next delayed entry to look at
	// A dry run has counted the groups with lower numbers than group, and that group's IDs below id.
	group uint64
	id    sorted.Key
}

func (p *purge) dropDelayed() (finished bool) {
	for d := p.s.deferred; d != nil; p.room-- {
		ticket, ok := d.schedule.Next(p.ticket)
		if !ok {
			break
		} else if p.room <= 0 {
			return false
		}
		if p.ticket = (sorted.Key{Ms: ticket.Ms, Seq: ticket.Seq + 1}); ticket.Seq > p.result.DelayedThrough {
			continue
		} else if p.result.Delayed++; !p.dryRun {
			p.in(p.s).do(dropDelayed, ticket.Ms, ticket.Seq)
		}
	}
	return true
}

// dropPending starts from the first group in each part, because the groups may have delivered more.
func (p *purge) dropPending() (finished bool) {
	for g := range p.s.groupsThat(func(n *needs) bool { return n.pendingIn(ID{}, p.result.Through) }) {
		if p.dryRun && g.number < p.group {
			continue
		} else if !p.dryRun || g.number > p.group {
			p.group, p.id = g.number, sorted.Key{}
		}
		last, _ := g.pending.Last()
		copies := int64(g.pending.Redriven())
		allOld := !p.result.Through.Less(ID(last)) && (copies == 0 || p.s.deferred.entries.Next()-1 <= p.result.DelayedThrough)
		if allOld && p.id == (sorted.Key{}) && copies <= p.room {
			p.room -= copies
			if p.result.Pending += int64(g.pending.Len()); !p.dryRun {
				p.inGroup(g).do(clearPending)
			}
			continue
		}
		ids, more := p.e.scratch(), false
		for id := range g.pending.From(p.id) {
			if p.id = id; p.result.Through.Less(ID(id)) {
				break
			} else if g.pending.Copy(id) > p.result.DelayedThrough {
				continue
			} else if more = p.room <= 0; more {
				break
			}
			ids, p.room = append(ids, id), p.room-1
		}
		if p.e.ids, p.result.Pending = ids, p.result.Pending+int64(len(ids)); !p.dryRun && len(ids) > 0 {
			p.emit(wire.AppendIDs(p.inGroup(g).start(settle), ids))
		}
		if more {
			return false
		}
	}
	return true
}

// measureRetention returns what a stream's next sweep would remove under r. Through is that of the
// entries which exceed a limit, and is set only if a group needs some of them.
func (tx *Tx) measureRetention(name string, r Retention) (s *stream, result Removal, _ error) {
	var offered uint64 // the ordinal from which DropAcked applies
	run, err := pagedStream(tx, name, func(found *stream) (block.Run, error) {
		s, offered = found, found.after(&tx.pager, found.skippedByAll())
		return tx.overLimits(s, &r, block.End), tx.blocksErr()
	})
	acked := ordinalRange{}
	if err == nil && run.N > 0 {
		acked, result.Unacked, err = tx.countAcked(s, run.First, run.Last+1, r.KeepUnacked)
		if result.Entries = acked.n + result.Unacked; result.Unacked > 0 {
			result.Through = ID(run.LastID)
		}
	}
	if err == nil && r.DropAcked {
		acked, _, err = tx.countAcked(s, max(acked.to, offered), s.entries.Next(), false)
		result.Entries += acked.n
	}
	return s, result, err
}
