package wal

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/weirmq/weir/wal/internal/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
)

// Options configures [Open]. The zero value is ready to use.
type Options struct {
	// Logger is told what recovery sets aside. Nil discards it.
	Logger *slog.Logger
}

// Open locks dataDir and checks every entry of the log in it. The directory, its
// parents and the log are created if they never existed. All that the returned
// Log holds is durable.
//
// With [ErrLocked], [ErrDamaged] or [ErrNewerFormat], nothing has been changed
// but for the creation of an empty lock file.
func Open(dataDir string, opts Options) (*Log, error) {
	return open(disk.OS{}, dataDir, segment.TargetSize, opts)
}

func open(fsys disk.FS, dataDir string, segmentSize int, opts Options) (*Log, error) {
	if dataDir == "" {
		return nil, errors.New("no data directory was given; set data_dir")
	}
	path, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, fmt.Errorf("finding data directory %s: %w", dataDir, err)
	}
	dir := recovery.Dir{FS: fsys, Path: path, SegmentSize: segmentSize, Logger: opts.Logger}
	if dir.Logger == nil {
		dir.Logger = slog.New(slog.DiscardHandler)
	}
	if err := disk.MkdirAll(fsys, path); err != nil {
		return nil, fmt.Errorf("creating data directory %s: %w; create it or change data_dir", path, err)
	}
	lock, ok, err := fsys.Lock(dir.LockPath())
	if err != nil {
		return nil, fmt.Errorf("locking data directory %s: %w; make it a writable directory or change data_dir", path, err)
	}
	if !ok {
		return nil, fault.Locked(path)
	}
	l := &Log{dir: dir, lock: lock}
	if err := l.start(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return l, nil
}

// start recovers the locked directory and readies l for appending.
func (l *Log) start() error {
	found, err := l.dir.Recover()
	if err != nil {
		return err
	}
	l.id, l.segments = found.Record.LogID, found.Segments
	l.last, l.synced = found.Record.Synced, found.Record.Synced
	l.appender, err = l.dir.FS.OpenAppender(disk.Tail{
		Dir:         l.dir.LogPath(),
		First:       found.Record.Newest,
		Size:        found.TailSize,
		SegmentSize: l.dir.SegmentSize,
	})
	return err
}
