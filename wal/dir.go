package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
)

// resolveDir fills in the defaults of opts. It does not touch the disk.
func resolveDir(dataDir string, opts Options) (recovery.Dir, error) {
	if dataDir == "" {
		return recovery.Dir{}, errors.New("no data directory was given; set data_dir")
	}
	path, err := filepath.Abs(dataDir)
	if err != nil {
		return recovery.Dir{}, fmt.Errorf("finding data directory %s: %w", dataDir, err)
	}
	if size := opts.Disk.SegmentSize; size < 0 || size > segment.TargetSize {
		return recovery.Dir{}, fmt.Errorf("a segment size of %d is outside 0 to %d", size, segment.TargetSize)
	}
	return recovery.Dir{
		FS:          cmp.Or[disk.FS](opts.Disk.FS, disk.OS{}),
		Path:        path,
		SegmentSize: cmp.Or(opts.Disk.SegmentSize, segment.TargetSize),
		Logger:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	}, nil
}

func lockDir(dir recovery.Dir) (io.Closer, error) {
	lock, ok, err := dir.FS.Lock(dir.LockPath())
	if err != nil {
		return nil, fmt.Errorf("locking data directory %s: %w; make it a writable directory or change data_dir", dir.Path, err)
	}
	if !ok {
		return nil, fmt.Errorf("%w: another Weir is using %s; stop it or change data_dir", ErrLocked, dir.Path)
	}
	return lock, nil
}
