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
	// ringsAtOnce bounds the alarms of one Tick, and piecesAtOnce and bytesAtOnce
	// the entries that one alarm deals with.
	ringsAtOnce  = 20
	piecesAtOnce = 256
	bytesAtOnce  = 1 << 20
)

// timed is a group, or a stream's delayed entries.
type timed interface {
	bell() *alarm
	// workAt returns when it has work to do.
	workAt() int64
	// ring does some of that work, as one step.
	ring(*Tx) error
}

// alarm is a place among the alarms. It is derived, and may be early.
type alarm struct {
	key     sorted.Key // time and serial number; the time is 0 while it is not set
	stirred bool
	ringing bool // others may run while it waits for a block
	gone    bool // its owner has been removed
}

func (a *alarm) bell() *alarm { return a }

type alarms struct {
	byTime  sorted.Map[timed]
	stirred []timed // whose work may have come forward
	serial  uint64
}

func (e *Engine) stir(t timed) {
	if a := t.bell(); !a.stirred {
		a.stirred, e.alarms.stirred = true, append(e.alarms.stirred, t)
	}
}

// silence is for one that has been removed.
func (e *Engine) silence(t timed) {
	t.bell().gone = true
	e.alarms.unset(t.bell())
}

func (as *alarms) unset(a *alarm) {
	as.byTime.Delete(a.key)
	a.key = sorted.Key{}
}

// set brings an alarm forward to its work, though not to before a time.
func (as *alarms) set(t timed, notBefore int64) {
	a := t.bell()
	if a.gone || a.ringing {
		return
	}
	if at := max(t.workAt(), notBefore); at != never && (a.key.Ms == 0 || uint64(at) < a.key.Ms) {
		as.unset(a)
		as.serial++
		a.key = sorted.Key{Ms: uint64(at), Seq: as.serial}
		as.byTime.Put(a.key, t)
	}
}

func (as *alarms) update() {
	for _, t := range as.stirred {
		t.bell().stirred = false
		as.set(t, 1)
	}
	clear(as.stirred)
	as.stirred = as.stirred[:0]
}

// first returns the earliest alarm with its time, or never.
func (as *alarms) first() (timed, int64) {
	as.update()
	for key, t := range as.byTime.From(sorted.Key{}) {
		return *t, int64(key.Ms)
	}
	return nil, never
}

func (tx *Tx) ringAlarms(step func()) error {
	as := &tx.e.alarms
	for range ringsAtOnce {
		t, at := as.first()
		if at > tx.now {
			break
		}
		a := t.bell()
		as.unset(a)
		a.ringing = true
		err := t.ring(tx)
		as.update()
		a.ringing = false
		as.set(t, tx.now) // behind the others whose time has come
		if step(); err != nil {
			return err
		}
	}
	return nil
}

// inPieces does one piece of work after another, while there are more. Only the
// first may wait for blocks, so the others end the step if they would have to.
func (tx *Tx) inPieces(piece func() (more bool, err error)) error {
	more, err := paged(tx, piece)
	for n, start := 1, len(tx.e.batch); more && err == nil && n < piecesAtOnce && len(tx.e.batch)-start < bytesAtOnce; n++ {
		tx.pager.Immediate = false
		if more, err = piece(); errors.Is(err, block.ErrCold) {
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

// queue is a place in a list of entries that must be appended somewhere. It is derived.
type queue struct {
	from     sorted.Key // those before it have been skipped
	inHand   sorted.Key
	resumeAt int64
	rewindAt int64
}

// next returns when there is work, given when the first entry at or after from is due.
func (q *queue) next(first int64) int64 {
	if q.from != (sorted.Key{}) {
		first = min(first, q.rewindAt)
	}
	return max(first, q.resumeAt)
}

// start returns the key from which to look for an entry.
func (q *queue) start(now int64) sorted.Key {
	if now >= q.rewindAt {
		q.from = sorted.Key{}
	}
	return q.from
}

// drain is inPieces for a queue of one stream's. A piece sets inHand, and its error
// is that entry's.
func (tx *Tx) drain(s *stream, q *queue, what string, piece func() (more bool, err error)) {
	err := tx.inPieces(piece)
	if err == nil {
		return
	}
	if tx.e.opts.Stalled != nil {
		tx.e.opts.Stalled(s.name, fmt.Errorf("%s: %w", what, err))
	}
	if after, ok := ID(q.inHand).Next(); ok && !errors.Is(err, ErrFull) {
		q.from, q.rewindAt = after.key(), tx.now+retrySkipped
	} else {
		q.resumeAt = tx.now + retryFull
	}
}
