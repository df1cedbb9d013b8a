package core

import (
	"math"

	"github.com/weirmq/weir/core/internal/sorted"
)

// expireAtOnce bounds the streams that one Tick looks at, and so its pause.
const expireAtOnce = 1000

// Expire makes a stream go once the time at has passed. A time that is not in
// the future removes it now.
func (tx *Tx) Expire(stream string, at int64) error {
	s := tx.find(stream)
	switch {
	case s == nil:
		return ErrNoStream
	case at <= tx.now:
		tx.removeStream(s)
	default:
		tx.in(s).do(setExpiry, uint64(at))
	}
	return nil
}

// Persist takes away a stream's expiry, and reports whether it had one.
func (tx *Tx) Persist(stream string) bool {
	s := tx.find(stream)
	if s == nil || s.expiresAt == 0 {
		return false
	}
	tx.in(s).do(setExpiry, 0)
	return true
}

// Deadline returns the time at which Tick next has work to do.
func (e *Engine) Deadline() (at int64, ok bool) {
	at = math.MaxInt64
	if key, found := e.expiries.Next(sorted.Key{}); found && key.Ms < math.MaxInt64 {
		at = int64(key.Ms) + 1
	}
	if key, found := e.sweeps.Next(sorted.Key{}); found {
		at = min(at, int64(key.Ms))
	}
	return at, at < math.MaxInt64
}

// Tick does some of the work whose time has come: it removes expired streams
// and old idempotency records. tx must belong to e.
func (e *Engine) Tick(tx *Tx) {
	for range expireAtOnce {
		if key, ok := e.expiries.Next(sorted.Key{}); ok && int64(key.Ms) < tx.now {
			tx.removeStream(*e.expiries.Get(key))
		} else if key, ok := e.sweeps.Next(sorted.Key{}); ok && int64(key.Ms) <= tx.now {
			tx.sweep(*e.sweeps.Get(key))
		} else {
			return
		}
	}
}
