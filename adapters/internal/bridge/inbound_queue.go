package bridge

import (
	"context"
	"sync"
)

const (
	// maxQueuedBytes is the size of unacknowledged arrivals at which reading pauses. What has been read by then is
	// still queued.
	maxQueuedBytes = 32 << 20
	// arrivalOverhead is about what an arrival takes beside its Size.
	arrivalOverhead = 256
)

// arrivalQueue holds arrivals between a connection's reader and the broker, and bounds their memory.
type arrivalQueue struct {
	filled chan struct{} // signals that waiting or closed has changed

	mu      sync.Mutex // guards the fields below
	waiting []Arrival
	bytes   int           // of arrivals from add until free
	blocked bool          // a stream is refusing the oldest arrival
	changed chan struct{} // made by waitRoom, and closed by change
	closed  bool
}

func (a *Arrival) cost() int { return a.Size + arrivalOverhead }

// add queues an arrival, and reports whether it did. It refuses any arrival once the queue is closed, and a refusable
// one while the queue is both full and blocked.
func (q *arrivalQueue) add(a Arrival, refusable bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || refusable && q.blocked && q.bytes >= maxQueuedBytes {
		return false
	}
	q.waiting, q.bytes = append(q.waiting, a), q.bytes+a.cost()
	Signal(q.filled)
	return true
}

// waitRoom waits while the queue is full. With unlessBlocked, it also returns when the queue is blocked.
func (q *arrivalQueue) waitRoom(ctx context.Context, unlessBlocked bool) {
	for {
		q.mu.Lock()
		if q.bytes < maxQueuedBytes || unlessBlocked && q.blocked {
			q.mu.Unlock()
			return
		}
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		changed := q.changed
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// take waits for arrivals. It returns none once the queue is closed and empty.
func (q *arrivalQueue) take() []Arrival {
	for {
		q.mu.Lock()
		taken, closed := q.waiting, q.closed
		q.waiting = nil
		q.mu.Unlock()
		if len(taken) > 0 || closed {
			return taken
		}
		<-q.filled
	}
}

func (q *arrivalQueue) free(bytes int) { q.change(func() { q.bytes -= bytes }) }

func (q *arrivalQueue) setBlocked(blocked bool) { q.change(func() { q.blocked = blocked }) }

func (q *arrivalQueue) change(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fn()
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *arrivalQueue) close() {
	q.change(func() { q.closed = true })
	Signal(q.filled)
}
