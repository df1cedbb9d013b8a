package shard

import (
	"container/heap"

	"github.com/weirmq/weir/core"
)

// serveWaiters gives turns to the waiters that have been woken. A turn can wake further ones, which are then
// served too.
func (s *Shard) serveWaiters(now int64) {
	ws := &s.waits
	s.giveTurns(now)
	for i := 0; i < len(ws.changed); i++ {
		ws.startRound(ws.changed[i])
		s.serveRound(now)
		s.giveTurns(now)
	}
	clear(ws.changed)
	ws.changed = ws.changed[:0]
}

// startRound moves a stream's woken queues to ws.round.
func (ws *waits) startRound(sw *streamWaits) {
	for element := sw.unfiltered.Front(); sw.appended && element != nil; element = element.Next() {
		ws.wake(element.Value.(*waitQueue))
	}
	for _, q := range sw.woken {
		q.woken, q.cursor, q.probe = false, q.idle.Front(), q.kind == poppers
		ws.round.add(q)
	}
	clear(sw.woken)
	sw.changed, sw.appended, sw.woken = false, false, sw.woken[:0]
}

// serveRound gives turns to the idle waiters of the queues in the round, in order of arrival. A waiter that arrives
// or is unparked meanwhile is left out: it has just read, or has woken its queue again.
func (s *Shard) serveRound(now int64) {
	ws := &s.waits
	for last := ws.tickets; len(ws.round) > 0; {
		q := heap.Pop(&ws.round).(*waitQueue)
		if q.cursor == nil {
			continue
		}
		w := q.cursor.Value.(*Waiter)
		if w.ticket > last || q.probe && !s.mayDeliver(q, now) {
			q.cursor = nil
			continue
		}
		if q.cursor = q.cursor.Next(); !w.loading {
			s.giveTurn(w, now)
		}
		if w.loading && q.kind == groupReaders {
			q.cursor = nil // the others need the same blocks; the queue is woken once those are loaded
		}
		q.probe = q.kind == groupReaders || q.kind == poppers
		ws.round.add(q)
	}
}

func (s *Shard) mayDeliver(q *waitQueue, now int64) bool {
	if q.kind == poppers {
		return s.engine.ValueType(q.stream.name) == core.SortedSetKey
	}
	return s.engine.MayDeliver(q.stream.name, q.group, core.ReadOptions{NoAck: q.noAck, Claim: q.claim, MinIdle: q.minIdle}, now)
}

// giveTurns serves the waiters that were woken one by one.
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
	for _, p := range w.places {
		if q := p.queue; q.kind == groupReaders && !q.knowsFilter {
			q.knowsFilter = true
			filters, _ := tx.Tx.Filter(q.stream.name, q.group) // a missing group has none
			q.setFilters(filters)
		}
	}
	s.givenUp.announce(tx)
	tx.sendAll()
	s.waits.current = nil
}

// queueHeap is a [heap.Interface] that puts first the queue whose next waiter arrived first.
type queueHeap []*waitQueue

func (h *queueHeap) add(q *waitQueue) {
	if q.cursor != nil {
		q.ticket = q.cursor.Value.(*Waiter).ticket
		heap.Push(h, q)
	}
}

func (h queueHeap) Len() int           { return len(h) }
func (h queueHeap) Less(i, j int) bool { return h[i].ticket < h[j].ticket }
func (h queueHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *queueHeap) Push(q any)        { *h = append(*h, q.(*waitQueue)) }

func (h *queueHeap) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return q
}
