package shard

import (
	"container/list"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
)

// WaitOptions says what a Waiter waits for.
type WaitOptions struct {
	// Streams need not exist.
	Streams []string
	// On is the smallest kind of change that wakes the Waiter.
	On core.Change
	// Reader names the consumer that is waiting, if it is a group's. That consumer does not expire while it
	// waits, and counts as available to take over other consumers' entries.
	Reader *Reader
}

// Reader is a consumer in a group.
type Reader struct{ Group, Consumer string }

// Waiter is a request that is put off until a stream changes.
type Waiter struct {
	on     core.Change
	reader *Reader
	actor  access.Actor
	retry  func(*Tx) bool
	places map[*waitQueue]*list.Element // nil once it has ended

	paused    bool     // changes do not wake it
	loading   bool     // it gets no turn until the blocks that it needs are loaded
	postponed *core.Tx // receives those blocks for its next turn, or is nil
	loads     int      // how many turns in a row have been postponed
}

// active reports whether the Waiter has neither finished nor been cancelled.
func (w *Waiter) active() bool { return w.places != nil }

// waitQueue has the waiters on one stream name, in order of arrival.
type waitQueue struct {
	stream  string
	waiters list.List
	readers map[Reader]int
	change  core.Change // the largest since the waiters were last served
}

// waits is guarded by Shard.mu.
type waits struct {
	queues  map[string]*waitQueue
	woken   []*waitQueue
	next    []*Waiter // those that get a turn at the end of this step
	current *Waiter   // the one whose turn is running, or nil
	tx      Tx        // for turns
	// postponable is set during a read that postpones the current turn if it needs the disk.
	postponable bool
}

// Wait returns at once. From then on retry is called after each step that changes one of the streams, until it returns
// true or the Waiter is cancelled. Each such call is a turn. Waiters get their turns in order of arrival, before any
// later request.
//
// A turn runs on the goroutine that made the change. It is a step of its own, acts for the same user as tx, and
// must not call Step. No other caller runs in the middle of it. If Read, Range, ReadEach or ReadView would have to
// wait for the disk before the turn's first change, they find nothing, and retry is called again once the entries
// are loaded.
func (tx *Tx) Wait(opts WaitOptions, retry func(*Tx) (done bool)) *Waiter {
	ws := &tx.s.waits
	w := &Waiter{on: opts.On, reader: opts.Reader, actor: tx.actor, retry: retry, places: make(map[*waitQueue]*list.Element, len(opts.Streams))}
	for _, stream := range opts.Streams {
		q := ws.queues[stream]
		if q == nil {
			q = &waitQueue{stream: stream}
			ws.queues[stream] = q
		}
		if w.places[q] == nil {
			w.places[q] = q.waiters.PushBack(w)
			q.countReader(w.reader, 1)
		}
	}
	return w
}

// Cancel ends a Waiter, which may be nil, and reports whether it was still waiting.
func (tx *Tx) Cancel(w *Waiter) bool {
	if w == nil || !w.active() {
		return false
	}
	for q, place := range w.places {
		if w.reader != nil {
			q.countReader(w.reader, -1)
			tx.Tx.Touch(q.stream, w.reader.Group)
		}
		q.waiters.Remove(place)
		if q.waiters.Len() == 0 {
			delete(tx.s.waits.queues, q.stream)
		}
	}
	w.places = nil
	return true
}

// Wake gives a Waiter a turn at the end of this step, even if nothing has changed.
func (tx *Tx) Wake(w *Waiter) { tx.s.waits.next = append(tx.s.waits.next, w) }

func (q *waitQueue) countReader(r *Reader, delta int) {
	if r == nil {
		return
	} else if q.readers == nil {
		q.readers = map[Reader]int{}
	}
	q.readers[*r] += delta
	if q.readers[*r] == 0 {
		delete(q.readers, *r)
	}
}

// blocked tells the engine whether a consumer is waiting.
func (ws *waits) blocked(stream, group, consumer string) bool {
	q := ws.queues[stream]
	return q != nil && q.readers[Reader{group, consumer}] > 0
}

// changed is how the engine reports a change to a stream.
func (ws *waits) changed(stream string, how core.Change) {
	if q := ws.queues[stream]; q != nil {
		if q.change == 0 {
			ws.woken = append(ws.woken, q)
		}
		q.change = max(q.change, how)
	}
}

// serveWaiters gives a turn to the waiters on every changed stream. A turn can change further streams, whose
// waiters are then served too.
func (s *Shard) serveWaiters(now int64) {
	ws := &s.waits
	s.giveTurns(now)
	for i := 0; i < len(ws.woken); i++ {
		q := ws.woken[i]
		for place := q.waiters.Front(); place != nil; place = place.Next() {
			if w := place.Value.(*Waiter); w.on <= q.change && !w.paused {
				ws.next = append(ws.next, w)
			}
		}
		q.change = 0
		s.giveTurns(now)
	}
	clear(ws.woken)
	ws.woken = ws.woken[:0]
}

func (s *Shard) giveTurns(now int64) {
	ws := &s.waits
	for i := 0; i < len(ws.next); i++ {
		if w := ws.next[i]; w.active() && !w.loading {
			s.giveTurn(w, now)
		}
	}
	clear(ws.next)
	ws.next = ws.next[:0]
}

func (s *Shard) giveTurn(w *Waiter, now int64) {
	tx := &s.waits.tx
	tx.s, tx.actor, tx.denied, tx.earlier = s, w.actor, nil, 0
	s.waits.current = w
	tx.beginTurn(w, now)
	if w.retry(tx) {
		tx.Cancel(w)
	}
	s.offers.send(tx)
	s.waits.current = nil
}
