package shard

import (
	"container/list"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
)

// WaitOptions says what a Waiter waits for.
type WaitOptions struct {
	// Streams need not exist. They may be the names of values, whose every change counts as core.ChangedStream.
	Streams []string
	// Pops says that the Waiter takes members from sorted sets. It is then woken only while one of them has any.
	Pops bool
	// On is the smallest kind of change that wakes a Waiter without a Reader.
	On core.Change
	// Reader names the consumer that is waiting, if it is a group's. The Waiter is then woken only while the group
	// has something left to deliver, or when the group is removed. The consumer does not expire while it waits, and
	// counts as available to take over other consumers' entries.
	Reader *Reader
	// NoAck, Claim and MinIdle are those of the Reader's core.ReadOptions. With Claim, the Waiter must arrange its
	// own turn for the ClaimableAt of its latest read.
	NoAck, Claim bool
	MinIdle      int64

	follows bool // it reads new entries without a group
	alone   bool // the Reader has a queue to itself, so it gets a turn whenever its group's readers are woken
}

// Reader is a consumer in a group.
type Reader struct{ Group, Consumer string }

// Waiter is a request that is put off until a stream changes.
type Waiter struct {
	reader *Reader
	actor  access.Actor
	retry  func(*Tx) bool
	places []place // one for each stream; nil once it has ended
	ticket uint64  // its position in the order of arrival

	loading   bool     // it gets no turn until the blocks that it needs are loaded
	postponed *core.Tx // receives those blocks for its next turn, or is nil
	loads     int      // how many turns in a row have been postponed
}

// place is a Waiter's membership of one queue.
type place struct {
	queue *waitQueue
	all   *list.Element // in streamWaits.waiters
	idle  *list.Element // in queue.idle; nil while the Waiter is parked
}

// active reports whether the Waiter has neither finished nor been cancelled.
func (w *Waiter) active() bool { return w.places != nil }

// waits is guarded by Shard.mu.
type waits struct {
	streams map[string]*streamWaits
	tickets uint64

	changed []*streamWaits // those that have woken queues
	round   queueHeap      // the queues that are being served
	next    []*Waiter      // those that get a turn at the end of this step
	current *Waiter        // the one whose turn is running, or nil
	tx      Tx             // for turns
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
	w := &Waiter{reader: opts.Reader, actor: tx.actor, retry: retry, places: make([]place, 0, len(opts.Streams))}
	for _, stream := range opts.Streams {
		sw := ws.streams[stream]
		if sw == nil {
			sw = &streamWaits{name: stream}
			ws.streams[stream] = sw
		} else if sw.waiters.Back().Value == w {
			continue // the stream is named twice
		}
		w.places = append(w.places, place{queue: sw.join(&opts), all: sw.waiters.PushBack(w)})
		sw.countReader(w.reader, 1)
	}
	ws.unpark(w)
	return w
}

// Cancel ends a Waiter, which may be nil, and reports whether it was still waiting.
func (tx *Tx) Cancel(w *Waiter) bool {
	if w == nil || !w.active() {
		return false
	}
	ws := &tx.s.waits
	w.park()
	for _, p := range w.places {
		q, sw := p.queue, p.queue.stream
		if w.reader != nil {
			sw.countReader(w.reader, -1)
			tx.Tx.Touch(sw.name, w.reader.Group)
		}
		if sw.leave(q); q.claim {
			ws.wake(q) // the Waiter may have had the queue's only timer
		}
		if sw.waiters.Remove(p.all); sw.waiters.Len() == 0 {
			delete(ws.streams, sw.name)
		}
	}
	w.places = nil
	return true
}

// Wake gives a Waiter a turn at the end of this step, even if nothing has changed.
func (tx *Tx) Wake(w *Waiter) { tx.s.waits.next = append(tx.s.waits.next, w) }

// parked reports whether the Waiter is left out when its queues are served. That is for one that could take no entry.
// It still gets a turn from Wake, and when its stream or group is replaced.
func (w *Waiter) parked() bool { return len(w.places) > 0 && w.places[0].idle == nil }

func (w *Waiter) park() {
	for i := range w.places {
		if p := &w.places[i]; p.idle != nil {
			p.queue.removeIdle(p.idle)
			p.idle = nil
		}
	}
}

// unpark puts a parked Waiter behind all others.
func (ws *waits) unpark(w *Waiter) {
	if !w.parked() {
		return
	}
	ws.tickets++
	w.ticket = ws.tickets
	for i := range w.places {
		w.places[i].idle = w.places[i].queue.addIdle(w)
	}
}

// blocked tells the engine whether a consumer is waiting.
func (ws *waits) blocked(stream, group, consumer string) bool {
	sw := ws.streams[stream]
	return sw != nil && sw.readers[Reader{group, consumer}] > 0
}
