// Package iolock has a mutex for code that holds a lock while it waits for a disk or the network.
// It imports no other package of Weir's.
//
// The fake clock of testing/synctest stands still while any goroutine waits for a sync.Mutex. If
// the holder of that mutex waits for a simulated disk, the simulation never goes on. A goroutine
// that waits for this package's Mutex lets the clock advance.
package iolock

import "sync"

// Mutex is a [sync.Locker]. The zero value is unlocked.
type Mutex struct {
	mu       sync.Mutex // guards the fields below
	unlocked sync.Cond
	held     bool
}

// Lock waits until m is unlocked, and locks it.
func (m *Mutex) Lock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unlocked.L == nil {
		m.unlocked.L = &m.mu
	}
	for m.held {
		m.unlocked.Wait()
	}
	m.held = true
}

// Unlock unlocks m.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = false
	m.unlocked.Signal()
}
