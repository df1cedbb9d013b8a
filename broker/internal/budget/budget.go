// Package budget bounds the memory that a node's connections hold: their unsent output, and their half-read input.
//
// Each connection has an [Account]. Memory that several of them refer to is [Shared], and is counted once. At the
// limit, clients that would add to the memory wait, and those that have stopped reading or sending are dropped.
//
// It imports no other package of Weir's.
package budget

import (
	"sync"
	"sync/atomic"
	"time"
)

// Budget is a node's limit, and what counts towards it. It is safe for concurrent use.
type Budget struct {
	limit          int
	tight, flooded condition

	mu            sync.Mutex // guards the fields below, and those of Accounts; innermost
	output, input int
	live          int // the part of output that publishers add to
	reserve       int // the part of input that TryReserve has given
	excused       int // the memory of a client that exceeds the limit alone
	holders       map[*Account]struct{}
	pages         map[uintptr]int // how many Pages have each
	checking      bool            // a call of check is due
	dropped       int64

	queue      []*Account // those that wait in GrowInput, the earliest first
	newestNext bool
	overdrawn  *Account // may grow its input past the limit, so that one request can always complete
}

// New returns a Budget of limit bytes.
func New(limit int) *Budget {
	return &Budget{limit: limit, holders: map[*Account]struct{}{}, pages: map[uintptr]int{}}
}

// Usage returns the bytes in use, and how many clients have been dropped.
func (b *Budget) Usage() (bytes, dropped int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(b.output + b.input), b.dropped
}

// Tight reports whether the limit is exceeded, and output is a large part of the cause. Whatever can wait should
// then add little output. That ends without its help, because output is either read or dropped. b may be nil.
func (b *Budget) Tight() bool { return b != nil && b.tight.holds.Load() }

// Eased returns a channel that is closed once the Budget is not tight.
func (b *Budget) Eased() <-chan struct{} { return b.endOf(&b.tight) }

// Flooded reports whether the Budget is tight, and messages are a large part of the cause. Publishers should
// then wait. Output that they do not add to, such as a long reply to a slow client, does not hold them up.
func (b *Budget) Flooded() bool { return b.flooded.holds.Load() }

// Drained returns a channel that is closed once the Budget is not flooded.
func (b *Budget) Drained() <-chan struct{} { return b.endOf(&b.flooded) }

// condition is a state whose end can be awaited. It changes under Budget.mu.
type condition struct {
	holds atomic.Bool
	ended chan struct{}
}

func (c *condition) set(holds bool) {
	if holds == c.holds.Load() {
		return
	} else if c.holds.Store(holds); holds {
		c.ended = make(chan struct{})
	} else {
		close(c.ended)
	}
}

func (b *Budget) endOf(c *condition) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.holds.Load() {
		return closed
	}
	return c.ended
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// free returns the bytes that are left, which may be negative. The caller holds b.mu.
func (b *Budget) free() int { return b.limit + b.excused - b.output - b.input }

// unlock acts on any change to the counts, and releases b.mu.
func (b *Budget) unlock() {
	defer b.mu.Unlock()
	b.admit()
	b.tight.set(b.free() < 0 && b.output > b.limit/4)
	b.flooded.set(b.Tight() && b.live > b.limit/4)
	if !b.checking && (b.output+b.input > b.limit || len(b.queue) > 0) {
		b.checking = true
		time.AfterFunc(checkEvery, b.check)
	}
}
