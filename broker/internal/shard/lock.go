package shard

import (
	"sync"
	"sync/atomic"
)

// lock is a mutex that a long holder can pass on. A sync.Mutex goes to whoever is running, so on a busy machine
// a series of long jobs can keep it from a waiter whose thread has yet to wake.
type lock struct {
	mu    sync.Mutex
	queue sync.Mutex  // held by the one caller that waits for mu
	owed  atomic.Bool // callers must go through queue
}

func (l *lock) TryLock() bool { return !l.owed.Load() && l.mu.TryLock() }

func (l *lock) Lock() {
	if !l.TryLock() {
		l.queue.Lock()
		l.mu.Lock()
		l.owed.Store(false)
		l.queue.Unlock()
	}
}

func (l *lock) Unlock() { l.mu.Unlock() }

// passOn makes the next Unlock give the lock to a caller that is waiting, if there is one.
func (l *lock) passOn() { l.owed.Store(true) }
