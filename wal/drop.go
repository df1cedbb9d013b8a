package wal

import (
	"io"
	"runtime"

	"github.com/weirmq/weir/wal/internal/segment"
)

// maxHeldOpen bounds the file descriptors that dropped segments hold. Segments
// beyond it are freed as they are unlinked.
const maxHeldOpen = 16

// DropThrough durably deletes the sealed segments whose entries are all at or below
// index. It deletes only whole segments and never the newest, so some entries at or below
// index may remain. The caller must not need any of those entries again, even after a
// power cut. A failure is final, like that of a write.
func (l *Log) DropThrough(index uint64) error {
	n := l.segmentsThrough(index)
	if l.err != nil || n == 0 {
		return l.err
	}
	dropped := l.segments[:n]
	l.segments = l.segments[n:]
	// Write the state record first, so that recovery can tell a dropped segment from a lost one.
	err := l.storeRecord(l.record())
	if err == nil {
		err = l.unlink(dropped)
	}
	if err != nil {
		return l.fail("shortening", err)
	}
	return nil
}

// unlink removes segments. Freeing a file's blocks is the slow part, and happens
// at its last close, so they are held open and closed on another goroutine.
func (l *Log) unlink(segments []uint64) error {
	var held []io.Closer
	defer l.freeing.Go(func() {
		for _, file := range held {
			file.Close()
			l.heldOpen.Add(-1)
		}
	})
	for _, first := range segments {
		path := segment.Path(l.dir.LogPath(), first)
		// Windows cannot unlink an open file.
		if l.heldOpen.Load() < maxHeldOpen && runtime.GOOS != "windows" {
			if file, err := l.dir.FS.Open(path); err == nil {
				held = append(held, file)
				l.heldOpen.Add(1)
			}
		}
		if err := l.dir.FS.Remove(path); err != nil {
			return err
		}
	}
	return l.dir.FS.SyncDir(l.dir.LogPath())
}
