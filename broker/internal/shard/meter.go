package shard

import (
	"sync"
	"time"
)

// Activity is the statistics that a broker can give without a Tx. Its counts start when the broker does.
type Activity struct {
	// Connections counts the open ones by adapter type.
	Connections  map[string]int
	FailedLogins int64
	// FreeDisk is the bytes free on the data's disk, or -1 if the system cannot tell.
	FreeDisk int64
	// Logged is the bytes of changes written to the log.
	Logged int64
	// Syncs counts the log's syncs, and SyncTime is their total duration. If every batch is synced, that includes
	// writing the batch. SyncsWithin is a cumulative histogram of the durations.
	Syncs       int64
	SyncTime    time.Duration
	SyncsWithin map[time.Duration]int64
}

// The histogram's bounds double from 0.125 ms to about 8 s.
const (
	leastSyncBound = 125 * time.Microsecond
	syncBounds     = 17
)

// Meter measures the work of a node's committers. Its zero value is ready to use.
type Meter struct {
	mu       sync.Mutex // guards the fields below
	logged   int64
	unsynced bool
	syncs    int64
	syncTime time.Duration
	within   [syncBounds]int64
}

func (m *Meter) log(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.logged, m.unsynced = m.logged+int64(bytes), true
}

func (m *Meter) sync(took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unsynced {
		return // the disk was not touched
	}
	m.syncs, m.syncTime, m.unsynced = m.syncs+1, m.syncTime+took, false
	for i := syncBounds - 1; i >= 0 && took <= leastSyncBound<<i; i-- {
		m.within[i]++
	}
}

// Read returns an Activity with the fields about the log filled in.
func (m *Meter) Read() Activity {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := Activity{Logged: m.logged, Syncs: m.syncs, SyncTime: m.syncTime, SyncsWithin: map[time.Duration]int64{}}
	for i, n := range m.within {
		a.SyncsWithin[leastSyncBound<<i] = n
	}
	return a
}
