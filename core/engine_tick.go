package core

import (
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/sorted"
)

const (
	// maxStreamsPerTick limits how many streams one Tick handles, and so how long it holds the
	// lock.
	maxStreamsPerTick = 1000
	// maxValuesPerTick is the same for values that have expired.
	maxValuesPerTick = 1000
	// sweepEvery is the interval between sweeps of a stream that always has work. sweepRetry
	// is the wait after a sweep fails.
	sweepEvery = 1000
	sweepRetry = 60_000
	// ackedSweepDelay lets several changes share one search for acknowledged entries.
	ackedSweepDelay = 50
)

// Deadline returns the time at which Tick next has work to do.
func (e *Engine) Deadline() (at int64, ok bool) {
	at = never
	if key, found := e.expiries.Next(sorted.Key{}); found && key.Ms < math.MaxInt64 {
		at = int64(key.Ms) + 1
	}
	if v := e.values.nextToExpire(); v != nil && v.expiresAt < at {
		at = v.expiresAt + 1
	}
	if key, found := e.sweeps.Next(sorted.Key{}); found {
		at = min(at, int64(key.Ms))
	}
	if e.sheddingDue() {
		at = min(at, 1)
	}
	_, timerAt := e.timers.first()
	return min(at, timerAt), min(at, timerAt) < never
}

// Tick does some of the work that is due. It removes expired streams and values, old idempotency
// records and entries that exceed retention, appends delayed entries, and carries out groups'
// policies. It calls step after each unit of work, so that the caller can commit each
// separately. tx must belong to e. An error means that a block could not be read; that stream
// is tried again later.
func (e *Engine) Tick(tx *Tx, step func()) error {
	if tx.removeExpiredValues() {
		step()
	}
	if e.sheddingDue() {
		tx.shedIndexes(nil)
		e.indexes.shed = true
		step()
	}
	for range maxStreamsPerTick {
		if key, ok := e.expiries.Next(sorted.Key{}); ok && int64(key.Ms) < tx.now {
			tx.removeStream(*e.expiries.Get(key))
		} else if key, ok := e.sweeps.Next(sorted.Key{}); !ok || int64(key.Ms) > tx.now {
			break
		} else if err := tx.sweep(*e.sweeps.Get(key)); err != nil {
			return err
		}
		step()
	}
	return tx.fireTimers(step)
}

// planSweep schedules a sweep of the stream no later than at. It does nothing if at is 0.
func (e *Engine) planSweep(s *stream, at int64) {
	if at != 0 && (s.sweepAt == 0 || at < s.sweepAt) {
		e.cancelSweep(s)
		s.sweepAt = at
		e.sweeps.Put(s.timeKey(at), s)
	}
}

func (e *Engine) cancelSweep(s *stream) {
	e.sweeps.Delete(s.timeKey(s.sweepAt))
	s.sweepAt = 0
}

// sweep applies a stream's retention, drops its old idempotency records, and schedules the
// next sweep.
func (tx *Tx) sweep(s *stream) error {
	if tx.e.cancelSweep(s); s.importing {
		tx.sweepImporting(s)
		return nil
	}
	exists := func() bool { return tx.e.byNumber[s.number] == s } // it may be removed while a block loads
	next, err := paged(tx, func() (int64, error) {
		if !exists() || s.retention == nil || s.importing {
			return 0, nil
		}
		return tx.applyRetention(s)
	})
	if err != nil {
		next, err = tx.now+sweepRetry, fmt.Errorf("applying the retention of stream %.200q: %w", s.name, err)
	}
	if exists() {
		tx.e.planSweep(s, next)
		tx.e.planSweep(s, tx.forgetOldRecords(s))
	}
	return err
}
