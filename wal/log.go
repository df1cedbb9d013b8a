package wal

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/pin"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
	"github.com/weirmq/weir/wal/internal/store"
)

// MaxBatch is the size in bytes of the largest batch that Append takes.
const MaxBatch = segment.MaxBatch

// Log is an open write-ahead log. It is not safe for concurrent use: one
// goroutine owns it.
//
// The first failed write or sync is final, since what reached the disk is then
// unknown. Every later call returns that error, and only Close and a new Open
// make the log usable again. The exception is [ErrNoRoom].
type Log struct {
	dir      recovery.Dir
	lock     io.Closer
	appender disk.Appender // nil once closed

	recorder    *recorder
	reserve     reserve
	checkpoints *store.Store
	pins        *pin.FS // dir.FS

	id       segment.LogID
	segments []uint64 // each one's first index, ascending; the last is being written
	last     uint64   // the last index appended
	synced   uint64   // the last index known to be durable
	tail     tail

	header   []byte         // reused to encode each entry's
	err      error          // the first failure, or errClosed
	heldOpen atomic.Int64   // dropped segments that are not closed yet
	freeing  sync.WaitGroup // goroutines that are releasing dropped segments
}

// LastIndex returns the index of the last batch appended, synced or not. It is
// 0 for a new log.
func (l *Log) LastIndex() uint64 { return l.last }

// Checkpoints returns the directory's checkpoints, for use within this module. It
// may be called on any goroutine. No Write or Remove may be under way at Close,
// and later ones fail.
func (l *Log) Checkpoints() checkpoint.Store { return checkpoints{l.checkpoints, l} }

// Append hands batch to the operating system as log entry LastIndex()+1. A log entry
// holds one batch, and is not a stream's entry. Append does not keep batch,
// which may be empty. The entry is not promised to be durable
// before Sync, though the Append that fills a segment waits for the disk.
//
// A batch larger than MaxBatch is refused, and so is one for which the disk has no
// room, with [ErrNoRoom]. The log then stays usable.
func (l *Log) Append(batch []byte) error { return l.append(segment.Header{}, batch) }

// append sets the header's log ID, index and synced index, and writes the entry.
func (l *Log) append(header segment.Header, batch []byte) error {
	if l.err != nil {
		return l.err
	} else if err := l.recorder.err(); err != nil {
		return l.fail("writing", err)
	}
	if len(batch) > MaxBatch {
		return fmt.Errorf("a batch of %d bytes is over the log's limit of %d", len(batch), MaxBatch)
	}
	header.LogID, header.Index, header.Synced = l.id, l.last+1, l.synced
	l.header = segment.AppendHeader(l.header[:0], header, batch)
	size := disk.Framed(len(l.header) + len(batch))
	rolled, err := l.appender.Append(header.Index, l.header, batch)
	for err != nil {
		if err := l.makeRoom(err, size); err != nil {
			return err
		}
		rolled, err = l.appender.Append(header.Index, l.header, batch)
	}
	l.tail.written += size
	if rolled {
		err = l.recordNewSegment(header.Index + 1)
	}
	if err != nil {
		return l.fail("writing", err)
	}
	l.last = header.Index
	return nil
}

// recordNewSegment runs after the appender has sealed a segment and created the next.
// It syncs the directory and names the new segment in the state record, so that a start
// notices if the segment is lost. The appender has already synced the sealed one.
func (l *Log) recordNewSegment(first uint64) error {
	l.segments = append(l.segments, first)
	l.synced, l.tail = first-1, tail{}
	if err := l.dir.FS.SyncDir(l.dir.LogPath()); err != nil {
		return err
	}
	return l.storeRecord(l.record())
}

// Sync returns once every batch appended is durable. It does not touch the disk
// if they already are.
func (l *Log) Sync() error {
	if l.err != nil || l.synced == l.last {
		return l.err
	}
	if err := l.pad(); err != nil {
		return l.fail("writing", err)
	}
	return l.sync()
}

func (l *Log) sync() error {
	if err := l.appender.Sync(); err != nil {
		return l.fail("syncing", err)
	}
	l.synced, l.tail.synced = l.last, l.tail.written
	l.recorder.advance(l.synced)
	return nil
}

// Close syncs the log, records that it stopped cleanly and unlocks the
// directory. After a failed write or sync it records nothing, unlocks, and
// returns that failure. Closing again does nothing and returns an error.
func (l *Log) Close() error {
	if l.appender == nil {
		return l.err
	}
	l.checkpoints.Close()
	l.reserve.close()
	l.recorder.stop()
	if l.err == nil && l.recorder.err() != nil {
		_ = l.fail("writing", l.recorder.err()) // finalSync returns it
	}
	err := l.finalSync()
	if closeErr := l.appender.Close(); err == nil && closeErr != nil {
		err = l.fail("closing", closeErr)
	}
	if err == nil {
		record := l.record()
		record.Clean = true
		if err = l.storeRecord(record); err != nil {
			err = l.fail("closing", err)
		}
	}
	l.freeing.Wait()
	l.pins.Close()
	l.appender = nil
	if err == nil {
		l.err = errClosed
	}
	return errors.Join(err, l.lock.Close())
}

// record describes what is durable now.
func (l *Log) record() state.Record {
	return state.Record{LogID: l.id, Oldest: l.segments[0], Newest: l.segments[len(l.segments)-1], Synced: l.synced}
}

// fail stores err, which every later call then returns.
func (l *Log) fail(doing string, err error) error {
	l.err = fmt.Errorf("%s the log in %s: %w; check the disk and its free space, then restart", doing, l.dir.Path, err)
	return l.err
}
