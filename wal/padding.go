package wal

import (
	"errors"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

// A sync is faster if the file has not grown, because the new length need not be stored.
// So while syncs are small, the log writes zeros (padding) after the newest segment's
// entries, and later entries overwrite them. Padding never goes past the segment size, so
// a sealed segment has none. Close and recovery cut it off.
const (
	// smallSync is the largest sync, in bytes, for which padding saves more than it costs.
	smallSync = 12 << 10
	// minFreeSpace is the free space below which no padding is written. A checkpoint may
	// need those last bytes in order to free more.
	minFreeSpace = 16 << 20
)

var zeros [segment.MaxPadding]byte

// tail holds offsets in the newest segment.
type tail struct {
	synced, written int // the end of the synced entries, and of all entries
	padded          int // the furthest that the padding may reach, or 0 if none was written
}

// pad writes padding if the coming sync has to grow the file anyway. Padding is optional,
// so a full disk or a lack of file descriptors is not an error.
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

// finalSync cuts off the padding and syncs the log for the last time.
func (l *Log) finalSync() error {
	padded := l.tail.padded > l.tail.written
	if l.err != nil || !padded && l.synced == l.last {
		return l.err
	}
	if padded {
		if err := disk.Truncate(l.dir.FS, l.tailPath(), int64(l.tail.written), false); err != nil {
			return l.fail("closing", err)
		}
	}
	return l.sync()
}

func (l *Log) tailPath() string { return segment.Path(l.dir.LogPath(), l.segments[len(l.segments)-1]) }
