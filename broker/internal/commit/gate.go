// Package commit tracks how far a shard's log has committed, so that results can be held back until then.
// It imports no other package of Weir's.
package commit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// ErrClosed is returned for work, and for reads from a client, once the broker is closing.
var ErrClosed = errors.New("the broker is closed")

// Index is a position in the log that a result depends on. A greater one includes every lesser one,
// and zero has always committed.
type Index uint64

// Gate knows the latest committed Index, and wakes those who wait for one. It is safe for concurrent use.
type Gate struct {
	index atomic.Uint64

	mu      sync.Mutex // guards waiting and the setting of err
	waiting []waiter
	err     error
	shut    chan struct{}
}

type waiter struct {
	index Index
	waker Waker
}

// Waker is told that something has happened. Wake must not block.
type Waker interface{ Wake() }

// Channel is a Waker that calls Signal.
type Channel chan struct{}

// Wake implements Waker.
func (c Channel) Wake() { Signal(c) }

// NewGate returns a Gate that has committed up to index.
func NewGate(index Index) *Gate {
	g := &Gate{shut: make(chan struct{})}
	g.index.Store(uint64(index))
	return g
}

// Passed reports whether index has committed.
func (g *Gate) Passed(index Index) bool { return uint64(index) <= g.index.Load() }

// Advance records that everything up to index has committed.
func (g *Gate) Advance(index Index) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.index.Store(uint64(index))
	kept := g.waiting[:0]
	for _, w := range g.waiting {
		if w.index <= index {
			w.waker.Wake()
		} else {
			kept = append(kept, w)
		}
	}
	clear(g.waiting[len(kept):])
	g.waiting = kept
}

// Notify calls Wake once index has committed, or the Gate is shut.
func (g *Gate) Notify(index Index, waker Waker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Passed(index) || g.err != nil {
		waker.Wake()
	} else {
		g.waiting = append(g.waiting, waiter{index, waker})
	}
}

// Wait returns nil once index has committed.
func (g *Gate) Wait(ctx context.Context, index Index) error {
	if g.Passed(index) {
		return nil
	}
	wake := make(Channel, 1)
	g.Notify(index, wake)
	select {
	case <-wake:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if g.Passed(index) {
		return nil
	}
	return g.Err()
}

// Shut says that nothing more will commit, and why. The first reason stays.
func (g *Gate) Shut(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err != nil {
		return
	}
	g.err = err
	close(g.shut)
	for _, w := range g.waiting {
		w.waker.Wake()
	}
	g.waiting = nil
}

// Done is closed by Shut.
func (g *Gate) Done() <-chan struct{} { return g.shut }

// Err returns the reason given to Shut, or nil.
func (g *Gate) Err() error {
	select {
	case <-g.shut:
		return g.err
	default:
		return nil
	}
}

// Signal leaves a token in a channel of capacity 1, unless one is there.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
