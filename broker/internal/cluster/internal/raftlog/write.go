package raftlog

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

var errClosed = errors.New("the log is closed")

// write calls do with exclusive use of the write-ahead log.
func (l *Log) write(do func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.wal == nil {
		return errClosed
	}
	return do()
}

// Append adds entries, and first removes any that have the same or later indexes. It keeps the entries' Data, which
// must not be changed. The entries are durable after Sync.
func (l *Log) Append(entries []replica.Entry) error {
	return l.write(func() error {
		for _, e := range entries {
			if e.Index <= l.wal.LastIndex() {
				if err := l.truncateAfter(e.Index - 1); err != nil {
					return err
				}
			}
			if err := l.startTerm(e); err != nil {
				return err
			} else if err := l.files.Append(e); err != nil {
				return err
			}
			l.mu.Lock()
			l.add(e)
			l.segments = l.files.Segments()
			l.mu.Unlock()
		}
		return nil
	})
}

func (l *Log) truncateAfter(index uint64) error {
	l.truncating.Lock()
	defer l.truncating.Unlock()
	if committed := l.Committed().Index; index < committed {
		return fmt.Errorf("entries through %d are committed, and the leader would replace those after %d", committed, index)
	}
	l.mu.Lock()
	l.forgetAfter(index)
	l.mu.Unlock()
	return l.files.TruncateAfter(index)
}

// Sync makes everything appended survive a power cut.
func (l *Log) Sync() error { return l.write(func() error { return l.wal.Sync() }) }

// Keep says how much log to keep behind a checkpoint.
type Keep struct {
	// Least is how many bytes to keep in any case.
	Least int64
	// The entries above the index After are kept too, because a follower lacks them, but only up to Most bytes.
	After uint64
	Most  int64
}

// DropThrough removes old segments, given that a durable checkpoint holds the entries through index.
func (l *Log) DropThrough(index uint64, keep Keep) error {
	return l.write(func() error {
		size := int64(l.files.SegmentSize())
		l.mu.Lock()
		own := l.segmentOf(index) // this segment stays, so that the log always has an entry with a term
		n := min(own-int(keep.Least/size), max(l.segmentOf(keep.After), own-int(keep.Most/size)))
		if n <= 0 {
			l.mu.Unlock()
			return nil
		}
		l.segments = l.segments[n:]
		l.floor = max(l.floor, l.segments[0])
		through := l.segments[0] - 1
		l.mu.Unlock()
		return l.wal.DropThrough(through)
	})
}

// Checkpoints returns the directory's checkpoints, until the next Install. Its Snapshot
// may be called on any goroutine.
func (l *Log) Checkpoints() (store checkpoint.Store, err error) {
	err = l.write(func() error {
		store = checkpoints{l.wal.Checkpoints(), l}
		return nil
	})
	return store, err
}

// CheckpointIndex returns the last entry in the checkpoint. It is for use before Checkpoints.
func (l *Log) CheckpointIndex() uint64 { return l.store.Manifest().Index }

type checkpoints struct {
	checkpoint.Store
	log *Log
}

func (c checkpoints) Snapshot() checkpoint.Snapshot {
	c.log.writing.Lock()
	defer c.log.writing.Unlock()
	return c.Store.Snapshot()
}

// Snapshot pins the checkpoint and the log after it. It then calls taken, before the log can grow.
func (l *Log) Snapshot(taken func()) (snapshot checkpoint.Snapshot, err error) {
	err = l.write(func() error {
		snapshot = l.wal.Checkpoints().Snapshot()
		taken()
		return nil
	})
	return snapshot, err
}
