package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

// Replicated returns the log as a node of a cluster uses it, for use within this module.
func (l *Log) Replicated() replica.Log { return replicated{l} }

type replicated struct{ l *Log }

func (r replicated) Append(e replica.Entry) error {
	if r.l.err == nil && e.Index != r.l.last+1 {
		return fmt.Errorf("entry %d cannot follow entry %d of the log", e.Index, r.l.last)
	}
	return r.l.append(segment.Header{Term: e.Term, Membership: e.Membership}, e.Data)
}

func (r replicated) Segments() []uint64 { return slices.Clip(r.l.segments) }

func (r replicated) SegmentSize() int { return r.l.dir.SegmentSize }

func (r replicated) ReadSegment(first, last uint64) (entries []replica.Entry, _ error) {
	s, err := segment.Read(r.l.dir.FS, r.l.dir.LogPath(), r.l.id, first, nil)
	if err != nil {
		return nil, err
	}
	_, err = s.ScanThrough(last, func(e segment.Entry) error {
		entries = append(entries, replica.Entry{Index: e.Index, Term: e.Term, Membership: e.Membership, Data: e.Data})
		return nil
	})
	return entries, err
}

func (r replicated) TruncateAfter(index uint64) error {
	l := r.l
	if l.err != nil || index >= l.last {
		return l.err
	}
	if err := l.Sync(); err != nil {
		return err
	}
	if err := l.truncateAfter(index); err != nil {
		return l.fail("cutting", err)
	}
	return nil
}

// truncateAfter removes the entries after index. It works from the newest entry backwards,
// so a crash at any step leaves a log that has no gap and reaches at least index.
func (l *Log) truncateAfter(index uint64) error {
	keep, fsys := l.segmentsThrough(index)+1, l.pins.FS // ignore pins: a segment left on disk would count as part of the log
	tail, err := segment.Read(fsys, l.dir.LogPath(), l.id, l.segments[keep-1], nil)
	if err == nil {
		tail, err = tail.ScanThrough(index, nil)
	}
	if err != nil {
		return err
	}
	later := l.segments[keep:]
	l.segments, l.last, l.synced = slices.Clone(l.segments[:keep]), index, index
	if err := l.storeRecord(l.record()); err != nil {
		return err
	}
	for _, first := range slices.Backward(later) {
		if err := errors.Join(fsys.Remove(segment.Path(l.dir.LogPath(), first)), fsys.SyncDir(l.dir.LogPath())); err != nil {
			return err
		}
	}
	if err := disk.Truncate(fsys, tail.Path, int64(len(tail.Data)), true); err != nil {
		return err
	}
	old := l.appender
	if err := l.openAppender(len(tail.Data)); err != nil {
		return err
	}
	return old.Close()
}
