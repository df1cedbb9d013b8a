package core

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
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

// TrimOptions describes a trim.
type TrimOptions struct {
	By     TrimBy
	MaxLen int64
	MinID  ID
	// Limit, if above zero, is the most entries to remove.
	Limit int64
	Refs  Refs
}

// Trim removes a stream's oldest entries and returns how many.
func (tx *Tx) Trim(stream string, opts TrimOptions) (int64, error) {
	return paged(tx, func() (int64, error) {
		s := tx.find(stream)
		if s == nil {
			return 0, ErrNoStream
		}
		return tx.trim(s, &opts)
	})
}

// trimRun is n live entries, with the ordinals first to last.
type trimRun struct {
	first, last uint64
	lastID      ID
	n           int64
}

func (tx *Tx) trim(s *stream, opts *TrimOptions) (removed int64, _ error) {
	runs := make([]trimRun, 0, 1)
	s.planTrim(&tx.pager, opts, func(run trimRun) { runs = append(runs, run) })
	if err := tx.pager.Err(); err != nil {
		return 0, err
	}
	var through ID
	for _, run := range runs {
		tx.in(s).do(trimEntries, run.first, run.last, run.lastID.Ms, run.lastID.Seq)
		removed, through = removed+run.n, run.lastID
	}
	if opts.Refs != DeleteRefs {
		return removed, nil
	}
	// What was deleted earlier from the trimmed range goes from the lists too.
	if below, ok := opts.MinID.Previous(); ok && opts.By == ByMinID && removed < orAll(opts.Limit) {
		through = below
	}
	for _, g := range s.groups {
		if first, ok := g.pending.Next(sorted.Key{}); ok && !through.Less(ID(first)) {
			tx.inGroup(g).do(settleThrough, through.Ms, through.Seq)
		}
	}
	return removed, nil
}

// planTrim finds the runs of entries that a trim removes, oldest first.
func (s *stream) planTrim(p *block.Pager, opts *TrimOptions, found func(trimRun)) {
	from, end, budget := s.entries.First(), s.entries.Next(), orAll(opts.Limit)
	switch opts.By {
	case ByMaxLen:
		budget = min(budget, s.entries.Len()-max(opts.MaxLen, 0))
	case ByMinID:
		end = s.entries.Seek(p, opts.MinID.key())
	default:
		return
	}
	if opts.Refs == OnlyAcked && budget > 0 {
		for _, g := range s.groups {
			end = min(end, g.start(p))
		}
	}
	for budget > 0 && from < end && p.Err() == nil {
		stop, resume := end, end
		if opts.Refs == OnlyAcked {
			stop, resume = s.nextUnacked(p, from, end)
		}
		if n, last := s.entries.Take(from, stop, budget); n > 0 {
			entry, _ := s.entries.At(p, last)
			found(trimRun{from, last, ID(entry.ID), n})
			budget -= n
		}
		from = resume
	}
}

// nextUnacked returns the ordinals [stop, resume) of the first entry in
// [from, end) that a group has pending or held. They are equal where a pending
// entry is no longer in the stream, and both are end if there is none.
func (s *stream) nextUnacked(p *block.Pager, from, end uint64) (stop, resume uint64) {
	n, from := s.entries.Take(from, end, 1)
	if n == 0 {
		return end, end
	}
	first, _ := s.entries.At(p, from)
	stop, resume = end, end
	for _, g := range s.groups {
		if held, ok := g.held.Next(sorted.Key{Seq: from}); ok && held.Seq < stop {
			stop, resume = held.Seq, held.Seq+1
		}
		if id, ok := g.pending.Next(first.ID); ok {
			at, after := s.entries.Seek(p, id), s.after(p, ID(id))
			if at < stop || at == stop && after > resume {
				stop, resume = at, after
			}
		}
	}
	return stop, resume
}
