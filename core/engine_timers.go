package core

import (
	"errors"
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
)

const (
	// never is the time of work that is not to be done.
	never int64 = math.MaxInt64
	// maxTimersPerTick bounds the alarms of one Tick, and piecesAtOnce and bytesAtOnce
	// the entries that one alarm deals with.
	maxTimersPerTick  = 20
	maxItemsPerFiring = 256
	maxBytesPerFiring = 1 << 20
)

// timerOwner is a group, or a stream's delayed entries.
type timerOwner interface {
	timerState() *timer
	// workAt returns when it has work to do.
	workAt() int64
	// fire does some of that work, as one step.
	fire(*Tx) error
}

// timer is a place among the alarms. It is derived, and may be early.
type timer struct {
	key       sorted.Key // time and serial number; the time is 0 while it is not set
	stale     bool
	firing    bool // others may run while it waits for a block
	cancelled bool // its owner has been removed
}

func (a *timer) timerState() *timer { return a }

type timers struct {
	byTime sorted.Map[timerOwner]
	stale  []timerOwner // whose work may have come forward
	serial uint64
}

func (e *Engine) reschedule(t timerOwner) {
	if a := t.timerState(); !a.stale {
		a.stale, e.timers.stale = true, append(e.timers.stale, t)
	}
}

// cancelTimer is for one that has been removed.
func (e *Engine) cancelTimer(t timerOwner) {
	t.timerState().cancelled = true
	e.timers.unset(t.timerState())
}

func (ts *timers) unset(a *timer) {
	ts.byTime.Delete(a.key)
	a.key = sorted.Key{}
}

// set brings an alarm forward to its work, though not to before a time.
func (ts *timers) set(t timerOwner, notBefore int64) {
	a := t.timerState()
	if a.cancelled || a.firing {
		return
	}
	if at := max(t.workAt(), notBefore); at != never && (a.key.Ms == 0 || uint64(at) < a.key.Ms) {
		ts.unset(a)
		ts.serial++
		a.key = sorted.Key{Ms: uint64(at), Seq: ts.serial}
		ts.byTime.Put(a.key, t)
	}
}

func (ts *timers) update() {
	for _, t := range ts.stale {
		t.timerState().stale = false
		ts.set(t, 1)
	}
	clear(ts.stale)
	ts.stale = ts.stale[:0]
}

// first returns the earliest alarm with its time, or never.
func (ts *timers) first() (timerOwner, int64) {
	ts.update()
	for key, t := range ts.byTime.From(sorted.Key{}) {
		return *t, int64(key.Ms)
	}
	return nil, never
}

func (tx *Tx) fireTimers(step func()) error {
	ts := &tx.e.timers
	for range maxTimersPerTick {
		t, at := ts.first()
		if at > tx.now {
			break
		}
		a := t.timerState()
		ts.unset(a)
		a.firing = true
		err := t.fire(tx)
		ts.update()
		a.firing = false
		ts.set(t, tx.now) // behind the others whose time has come
		if step(); err != nil {
			return err
		}
	}
	return nil
}

// repeatBounded does one piece of work after another, while there are more. Only the
// first may wait for blocks, so the others end the step if they would have to.
func (tx *Tx) repeatBounded(item func() (more bool, err error)) error {
	more, err := paged(tx, item)
	for n, start := 1, len(tx.e.batch); more && err == nil && n < maxItemsPerFiring && len(tx.e.batch)-start < maxBytesPerFiring; n++ {
		tx.pager.Immediate = false
		if more, err = item(); errors.Is(err, block.ErrCold) {
			more, err = false, nil
		}
	}
	tx.pager.EndOperation()
	return err
}

const (
	// retryFull is the pause after a stream had no room, and retrySkipped the time
	// after which entries that were refused for reasons of their own are tried again.
	retryFull    = 1000
	retrySkipped = 10_000
)

// appendQueue is a place in a list of entries that must be appended somewhere. It is derived.
type appendQueue struct {
	from     sorted.Key // those before it have been skipped
	current  sorted.Key
	resumeAt int64
	rewindAt int64
}

// next returns when there is work, given when the first entry at or after from is due.
func (q *appendQueue) next(first int64) int64 {
	if q.from != (sorted.Key{}) {
		first = min(first, q.rewindAt)
	}
	return max(first, q.resumeAt)
}

// start returns the key from which to look for an entry.
func (q *appendQueue) start(now int64) sorted.Key {
	if now >= q.rewindAt {
		q.from = sorted.Key{}
	}
	return q.from
}

// drain is inPieces for a queue of one stream's. A piece sets inHand, and its error
// is that entry's.
func (tx *Tx) drain(s *stream, q *appendQueue, what string, item func() (more bool, err error)) {
	err := tx.repeatBounded(item)
	if err == nil {
		return
	}
	if tx.e.opts.Stalled != nil {
		tx.e.opts.Stalled(s.name, fmt.Errorf("%s: %w", what, err))
	}
	if after, ok := ID(q.current).Next(); ok && !errors.Is(err, ErrFull) {
		q.from, q.rewindAt = after.key(), tx.now+retrySkipped
	} else {
		q.resumeAt = tx.now + retryFull
	}
}
