package budget

import (
	"sync"
	"sync/atomic"
	"time"
)

// Step is the precision of an Account. Its users report only multiples of it, so that a connection with little in
// flight never touches the Budget.
const Step = 8 << 10

// Account is one connection's part of a Budget. It is safe for concurrent use.
type Account struct {
	budget *Budget
	drop   func(reason string, canTell bool)
	done   chan struct{}
	cancel sync.Once

	// Writing and Reading time how long the client keeps the connection waiting.
	Writing, Reading Wait

	// These are guarded by budget.mu.
	queued    Queued
	buffers   int // see Hold
	borrowed  int // see HoldShared
	input     int
	reserve   int       // the part of input that TryReserve has given
	liveSince time.Time // since when queued has had live messages, or zero
	wanted    int       // the input that it waits for
	granted   chan struct{}
	dropped   bool
}

// NewAccount returns an Account, which needs no closing once it holds nothing. drop must end the connection without
// blocking. canTell says that no output is waiting, so the socket has room for the reason.
func (b *Budget) NewAccount(drop func(reason string, canTell bool)) *Account {
	return &Account{budget: b, drop: drop, done: make(chan struct{})}
}

// Budget returns what the Account is part of.
func (a *Account) Budget() *Budget { return a.budget }

// Cancel ends the Account's waits, now and later. Call it when the connection stops reading.
func (a *Account) Cancel() { a.cancel.Do(func() { close(a.done) }) }

// Done is closed by Cancel.
func (a *Account) Done() <-chan struct{} { return a.done }

// Queued describes a connection's queue of output.
type Queued struct {
	// Own is the bytes that only this queue holds.
	Own int
	// Shared is the bytes of Shared memory that it refers to. They tell how far behind the client is.
	Shared int
	// Pushed is the bytes of messages, as opposed to replies.
	Pushed int
	// Live says that it has messages whose publishers go on regardless of the client.
	Live bool
}

// published returns the bytes that publishers may add to, apart from those in a Series.
func (q Queued) published() int {
	if q.Live {
		return q.Own
	}
	return q.Pushed
}

// SetQueued replaces what the Account knows of its queue.
func (a *Account) SetQueued(q Queued) {
	b := a.budget
	b.mu.Lock()
	defer b.unlock()
	if q.Live && !a.queued.Live {
		a.liveSince = time.Now()
	}
	b.output += q.Own - a.queued.Own
	b.live += q.published() - a.queued.published()
	a.queued = q
	a.register()
}

// Hold counts bytes of output that are being written. A negative number gives them back.
func (a *Account) Hold(bytes int) {
	b := a.budget
	b.mu.Lock()
	defer b.unlock()
	b.output += bytes
	a.buffers += bytes
	a.register()
}

// HoldShared counts shared memory that output is being written from, until release is called.
func (a *Account) HoldShared(p *Pages) (release func()) {
	hold := func(sign int) {
		b := a.budget
		b.mu.Lock()
		defer b.unlock()
		p.count(b, sign)
		a.borrowed += sign * p.Size()
		a.register()
	}
	hold(+1)
	return func() { hold(-1) }
}

// behind returns the bytes that the Account holds or shares. The caller holds budget.mu.
func (a *Account) behind() int {
	return a.queued.Own + a.queued.Shared + a.buffers + a.borrowed + a.input
}

func (a *Account) register() {
	if a.behind() > 0 {
		a.budget.holders[a] = struct{}{}
	} else {
		delete(a.budget.holders, a)
	}
}

// leastProgress is how much a client must read or send to restart its Wait.
const leastProgress = 16 << 10

// epoch makes times fit an atomic number, and keeps them monotonic.
var epoch = time.Now().Add(-time.Hour)

// Wait is how long a client has taken over its latest 16 KiB in one direction. Only the time between Begin and End
// counts.
type Wait struct {
	since         atomic.Int64 // from epoch; 0 unless the connection is waiting
	waited, moved atomic.Int64 // nanoseconds and bytes, before the latest Begin
}

// Begin says that the connection waits for the client, unless it does already.
func (w *Wait) Begin(now time.Time) {
	if w.since.Load() == 0 {
		w.since.Store(int64(now.Sub(epoch)) - w.waited.Load())
	}
}

// End says that the client has read or sent n bytes.
func (w *Wait) End(n int) {
	if w.moved.Add(int64(n)) >= leastProgress {
		w.Reset()
	} else {
		w.waited.Store(int64(w.length(time.Now())))
		w.since.Store(0)
	}
}

// Reset says that the client has caught up.
func (w *Wait) Reset() {
	w.waited.Store(0)
	w.moved.Store(0)
	w.since.Store(0)
}

// length returns 0 unless the connection is waiting.
func (w *Wait) length(now time.Time) time.Duration {
	if since := w.since.Load(); since != 0 {
		return now.Sub(epoch) - time.Duration(since)
	}
	return 0
}
