package disk

import (
	"encoding/binary"
	"os"

	tidwall "github.com/tidwall/wal"
)

// reopenEvery is how many segments are sealed before the library is closed and reopened.
// The library remembers every segment that it has seen, even those that Weir has deleted,
// so its memory would otherwise grow without limit.
const reopenEvery = 1024

// appender writes through the log library. It never uses the library to read, because that
// panics on a missing segment. It never uses it to truncate, because that rewrites a segment
// and then renames and deletes files without syncing the directory in between.
type appender struct {
	dir         string
	segmentSize int
	log         *tidwall.Log
	file        **os.File     // of the newest segment
	batch       tidwall.Batch // used in place of the library's own, so that a huge one can be freed
	size        int           // of the newest segment; the library does not say when it rolls
	started     int           // how many of those bytes the kernel has been asked to write
	rolls       int
	buffer      []byte // reused as the library's copy of each new segment
}

// OpenAppender implements [FS].
func (OS) OpenAppender(tail Tail) (Appender, error) {
	a := &appender{dir: tail.Dir, segmentSize: tail.SegmentSize, size: tail.Size}
	if err := a.open(); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *appender) open() error {
	log, err := tidwall.Open(a.dir, &tidwall.Options{
		NoSync:           true,
		SegmentSize:      a.segmentSize,
		SegmentCacheSize: 1,
		AllowEmpty:       true,
		DirPerms:         dirMode,
		FilePerms:        fileMode,
	})
	if err == nil {
		a.log, a.file = log, tailFile(log)
	}
	return err
}

func (a *appender) Append(index uint64, entry []byte) (bool, error) {
	if a.size-a.started >= writeBehind {
		startWriting(*a.file, a.started, a.size)
		a.started = a.size
	}
	a.batch.Write(index, entry)
	err := a.log.WriteBatch(&a.batch)
	if len(entry) > a.segmentSize {
		a.batch = tidwall.Batch{}
	}
	if err != nil {
		return false, err
	}
	if a.size += Framed(entry); a.size < a.segmentSize {
		return false, nil
	}
	a.size, a.started = 0, 0
	if err := a.forgetSealed(); err != nil || len(entry) > a.segmentSize {
		return true, err
	}
	if a.buffer == nil {
		a.buffer = make([]byte, 0, a.segmentSize*3/2)
	}
	*tailBuffer(a.log) = a.buffer
	return true, nil
}

// writeBehind is how many unsynced bytes may build up before the appender asks the kernel to
// start writing them. Every reply waits for the sync that seals a segment, and this keeps
// that sync short.
const writeBehind = 256 << 10

// Framed returns the bytes that an entry takes in its segment.
func Framed(entry []byte) int {
	var prefix [binary.MaxVarintLen64]byte
	return binary.PutUvarint(prefix[:], uint64(len(entry))) + len(entry)
}

// forgetSealed frees what the library holds in memory for sealed segments.
func (a *appender) forgetSealed() error {
	if a.rolls++; a.rolls%reopenEvery != 0 {
		return a.log.ClearCache()
	}
	if err := a.log.Close(); err != nil {
		return err
	}
	return a.open()
}

func (a *appender) Sync() error {
	a.started = a.size
	return syncData(*a.file)
}

func (a *appender) Close() error { return a.log.Close() }
