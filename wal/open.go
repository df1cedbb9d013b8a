package wal

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/pin"
	"github.com/weirmq/weir/wal/internal/store"
)

// Options configures [Open]. The zero value is ready to use.
type Options struct {
	// Logger is told what recovery sets aside. Nil discards it.
	Logger *slog.Logger
	// Disk is for this module's tests, which run on a simulated disk. Leave it unset.
	Disk disk.Setup
}

// Open locks dataDir and checks every entry of its log. It checks the checkpoint too,
// except for the bodies of block files. It creates the directory, its parents and the log
// if they never existed. Everything in the returned Log is durable.
//
// If the error is [ErrLocked], [ErrDamaged] or [ErrNewerFormat], Open has changed
// nothing, except that it may have created an empty lock file.
func Open(dataDir string, opts Options) (*Log, error) {
	dir, err := resolveDir(dataDir, opts)
	if err != nil {
		return nil, err
	}
	if err := disk.MkdirAll(dir.FS, dir.Path); err != nil {
		return nil, fmt.Errorf("creating data directory %s: %w; create it or change data_dir", dir.Path, err)
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, lock: lock, pins: pin.New(dir.FS, dir.Logger)}
	l.dir.FS = l.pins
	if err := l.start(cmp.Or(opts.Disk.RecordEvery, recordEvery)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return l, nil
}

// start recovers the locked directory and readies l for appending.
func (l *Log) start(recordEvery time.Duration) error {
	checkpoints, err := store.Inspect(l.dir)
	if err != nil {
		return err
	}
	found, err := l.dir.Recover(checkpoints.Checkpoint())
	if err != nil {
		return err
	}
	if l.checkpoints, err = checkpoints.Open(found.Record.LogID); err != nil {
		return err
	}
	l.id, l.segments = found.Record.LogID, found.Segments
	l.last, l.synced = found.Record.Synced, found.Record.Synced
	if err = l.openAppender(found.TailSize); err == nil {
		l.recorder = startRecorder(l.dir, found.Record, recordEvery)
	}
	return err
}

// openAppender opens the newest segment, which is size bytes long, for appending.
func (l *Log) openAppender(size int) error {
	appender, err := l.dir.FS.OpenAppender(disk.Tail{
		Dir:         l.dir.LogPath(),
		First:       l.segments[len(l.segments)-1],
		Size:        size,
		SegmentSize: l.dir.SegmentSize,
	})
	if err == nil {
		l.appender, l.tail = appender, tail{synced: size, written: size}
	}
	return err
}
