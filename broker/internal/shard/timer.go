package shard

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
)

// longestSleep is the most milliseconds between two looks at the wall clock, which may be set at any time.
const longestSleep = 60_000

// Timer is a function that the shard runs at a time. It is not stored, and ends with its shard.
type Timer struct {
	at     int64
	serial uint64 // orders the timers that have the same time
	index  int    // in the heap, or -1 once it has run or been cancelled
	actor  access.Actor
	run    func(*Tx)
}

// Due reports whether the Timer's time has come and it has not run yet. It reports false for a nil Timer.
func (t *Timer) Due(tx *Tx) bool { return t != nil && t.index >= 0 && t.at <= tx.Now() }

// timers wakes the shard for the engine's deadlines and for Timers. It is guarded by Shard.mu.
type timers struct {
	running bool // set by Activate
	firing  bool // a Timer is running, and may have released the lock to load entries
	queue   timerHeap
	serial  uint64
	clock   *time.Timer
	wakeAt  int64 // the time that clock is set to, or 0
}

// Schedule calls run once the time at, in Unix milliseconds, has come. Timers run in the order of their times,
// each as a step of its own that acts for the same user as tx.
func (tx *Tx) Schedule(at int64, run func(*Tx)) *Timer {
	ts := &tx.s.timers
	ts.serial++
	t := &Timer{at: at, serial: ts.serial, actor: tx.actor, run: run}
	heap.Push(&ts.queue, t)
	return t
}

// Unschedule cancels a Timer. It does nothing if t is nil or has run.
func (tx *Tx) Unschedule(t *Timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(&tx.s.timers.queue, t.index)
	}
}

// armTimer makes sure that tick is called at the next deadline. The caller holds s.mu.
func (s *Shard) armTimer(now int64) {
	ts := &s.timers
	at, ok := s.engine.Deadline()
	if len(ts.queue) > 0 && !ts.firing && (!ok || ts.queue[0].at < at) {
		at, ok = ts.queue[0].at, true
	}
	at = min(max(at, now), now+longestSleep)
	if !ok || !ts.running || ts.wakeAt != 0 && ts.wakeAt <= at {
		return
	}
	ts.wakeAt = at
	if wait := time.Duration(at-now) * time.Millisecond; ts.clock == nil {
		ts.clock = time.AfterFunc(wait, s.tick)
	} else {
		ts.clock.Reset(wait)
	}
}

func (s *Shard) tick() {
	var err error
	_, _ = s.submit(func(tx *Tx) { // a stopped shard has no timers
		s.timers.wakeAt = 0
		s.timers.runDue(tx)
		err = s.engine.Tick(&tx.Tx, tx.Step)
	})
	if err != nil {
		s.logger.Error("timed work failed, and will be tried again", "error", err)
	}
}

func (ts *timers) runDue(tx *Tx) {
	for !ts.firing && len(ts.queue) > 0 && ts.queue[0].Due(tx) && !tx.ShouldYield() {
		t := heap.Pop(&ts.queue).(*Timer)
		ts.firing, tx.actor = true, t.actor
		t.run(tx)
		ts.firing, tx.actor, tx.denied = false, access.Actor{}, nil
		tx.Step()
	}
}

func (ts *timers) stop() {
	ts.running = false
	if ts.clock != nil {
		ts.clock.Stop()
	}
}

// timerHeap is a [heap.Interface].
type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].at, h[j].at), cmp.Compare(h[i].serial, h[j].serial)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(t any) {
	t.(*Timer).index = len(*h)
	*h = append(*h, t.(*Timer))
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.index = nil, (*h)[:last], -1
	return t
}
