package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	tidwall "github.com/tidwall/wal"
)

const (
	// reopenEvery is how many segments are sealed before the library is closed and reopened.
	// The library remembers every segment that it has seen, even those that Weir has deleted,
	// so its memory would otherwise grow without limit.
	reopenEvery = 1024
	// writeBehind is how many unsynced bytes may build up before the appender asks the kernel to
	// start writing them. Every reply waits for the sync that seals a segment, and this keeps
	// that sync short.
	writeBehind = 256 << 10
	// largeBatch is the size from which the appender writes an entry by itself. The library would copy it twice, which
	// then takes as long as writing it.
	largeBatch = 512 << 10
)

// appender writes through the log library. It never uses the library to read, because that
// panics on a missing segment. It never uses it to truncate, because that rewrites a segment
// and then renames and deletes files without syncing the directory in between.
//
// The library keeps a copy of the newest segment in memory and grows it with append. That
// allocates about five bytes for each byte logged, whatever the segment size. No option or
// method of the library reserves that memory or turns the copy off.
type appender struct {
	dir         string
	segmentSize int
	log         *tidwall.Log
	// file is a second descriptor on the newest segment, for fdatasync. The library's own Sync
	// calls fsync, which also waits for the file's timestamps.
	file    *os.File
	entry   []byte        // reused to join each header to its batch
	batch   tidwall.Batch // the entries that the library has yet to write, because they were written directly
	direct  directTail
	size    int // of the newest segment; the library does not say when it rolls
	started int // how many of those bytes the kernel has been asked to write
	rolls   int
	// bypassed says that the newest segment has a large entry. The library does not know of that, so the appender writes
	// the rest of the segment too.
	bypassed bool
}

// OpenAppender implements [FS].
func (OS) OpenAppender(tail Tail) (Appender, error) {
	a := &appender{dir: tail.Dir, segmentSize: tail.SegmentSize, size: tail.Size}
	if err := a.openLibrary(); err != nil {
		return nil, err
	}
	if err := a.openSegment(tail.First); err != nil {
		return nil, errors.Join(err, a.log.Close())
	}
	return a, nil
}

func (a *appender) openLibrary() error {
	log, err := tidwall.Open(a.dir, &tidwall.Options{
		NoSync:           true,
		SegmentSize:      a.segmentSize,
		SegmentCacheSize: 1,
		AllowEmpty:       true,
		DirPerms:         dirMode,
		FilePerms:        fileMode,
	})
	if err == nil {
		a.log = log
	}
	return err
}

// openSegment must come before the first write to a segment. Linux may not report a failed
// write to a descriptor that was opened after the failure.
//
// It does not create the file. If the library has not rolled where the appender expects,
// the append therefore fails, and no later Sync is of the wrong file.
func (a *appender) openSegment(first uint64) (err error) {
	a.file, err = os.OpenFile(a.path(first), os.O_RDWR, 0)
	return err
}

func (a *appender) path(first uint64) string {
	return filepath.Join(a.dir, fmt.Sprintf("%020d", first))
}

func (a *appender) Append(index uint64, header, batch []byte) (bool, error) {
	if a.size-a.started >= writeBehind {
		startWriting(a.file, a.started, a.size)
		a.started = a.size
	}
	if err := a.write(index, header, batch); err != nil {
		return false, err
	}
	a.size += Framed(len(header) + len(batch))
	if a.size < a.segmentSize {
		return false, nil
	}
	a.size, a.started = 0, 0
	if err := errors.Join(a.file.Close(), a.direct.close(), a.forgetSealed()); err != nil {
		return true, err
	}
	return true, a.openSegment(index + 1)
}

func (a *appender) write(index uint64, header, batch []byte) error {
	if a.bypassed = a.bypassed || len(batch) >= largeBatch; !a.bypassed {
		a.entry = append(append(a.entry[:0], header...), batch...)
		a.batch.Write(index, a.entry)
	}
	if written, err := a.writeDirect(header, batch); written || err != nil {
		return err
	} else if a.bypassed {
		return a.writeBypassing(index, header, batch)
	}
	return a.log.WriteBatch(&a.batch)
}

// writeBypassing takes the library's steps: it writes the entry, and if that fills the segment, syncs it and creates the next.
func (a *appender) writeBypassing(index uint64, header, batch []byte) error {
	head := append(binary.AppendUvarint(nil, uint64(len(header)+len(batch))), header...)
	if _, err := a.file.WriteAt(head, int64(a.size)); err != nil {
		return err
	} else if _, err := a.file.WriteAt(batch, int64(a.size+len(head))); err != nil {
		return err
	} else if a.size+len(head)+len(batch) < a.segmentSize {
		return nil
	} else if err := a.log.Close(); err != nil { // which syncs
		return err
	} else if err := Touch(OS{}, a.path(index+1)); err != nil {
		return err
	}
	a.batch.Clear()
	a.bypassed = false
	return a.openLibrary()
}

// Framed returns the bytes that an entry of that size takes in its segment.
func Framed(size int) int {
	var prefix [binary.MaxVarintLen64]byte
	return binary.PutUvarint(prefix[:], uint64(size)) + size
}

// forgetSealed frees what the library holds in memory for sealed segments.
func (a *appender) forgetSealed() error {
	a.rolls++
	if a.rolls%reopenEvery != 0 {
		return a.log.ClearCache()
	}
	if err := a.log.Close(); err != nil {
		return err
	}
	return a.openLibrary()
}

func (a *appender) Sync() error {
	a.started = a.size
	a.noteSync()
	return syncData(a.file)
}

func (a *appender) Close() error { return errors.Join(a.log.Close(), a.file.Close(), a.direct.close()) }
