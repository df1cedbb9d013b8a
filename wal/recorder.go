package wal

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/iolock"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/state"
)

const (
	// recordEvery is the delay between a sync and writing its index to the state record.
	recordEvery = 50 * time.Millisecond
	// recordsPerSync is how many times a busy log writes the state record for each time that
	// it syncs it. Syncing the record slows the log's own syncs.
	recordsPerSync = 20
)

// recorder keeps the state record's synced index close behind the log's, on a
// goroutine of its own. Without that index, a start could not tell synced entries
// that the disk has since zeroed or cut off from entries that were never written.
type recorder struct {
	dir     recovery.Dir
	synced  atomic.Uint64 // the log's
	failure atomic.Pointer[error]

	advanced chan struct{}
	stop     func() // returns once nothing more is written

	mu     iolock.Mutex // guards stored, and is held while the file is written
	stored state.Record
}

// startRecorder starts the goroutine. stored is what the state record holds now.
func startRecorder(dir recovery.Dir, stored state.Record, every time.Duration) *recorder {
	r := &recorder{dir: dir, stored: stored, advanced: make(chan struct{}, 1)}
	r.synced.Store(stored.Synced)
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { r.run(every, quit) })
	r.stop = sync.OnceFunc(func() { close(quit); running.Wait() })
	return r
}

// advance notes that the log is durable through index. It never waits.
func (r *recorder) advance(index uint64) {
	r.synced.Store(index)
	select {
	case r.advanced <- struct{}{}:
	default:
	}
}

// err returns the failure that has ended the recording, if one has.
func (r *recorder) err() error {
	if err := r.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (r *recorder) run(every time.Duration, quit <-chan struct{}) {
	for n, idle := 1, true; r.err() == nil; n++ {
		if idle {
			select {
			case <-r.advanced:
			case <-quit:
				return
			}
		}
		select {
		case <-time.After(every):
		case <-quit:
			return
		}
		select {
		case <-r.advanced:
			idle = false
		default:
			idle = true
		}
		if !r.recordSynced(idle || n%recordsPerSync == 0) {
			idle = false
		}
	}
}

// recordSynced writes the synced index to the state record, and syncs it if durably is set.
// It reports false if it should be tried again. An unsynced record survives a kill. After a
// power cut, the file holds either this record or an earlier one.
func (r *recorder) recordSynced(durably bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := r.dir.FS.Edit(r.dir.StatePath())
	if err != nil {
		return false // perhaps for want of a file descriptor
	}
	r.stored.Synced = r.synced.Load()
	if _, err = file.WriteAt(r.stored.Encode(), 0); err == nil && durably {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil && !disk.Full(err) {
		r.failure.Store(&err)
	}
	return err == nil
}

// storeRecord durably replaces the state record. Its synced index may be lower than before.
func (l *Log) storeRecord(record state.Record) error {
	r := l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored = record
	r.synced.Store(record.Synced)
	return state.Update(r.dir.FS, r.dir.StatePath(), record)
}
