package core

import (
	"errors"
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
)

const (
	// never is the time of a timer that has no work.
	never int64 = math.MaxInt64
	// maxTimersPerTick limits how many timers one Tick fires. maxItemsPerFiring and
	// maxBytesPerFiring limit the entries that one firing handles.
	maxTimersPerTick  = 20
	maxItemsPerFiring = 256
	maxBytesPerFiring = 1 << 20
)

// timerOwner is something that has work to do at a set time: a group, a stream's delayed
// entries, or its index by subject.
type timerOwner interface {
	timerState() *timer
	// workAt returns the time of the earliest work, or never.
	workAt() int64
	// fire does some of the work that is due, as one atomic step.
	fire(*Tx) error
}

// timer is an owner's place in the Engine's timers. It is derived. It may fire before there is
// work to do.
type timer struct {
	key       sorted.Key // time and serial number; the time is 0 while it is not set
	stale     bool
	firing    bool // other operations may run while fire waits for a block
	cancelled bool // its owner has been removed
}

func (t *timer) timerState() *timer { return t }

// timers holds the timers that are set, in the order of their times.
type timers struct {
	byTime sorted.Map[timerOwner]
	stale  []timerOwner // owners whose work may now be due sooner
	serial uint64
}

// reschedule notes that owner may have work sooner than its timer says. The next update sets the
// timer.
func (e *Engine) reschedule(owner timerOwner) {
	if t := owner.timerState(); !t.stale {
		t.stale, e.timers.stale = true, append(e.timers.stale, owner)
	}
}

// cancelTimer stops the timer of an owner that has been removed. It cannot be set again.
func (e *Engine) cancelTimer(owner timerOwner) {
	owner.timerState().cancelled = true
	e.timers.unset(owner.timerState())
}

func (ts *timers) unset(t *timer) {
	ts.byTime.Delete(t.key)
	t.key = sorted.Key{}
}

// set moves owner's timer to the time of its next work, but not before notBefore. It never moves a
// timer later.
func (ts *timers) set(owner timerOwner, notBefore int64) {
	t := owner.timerState()
	if t.cancelled || t.firing {
		return
	}
	if at := max(owner.workAt(), notBefore); at != never && (t.key.Ms == 0 || uint64(at) < t.key.Ms) {
		ts.unset(t)
		ts.serial++
		t.key = sorted.Key{Ms: uint64(at), Seq: ts.serial}
		ts.byTime.Put(t.key, owner)
	}
}

// update sets the timers that reschedule has marked as stale.
func (ts *timers) update() {
	for _, owner := range ts.stale {
		owner.timerState().stale = false
		ts.set(owner, 1)
	}
	clear(ts.stale)
	ts.stale = ts.stale[:0]
}

// first returns the owner of the earliest timer and its time. The time is never if no timer is
// set.
func (ts *timers) first() (timerOwner, int64) {
	ts.update()
	for key, owner := range ts.byTime.From(sorted.Key{}) {
		return *owner, int64(key.Ms)
	}
	return nil, never
}

// fireTimers fires the timers that are due, and calls step after each.
func (tx *Tx) fireTimers(step func()) error {
	ts := &tx.e.timers
	for range maxTimersPerTick {
		owner, at := ts.first()
		if at > tx.now {
			break
		}
		t := owner.timerState()
		ts.unset(t)
		t.firing = true
		err := owner.fire(tx)
		ts.update()
		t.firing = false
		ts.set(owner, tx.now) // so that other timers that are due go first
		if step(); err != nil {
			return err
		}
	}
	return nil
}

// repeatBounded calls item until it reports no more work or the limits of one firing are
// reached. Only the first call may release the lock to load blocks. If a later call needs a
// cold block, the rest is left for the next firing.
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
	// retryFull is how long an appendQueue pauses when the target stream is full. retrySkipped
	// is how long it waits before it retries entries that failed for another reason.
	retryFull    = 1000
	retrySkipped = 10_000
)

// appendQueue tracks progress through entries that wait to be appended to a stream: delayed
// entries or dead letters. It is derived.
type appendQueue struct {
	from     sorted.Key // entries before this key failed, and are skipped until rewindAt
	current  sorted.Key
	resumeAt int64
	rewindAt int64
}

// next returns when the queue next has work. first is when the first entry at or after q.from
// is due.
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

// drain works through a queue of stream s with repeatBounded. item must set q.current to the
// entry that it handles. If item fails with ErrFull, the whole queue pauses. After
// ErrSubjectFull or any other error, only that entry is skipped for a while.
func (tx *Tx) drain(s *stream, q *appendQueue, what string, item func() (more bool, err error)) {
	err := tx.repeatBounded(item)
	if err == nil {
		return
	}
	if tx.e.opts.Stalled != nil {
		tx.e.opts.Stalled(s.name, fmt.Errorf("%s: %w", what, err))
	}
	if after, ok := ID(q.current).Next(); ok && (!errors.Is(err, ErrFull) || errors.Is(err, ErrSubjectFull)) {
		q.from, q.rewindAt = after.key(), tx.now+retrySkipped
	} else {
		q.resumeAt = tx.now + retryFull
	}
}
