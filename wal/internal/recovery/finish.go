package recovery

import (
	"bytes"
	"slices"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// finishRecovery completes the work that a crash interrupted. It syncs even what looks
// complete, because the unsynced changes of a killed process are still visible.
func (d Dir) finishRecovery(f findings) (Log, error) {
	log := Log{Record: f.record, Segments: slices.Clone(f.segments), TailSize: f.run.Size}
	if err := d.setAsideLeftovers(f.leftovers); err != nil {
		return Log{}, err
	}
	if err := d.cutAndSyncTail(f); err != nil {
		return Log{}, err
	}
	if log.TailSize >= d.SegmentSize {
		if err := disk.Touch(d.FS, segment.Path(d.LogPath(), f.run.Next)); err != nil {
			return Log{}, err
		}
		log.Segments, log.TailSize = append(log.Segments, f.run.Next), 0
	}
	if err := d.FS.SyncDir(d.LogPath()); err != nil {
		return Log{}, err
	}

	log.Record.Newest = log.Segments[len(log.Segments)-1]
	log.Record.Synced = f.run.Next - 1
	log.Record.Clean = false
	if err := state.Update(d.FS, d.StatePath(), log.Record); err != nil {
		return Log{}, err
	}
	if err := d.removeStaged(); err != nil {
		return Log{}, err
	}
	if err := d.FS.SyncDir(d.Path); err != nil {
		return Log{}, err
	}

	// The state record that dropped these segments is now durable, so they can be deleted.
	return log, d.removeSegments(f.dropped)
}

// removeSegments deletes segments that the durable state record no longer includes.
func (d Dir) removeSegments(segments []uint64) error {
	for _, first := range segments {
		if err := d.FS.Remove(segment.Path(d.LogPath(), first)); err != nil {
			return err
		}
	}
	return nil
}

// cutAndSyncTail leaves the newest segment durable, with only its intact entries.
func (d Dir) cutAndSyncTail(f findings) error {
	if f.record.Clean {
		return nil
	}
	rest := f.tail.Data[f.run.Size:]
	if !isPadding(rest) {
		if err := d.setAsideTorn(f); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		if err := disk.Truncate(d.FS, f.tail.Path, int64(f.run.Size), false); err != nil {
			return err
		}
	}
	// Write the unsynced entries again before syncing. After a failed sync, Linux still returns
	// the lost bytes from its cache but never retries the write, so a sync alone is not enough.
	from := f.unsyncedOffset()
	return disk.Overwrite(d.FS, f.tail.Path, f.tail.Data[from:f.run.Size], int64(from))
}

// isPadding reports whether rest may be the zeros that an open log keeps ahead of its entries.
func isPadding(rest []byte) bool {
	return len(rest) <= segment.MaxPadding && len(bytes.TrimRight(rest, "\x00")) == 0
}

// unsyncedOffset returns the offset of the first entry in the newest segment that is not
// known to be durable, or the end of the entries if all are.
func (f findings) unsyncedOffset() int {
	synced, offset := max(f.record.Synced, f.run.Synced), f.run.Size
	// These bytes have passed this scan before.
	_, _ = f.tail.Scan(func(e segment.Entry) error {
		if e.Index > synced {
			offset = min(offset, e.Offset)
		}
		return nil
	})
	return offset
}
