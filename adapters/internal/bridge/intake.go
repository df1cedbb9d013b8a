package bridge

import (
	"sync"
	"time"
)

const (
	// intakeBytes bounds the arrivals that are not yet acknowledged. The last one
	// to be accepted may go past it.
	intakeBytes = 32 << 20
	// arrivalOverhead is about what an arrival takes beside its Size.
	arrivalOverhead = 256
	// longestOffer is how long an arrival may wait for room. It is far below any
	// client library's patience with a handler.
	longestOffer = time.Second
)

// intake is the bounded queue between a connection's reader and the broker.
type intake struct {
	filled chan struct{} // a token says that waiting or closed has changed
	freed  chan struct{} // a token says that bytes has fallen

	mu      sync.Mutex // guards the fields below
	waiting []Arrival
	bytes   int // of arrivals from add until free
	closed  bool
}

func (a *Arrival) cost() int { return a.Size + arrivalOverhead }

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// add queues an arrival unless limit bytes are in use or the intake is closed.
func (q *intake) add(a Arrival, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.bytes >= limit {
		return false
	}
	q.waiting, q.bytes = append(q.waiting, a), q.bytes+a.cost()
	signal(q.filled)
	return true
}

// addPatiently is add that waits up to longestOffer for room.
func (q *intake) addPatiently(a Arrival) bool {
	var timeout <-chan time.Time
	for !q.add(a, intakeBytes) {
		if timeout == nil {
			timeout = time.After(longestOffer)
		}
		select {
		case <-q.freed:
		case <-timeout:
			return false
		}
	}
	return true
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

func (q *intake) free(bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.bytes -= bytes
	signal(q.freed)
}

func (q *intake) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	signal(q.filled)
}
