package bridge

import (
	"context"
	"sync"
)

const (
	// intakeBytes is the size of the arrivals, not yet acknowledged, at which reading
	// pauses. What had been read by then goes past it.
	intakeBytes = 32 << 20
	// arrivalOverhead is about what an arrival takes beside its Size.
	arrivalOverhead = 256
)

// intake is the queue between a connection's reader and the broker.
type intake struct {
	filled chan struct{} // a token says that waiting or closed has changed

	mu      sync.Mutex // guards the fields below
	waiting []Arrival
	bytes   int           // of arrivals from add until free
	held    bool          // a stream has refused the oldest arrival, for now
	changed chan struct{} // made by whoever waits, and closed when bytes falls or held changes
	closed  bool
}

func (a *Arrival) cost() int { return a.Size + arrivalOverhead }

// Signal leaves a token in a channel, unless there is one.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// add queues an arrival unless the intake is closed, or is full and held and the arrival may be refused.
func (q *intake) add(a Arrival, refusable bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || refusable && q.held && q.bytes >= intakeBytes {
		return false
	}
	q.waiting, q.bytes = append(q.waiting, a), q.bytes+a.cost()
	Signal(q.filled)
	return true
}

// waitRoom waits while the intake is full, and with orHeld only while it is not held.
func (q *intake) waitRoom(ctx context.Context, orHeld bool) {
	for {
		q.mu.Lock()
		if q.bytes < intakeBytes || orHeld && q.held {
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

// take waits for arrivals, and returns none once the intake is closed and empty.
func (q *intake) take() []Arrival {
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

func (q *intake) free(bytes int) { q.change(func() { q.bytes -= bytes }) }

func (q *intake) hold(held bool) { q.change(func() { q.held = held }) }

func (q *intake) change(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if fn(); q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *intake) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	Signal(q.filled)
}
