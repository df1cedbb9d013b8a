package wal

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/pin"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
	"github.com/weirmq/weir/wal/internal/store"
)

// checkpoints is a [checkpoint.Store].
type checkpoints struct {
	*store.Store
	log *Log
}

func (c checkpoints) Shorten(number uint64) error {
	return c.Store.Shorten(number, c.log.pins.WhenUnpinned)
}

// Snapshot must run on the log's goroutine. Nothing is appended or dropped meanwhile, so the
// segments that it pins hold every entry from the checkpoint to the end of the log.
func (c checkpoints) Snapshot() checkpoint.Snapshot {
	l := c.log
	s := &pinnedSnapshot{Set: l.pins.NewSet(), dir: l.dir}
	s.view = c.View(s.Pin)
	s.segments = slices.Clone(l.segments[l.segmentsThrough(s.view.Index()):])
	for _, first := range s.segments {
		s.Pin(segment.Path(l.dir.LogPath(), first))
	}
	s.record = l.record()
	s.record.Oldest, s.record.Synced, s.record.Clean = s.segments[0], l.last, true
	return s
}

// pinnedSnapshot is a [checkpoint.Snapshot]. It keeps the manifest and the state record in
// memory, because the log replaces those files. It pins the other files and reads them
// later. Of those, only the newest segment changes, and only past the snapshot's entries.
type pinnedSnapshot struct {
	*pin.Set
	dir      recovery.Dir
	view     store.View
	segments []uint64
	record   state.Record
}

func (s *pinnedSnapshot) Size() int64 {
	return s.view.Size() + int64(len(s.segments))*int64(s.dir.SegmentSize)
}

func (s *pinnedSnapshot) Copy(put checkpoint.PutFile) error {
	var byPath checkpoint.PutFile = func(path string, size int64, write func(io.Writer) error) error {
		defer s.Unpin(path)
		name, err := filepath.Rel(s.dir.Path, path)
		if err != nil {
			return err
		}
		return put(filepath.ToSlash(name), size, write)
	}
	// Copy the segments first, because the next checkpoint will want to delete them.
	var buf []byte
	for i := range s.segments {
		read, err := s.readSegment(i, buf)
		if err == nil {
			err = byPath.Bytes(read.Path, read.Data)
		}
		if err != nil {
			return err
		}
		buf = read.Data
	}
	if err := s.view.Copy(byPath); err != nil {
		return err
	}
	return byPath.Bytes(s.dir.StatePath(), s.record.Encode())
}

// readSegment reads and checks the i'th segment. It leaves out entries that were appended
// after the snapshot was taken.
func (s *pinnedSnapshot) readSegment(i int, buf []byte) (segment.Segment, error) {
	read, err := segment.Read(s.dir.FS, s.dir.LogPath(), s.record.LogID, s.segments[i], buf)
	if err != nil {
		return read, err
	}
	if i+1 < len(s.segments) {
		return read, read.ScanWhole(s.segments[i+1], nil)
	}
	return read.ScanThrough(s.record.Synced, nil)
}
