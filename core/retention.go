package core

import (
	"cmp"
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/block"
)

// Retention says which entries a stream removes automatically. The zero value keeps
// everything, and a limit of zero means no limit. Retention does not restrict Tx.Trim or
// Tx.Delete.
type Retention struct {
	// MaxAge counts from an entry's Arrival.
	MaxAge int64
	// MaxBytes counts entries as StreamInfo.Bytes does.
	MaxBytes, MaxEntries int64
	// RefuseWhenFull refuses an append at MaxBytes or MaxEntries, rather than
	// drop the oldest entries.
	RefuseWhenFull bool
	// KeepUnacked never drops an entry that a group has not read or not acknowledged. An
	// append that would need to drop one is refused, and an append's own trim stops at such an
	// entry.
	KeepUnacked bool
	// DropAcked drops an entry once a group has acknowledged it and no other needs it.
	// Skipping an entry or giving it up without a dead-letter stream is no acknowledgement.
	DropAcked bool
	// MaxPerSubject is the most entries on one subject. An append drops the subject's oldest, or
	// is refused with ErrSubjectFull if RefusePerSubject is set. Either way, a new or lower
	// limit drops the entries that exceed it.
	MaxPerSubject    int64
	RefusePerSubject bool
}

// keepAll stands in for a stream that has no Retention. It is never changed.
var keepAll Retention

// retentionOf returns the Retention of a stream, or nil. s is nil for one that does not exist yet.
func (tx *Tx) retentionOf(name string, s *stream) *Retention {
	if s == nil {
		return tx.e.retention[name]
	}
	return s.retention
}

func (s *stream) effectiveRetention() Retention { return *cmp.Or(s.retention, &keepAll) }

func (s *stream) dropsAcked() bool { return s.retention != nil && s.retention.DropAcked }

// Retain sets the Retention for a stream name, for as long as the Engine runs. A Retention
// that is not zero replaces the one from SetRetention. Existing entries that exceed it are
// removed at the next Tick.
func (tx *Tx) Retain(stream string, r Retention) {
	if delete(tx.e.retention, stream); r != (Retention{}) {
		tx.e.retention[stream] = &r
	}
	if s := tx.find(stream); s != nil {
		tx.adoptConfiguredRetention(s, false)
	}
}

// refreshRetention works out which retention applies to s, and schedules a sweep if there is
// one.
func (e *Engine) refreshRetention(s *stream) {
	if s.retention = cmp.Or(s.stored, e.retention[s.name]); s.sealed || s.retention != nil && *s.retention == (Retention{}) {
		s.retention = nil
	} else if s.retention != nil {
		s.mayHaveAcked = true
		e.planSweep(s, 1)
	}
	if s.bySubject != nil {
		e.retentionChanged(s.bySubject)
	}
}

// excess is how far a stream is over its limits.
type excess struct{ entries, bytes int64 }

func (x excess) any() bool { return x.entries > 0 || x.bytes > 0 }

// excess says how far a stream with that many entries and bytes would be over.
func (r *Retention) excess(entries, bytes int64) excess {
	return excess{entries - orAll(r.MaxEntries), bytes - orAll(r.MaxBytes)}
}

// limit describes the exceeded limit, using its key in broker.yaml.
func (r *Retention) limit(x excess) string {
	if x.entries > 0 {
		return fmt.Sprint("max_entries of ", r.MaxEntries)
	}
	return fmt.Sprint("max_bytes of ", r.MaxBytes)
}

// drop is a run of a stream's oldest entries that is to be removed, and how many of them a
// group still needs.
type drop struct {
	block.Run
	unacked int64
	missed  unread
}

func (tx *Tx) planDrop(s *stream, run block.Run) drop {
	d := drop{Run: run, unacked: tx.unacked(s, run)}
	if d.unacked > 0 {
		d.missed = tx.unreadIn(s, run)
	}
	return d
}

func (tx *Tx) unacked(s *stream, run block.Run) int64 {
	n := run.N
	if n == 0 || len(s.groups) == 0 {
		return 0
	}
	for _, st := range tx.acked(s, ordinalRange{from: run.First, to: run.Last + 1}, n, math.MaxInt64) {
		n -= st.n
	}
	return n
}

func (tx *Tx) carryOutDrop(s *stream, d drop) {
	if tx.removeFront(s, d.Run, d.missed); d.unacked > 0 && tx.e.opts.Dropped != nil {
		tx.e.opts.Dropped(s.name, d.unacked)
	}
}

// planRoom finds the oldest entries that must be removed to get back within the limits. It
// returns ErrFull if the retention forbids removing them.
func (tx *Tx) planRoom(s *stream, x excess) (drop, error) {
	r := s.retention
	d := tx.planDrop(s, s.entries.Prefix(&tx.pager, s.entries.First(), s.entries.Next(), x.entries, x.bytes))
	// If removing every old entry is not enough, new entries would have to go, and no group
	// has read those.
	overrun := (d.N < x.entries || d.Bytes < x.bytes) && len(s.groups) > 0
	if !r.RefuseWhenFull && (!r.KeepUnacked || d.unacked == 0 && !overrun) {
		return d, nil
	}
	text := fmt.Sprintf("stream %.200q is at its %s", s.name, r.limit(x))
	var needing *group
	if overrun {
		needing = s.groups[0]
	} else if d.unacked > 0 {
		needing = tx.groupNeeding(s, d.Run)
	}
	if needing != nil {
		text += fmt.Sprintf(", and group %.200q has not acknowledged its oldest entries", needing.name)
	}
	if err := tx.blocksErr(); err != nil {
		return drop{}, err
	}
	return drop{}, refusal{ErrFull, text}
}

// groupNeeding returns a group that needs the first needed entry of a run at the front of a stream.
func (tx *Tx) groupNeeding(s *stream, run block.Run) *group {
	needed := s.entries.Prefix(&tx.pager, tx.ackedFront(s, run.Last+1, run.N).to, run.Last+1, 1, 0)
	return s.firstToNeed(&block.Entry{ID: needed.LastID, Ordinal: needed.Last}, nil)
}

// planExpired finds the oldest entries below an ordinal that exceed a limit and may be removed.
// over reports that KeepUnacked protects some entries that exceed a limit.
func (tx *Tx) planExpired(s *stream, end uint64) (_ drop, over bool) {
	run := tx.overLimits(s, s.retention, end)
	if !s.retention.KeepUnacked || run.N == 0 {
		return tx.planDrop(s, run), false
	}
	free := tx.ackedFront(s, run.Last+1, run.N)
	return drop{Run: s.entries.Prefix(&tx.pager, run.First, free.to, math.MaxInt64, 0)}, free.n < run.N
}

// overLimits returns the oldest entries below an ordinal that exceed a limit of r. It leaves out
// the limits that the stream's index carries out.
func (tx *Tx) overLimits(s *stream, r *Retention, end uint64) (run block.Run) {
	p, from := &tx.pager, s.entries.First()
	if x := r.excess(s.entries.Len(), s.entries.Bytes()); x.any() && !r.RefuseWhenFull {
		run = s.entries.Prefix(p, from, end, x.entries, x.bytes)
	}
	if !s.agesByIndex() {
		if old := s.entries.Prefix(p, from, min(end, tx.agedEnd(s, r.MaxAge)), math.MaxInt64, 0); old.N > run.N {
			run = old
		}
	}
	return run
}

// applyRetention applies a stream's retention, and returns when to do so again, or 0.
func (tx *Tx) applyRetention(s *stream) (next int64, _ error) {
	r, end := s.retention, uint64(block.End)
	if r.MaxPerSubject > 0 {
		tx.startIndex(s)
	}
	if x := s.bySubject; x != nil {
		end = s.entries.First() + 16*uint64(partItems) // the index takes time for each entry that goes
		x.aging = r.MaxAge > 0 && s.agesByIndex()
		tx.e.reschedule(x)
	}
	if r.MaxAge > 0 {
		undated := tx.undated(s)
		if err := tx.blocksErr(); err != nil {
			return 0, err
		} else if undated != 0 {
			tx.in(s).do(arrive, undated, uint64(tx.now))
			tx.pager.Immediate = false // each part is complete in itself, so starting over is safe
		}
	}
	d, over := tx.planExpired(s, end)
	if err := tx.blocksErr(); err != nil {
		return 0, err
	}
	tx.carryOutDrop(s, d)
	if tx.pager.Immediate = false; d.N > 0 && s.entries.First() >= end {
		return tx.now + 1, nil
	}
	if !r.DropAcked {
		s.mayHaveAcked, s.sweptTo = false, 0
	} else if s.mayHaveAcked || s.sweptTo != 0 {
		if err := tx.dropSomeAcked(s); err != nil {
			return 0, err
		} else if tx.pager.Immediate = false; s.sweptTo != 0 {
			return tx.now + 1, nil
		} else if s.mayHaveAcked {
			return tx.now + ackedSweepDelay, nil
		}
	}
	if over {
		return tx.now + sweepEvery, nil
	}
	if r.MaxAge == 0 || s.entries.Len() == 0 {
		return 0, nil
	}
	oldest, _ := s.entries.At(&tx.pager, s.entries.First(), block.WithoutFields)
	arrived, recorded := s.arrivals.of(oldest.Ordinal)
	if !recorded {
		arrived = min(later(oldest.ID.Ms, 0), tx.now+maxIDAhead)
	}
	return max(later(uint64(arrived), r.MaxAge), tx.now+min(sweepEvery, r.MaxAge/10+1)), tx.blocksErr()
}

// dropSomeAcked does the next part of a pass over the stream that removes what no group needs.
func (tx *Tx) dropSomeAcked(s *stream) error {
	p := &tx.pager
	from, end := max(s.sweptTo, s.after(p, s.skippedByAll())), tx.readByAll(s, s.entries.Next())
	part := s.entries.Prefix(p, from, end, 2*partItems, 0)
	var runs []block.Run
	for _, free := range tx.acked(s, ordinalRange{from: from, to: part.Last + 1}, part.N, math.MaxInt64) {
		runs = append(runs, s.entries.Prefix(p, free.from, free.to, free.n, 0))
	}
	if err := tx.blocksErr(); err != nil {
		return err
	}
	for _, run := range runs {
		tx.removeRun(s, run)
	}
	s.mayHaveAcked = s.mayHaveAcked && s.sweptTo != 0 // a change during a pass calls for another
	if s.sweptTo = 0; part.N == 2*partItems {
		s.sweptTo = part.Last + 1
	}
	return nil
}

// later returns ms plus duration, capped so that it cannot overflow.
func later(ms uint64, duration int64) int64 {
	return int64(min(ms, math.MaxInt64/4)) + min(duration, math.MaxInt64/4)
}

// planAckedSweep schedules a sweep for entries that no group needs any more. Call it after a
// change, other than Ack, that can leave such entries.
func (tx *Tx) planAckedSweep(s *stream) { tx.planAckedSweepAt(s, tx.now+ackedSweepDelay) }

func (tx *Tx) planAckedSweepAt(s *stream, sweepAt int64) {
	if s.dropsAcked() {
		s.mayHaveAcked = true
		tx.e.planSweep(s, sweepAt)
	}
}
