package disk

import (
	"encoding/binary"
	"os"

	tidwall "github.com/tidwall/wal"
)

// reopenEvery is the number of rolls after which the library is opened afresh.
// It keeps a record of every segment that it has seen, and is not told when
// one is unlinked.
const reopenEvery = 1024

// appender drives the log library. The library is never asked to read, since it
// panics on a missing segment, nor to truncate, since it rewrites a segment and
// then renames and unlinks with no directory sync in between.
type appender struct {
	dir         string
	segmentSize int
	log         *tidwall.Log
	file        **os.File     // of the newest segment
	batch       tidwall.Batch // ours, so that a huge one can be let go
	size        int           // of the newest segment; the library does not say when it rolls
	started     int           // how much of that the disk has been asked to take
	rolls       int
	buffer      []byte // lent to the library for each new segment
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

// writeBehind is how many unsynced bytes are sent on their way to the disk, so that the
// sync which seals a segment, and which every reply waits for, has little left to do.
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
