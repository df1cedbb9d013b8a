package core

import (
	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
)

// Refs says what removing an entry does about the groups that still need it.
type Refs uint8

const (
	// KeepRefs removes the entry and leaves it in pending lists.
	KeepRefs Refs = iota
	// DeleteRefs removes it from every pending list too.
	DeleteRefs
	// OnlyAcked removes it only if every group has read and acknowledged it.
	OnlyAcked
)

// TrimBy says which threshold a trim goes by.
type TrimBy uint8

const (
	// NoTrim removes nothing.
	NoTrim TrimBy = iota
	// ByMaxLen removes the oldest entries until MaxLen are left.
	ByMaxLen
	// ByMinID removes the entries below MinID.
	ByMinID
)

// minTrimScan is how many entries a trim with OnlyAcked may pass over, however low its Limit.
const minTrimScan = 10_000

// TrimOptions describes a trim.
type TrimOptions struct {
	By     TrimBy
	MaxLen int64
	MinID  ID
	// Limit, if above zero, is the most entries to remove. With OnlyAcked the
	// trim also ends once it has passed over that many, or 10,000 if that is more.
	Limit int64
	Refs  Refs

	keepUnacked bool // stop at the first entry that a group needs
}

// trimPlan is a trim's decision. Only with OnlyAcked can it have several runs.
type trimPlan struct {
	runs   []block.Run
	missed unread
	kept   bool // it may have stopped at an entry that a group needs
}

// Trim removes a stream's oldest entries and returns how many.
func (tx *Tx) Trim(name string, opts TrimOptions) (int64, error) {
	return pagedStream(tx, name, func(s *stream) (int64, error) {
		if err := s.checkUnsealed(); err != nil {
			return 0, err
		}
		return tx.trim(s, &opts)
	})
}

func (tx *Tx) trim(s *stream, opts *TrimOptions) (int64, error) {
	plan := tx.planTrim(s, opts, make([]block.Run, 0, 1))
	if err := tx.blocksErr(); err != nil {
		return 0, err
	}
	return tx.carryOutTrim(s, opts, plan), nil
}

func (tx *Tx) carryOutTrim(s *stream, opts *TrimOptions, plan trimPlan) (removed int64) {
	var through ID
	for _, run := range plan.runs {
		if opts.Refs == OnlyAcked {
			tx.removeRun(s, run)
		} else {
			tx.removeFront(s, run, plan.missed)
		}
		removed, through = removed+run.N, ID(run.LastID)
	}
	if opts.Refs != DeleteRefs {
		return removed
	}
	// Entries that were deleted earlier from the trimmed range leave the pending lists too.
	if below, ok := opts.MinID.Previous(); ok && opts.By == ByMinID && removed < orAll(opts.Limit) && !plan.kept {
		through = below
	}
	for g := range s.groupsThat(func(n *needs) bool { return n.pendingIn(ID{}, through) }) {
		tx.dropMissingThrough(g, through)
	}
	return removed
}

func (tx *Tx) removeRun(s *stream, run block.Run) {
	if s.bySubject != nil && run.N < s.entries.Len() { // an index is emptied quickly
		tx.dropIndexBefore(s, run.N)
	}
	if run.N > 0 {
		tx.in(s).do(trimEntries, run.First, run.Last, run.LastID.Ms, run.LastID.Seq, uint64(run.Bytes))
	}
}

// planTrim appends to runs the entries that a trim removes, oldest first.
func (tx *Tx) planTrim(s *stream, opts *TrimOptions, runs []block.Run) trimPlan {
	plan := trimPlan{runs: runs, kept: opts.keepUnacked}
	p, from, end, budget := &tx.pager, s.entries.First(), s.entries.Next(), orAll(opts.Limit)
	switch opts.By {
	case ByMaxLen:
		budget = min(budget, s.entries.Len()-max(opts.MaxLen, 0))
	case ByMinID:
		end = s.entries.Seek(p, opts.MinID.key())
	default:
		return plan
	}
	if budget <= 0 {
		return plan
	}
	ranges := []ordinalRange{{from: from, to: end}}
	if opts.Refs == OnlyAcked {
		ranges = tx.acked(s, ranges[0], budget, max(orAll(opts.Limit), minTrimScan))
	} else if opts.keepUnacked {
		ranges[0] = tx.ackedFront(s, end, budget)
	}
	for _, st := range ranges {
		if run := s.entries.Prefix(p, st.from, st.to, budget, 0); run.N > 0 {
			plan.runs, budget = append(plan.runs, run), budget-run.N
		}
	}
	if opts.Refs != OnlyAcked && len(plan.runs) > 0 {
		plan.missed = tx.unreadIn(s, plan.runs[0])
	}
	return plan
}

// ackedFront returns the entries at the front of a stream, below an ordinal, that no group
// needs. It may stop once it has found want entries.
func (tx *Tx) ackedFront(s *stream, end uint64, want int64) ordinalRange {
	from := s.entries.First()
	if found := tx.acked(s, ordinalRange{from: from, to: end}, want, 1); len(found) > 0 && found[0].from <= from {
		return found[0]
	}
	return ordinalRange{from: from, to: from}
}

// ordinalRange is the ordinals [from, to), of which n belong to live entries.
type ordinalRange struct {
	from, to uint64
	n        int64
}

// acked returns the parts of a range that all the groups have read and acknowledged. It may
// stop once it has found want entries, or has passed over maxPassed entries that are still
// needed.
func (tx *Tx) acked(s *stream, within ordinalRange, want, maxPassed int64) (found []ordinalRange) {
	within.to = tx.readByAll(s, within.to)
	joined := false // the last range found ends at the current position
	add := func(from, to uint64, n int64) {
		if !joined {
			found, joined = append(found, ordinalRange{from: from}), true
		}
		last := &found[len(found)-1]
		last.to, last.n, want = to, last.n+n, want-n
	}
	for segment := range s.entries.Segments(within.from, within.to) {
		if want <= 0 || maxPassed <= 0 || tx.pager.Enough() {
			break
		}
		if !s.anyUnacked(&segment) {
			add(segment.From, segment.To, segment.Live)
			continue
		} else if s.allAbandoned(&segment) {
			joined, maxPassed = false, maxPassed-segment.Live
			continue
		}
		tx.e.ids = segment.AppendIDs(&tx.pager, tx.e.scratch())
		for i, id := range tx.e.ids {
			if ordinal := segment.From + uint64(i); !segment.Has(ordinal) || want <= 0 || maxPassed <= 0 {
				continue
			} else if s.anyNeeds(&block.Entry{ID: id, Ordinal: ordinal}) {
				joined, maxPassed = false, maxPassed-1
			} else {
				add(ordinal, ordinal+1, 1)
			}
		}
	}
	return found
}

// readByAll returns the first ordinal that a group without a filter has not read, or that a filter
// has not scanned. It returns at most end.
func (tx *Tx) readByAll(s *stream, end uint64) uint64 {
	unread := s.needs().unread
	end = min(end, unread.next, s.after(&tx.pager, unread.cursor))
	for g := range s.groupsThat(func(n *needs) bool { return n.unscanned }) {
		start := g.start(&tx.pager)
		tx.scanForTrim(g, start, end)
		end = min(end, max(start, g.filter.scannedTo))
	}
	return end
}

// anyUnacked reports whether any group may have an entry of the segment that is pending, held,
// abandoned, or matched by its filter and not yet delivered.
func (s *stream) anyUnacked(segment *block.Segment) bool {
	overlaps := func(set *bitset.Set) bool { return set.Count(segment.From, segment.To-1) > 0 }
	for g := range s.groupsThat(func(n *needs) bool {
		return n.pendingIn(ID(segment.Lowest), ID(segment.Highest)) || n.listedIn(segment.From, segment.To-1)
	}) {
		if id, ok := g.pending.Next(segment.Lowest); ok && !segment.Highest.Less(id) {
			return true
		}
		if overlaps(&g.held) || overlaps(&g.abandoned) || g.filter != nil && overlaps(&g.filter.matches) {
			return true
		}
	}
	return false
}

// anyNeeds reports whether any group has yet to read or acknowledge an entry.
func (s *stream) anyNeeds(entry *block.Entry) bool { return s.firstToNeed(entry, nil) != nil }

// firstToNeed returns the oldest group that has yet to read or acknowledge an entry, or nil. It passes over except.
func (s *stream) firstToNeed(entry *block.Entry, except *group) *group {
	id, ordinal := ID(entry.ID), entry.Ordinal
	for g := range s.groupsThat(func(n *needs) bool {
		return n.cursor.Less(id) || (ordinal == 0 || n.unscanned) && n.anyCursor.Less(id) || n.pendingIn(id, id) || n.listedIn(ordinal, ordinal)
	}) {
		if g != except && (g.cursor.Less(id) && g.wants(entry) || g.pending.Get(entry.ID) != nil || g.held.Has(ordinal) || g.abandoned.Has(ordinal)) {
			return g
		}
	}
	return nil
}
