package wal

import (
	"errors"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

// A sync costs less when it overwrites than when it must also store that a file has grown.
// So while syncs are small, zeros are kept ahead of the newest segment's entries. They never
// pass the size that seals it, so a sealed segment has none. Close and recovery cut them off.
const (
	// smallSync is the most for which that saves more than writing the zeros costs.
	smallSync = 12 << 10
	// minFreeSpace leaves a disk's last bytes to the checkpoint that frees more.
	minFreeSpace = 16 << 20
)

var zeros [segment.MaxPadding]byte

// tail holds offsets in the newest segment.
type tail struct {
	synced, written int // where those entries end
	padded          int // where the zeros do at the most, if there have been any
}

// pad readies the segment for the syncs after this one, if this one must grow it anyway.
// The entries do not need the zeros, so a want of space or of file descriptors is no failure.
func (l *Log) pad() error {
	t := &l.tail
	if t.written <= t.padded || t.written-t.synced > smallSync {
		return nil
	}
	if free, err := l.dir.FS.FreeSpace(l.dir.Path); err == nil && free < minFreeSpace {
		return nil
	}
	file, err := l.dir.FS.Edit(l.tailPath())
	if err != nil {
		return nil //nolint:nilerr // nothing was written
	}
	t.padded = min(t.written+segment.MaxPadding, l.dir.SegmentSize)
	if _, err = file.WriteAt(zeros[:t.padded-t.written], int64(t.written)); disk.Full(err) {
		err = nil
	}
	return errors.Join(err, file.Close())
}

// finalSync is the last Sync, after which the segment ends with its last entry.
func (l *Log) finalSync() error {
	padded := l.tail.padded > l.tail.written
	if l.err != nil || !padded && l.synced == l.last {
		return l.err
	} else if padded {
		file, err := l.dir.FS.Edit(l.tailPath())
		if err == nil {
			err = errors.Join(file.Truncate(int64(l.tail.written)), file.Close())
		}
		if err != nil {
			return l.fail("closing", err)
		}
	}
	return l.sync()
}

func (l *Log) tailPath() string { return segment.Path(l.dir.LogPath(), l.segments[len(l.segments)-1]) }
