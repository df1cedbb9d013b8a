// Package disk is the interface between Weir's storage code and the operating system. Every
// file operation of package wal, and every call into the log library, goes through an [FS].
// A test can therefore observe an operation, make it fail, or simulate a power cut.
//
// It imports no other package of Weir's, and is the only one that may import the log
// library, tidwall/wal.
package disk

import (
	"io"
	"time"
)

// Setup chooses what a data directory is kept on. It is for this module's tests.
type Setup struct {
	// FS is the file system. Nil means [OS].
	FS FS
	// SegmentSize is the length at which a log segment is sealed. Zero means
	// 4 MiB, which is also the most that it may be.
	SegmentSize int
	// RecordEvery is how soon the log records its synced index in the background.
	// Zero means 50 ms.
	RecordEvery time.Duration
}

// FS is a file system, safe for concurrent use. A change to a file's bytes is
// durable after File.Sync; a change to a directory's entries is durable after
// SyncDir on that directory.
type FS interface {
	// Mkdir creates one directory. The error matches fs.ErrExist if the name is
	// taken and fs.ErrNotExist if the parent is missing.
	Mkdir(path string) error
	// List returns the names in a directory, sorted.
	List(path string) ([]string, error)
	// Open opens a file for reading.
	Open(path string) (Reader, error)
	// Edit opens an existing file for writing.
	Edit(path string) (File, error)
	// Create opens a file for writing, creating or emptying it.
	Create(path string) (File, error)
	// CreateDirect is Create for a file whose writes bypass the page cache. The
	// memory, length and offset of each must be multiples of [Alignment]. The
	// error matches errors.ErrUnsupported where there is no such thing.
	CreateDirect(path string) (File, error)
	// Link gives a file a second name, in any directory. Not every file system can.
	Link(from, to string) error
	// Rename atomically gives a file another name in the same directory.
	Rename(from, to string) error
	// Remove unlinks a file.
	Remove(path string) error
	// SyncDir makes a directory's entries durable.
	SyncDir(path string) error
	// FreeSpace returns the bytes that the disk which holds path can still take.
	FreeSpace(path string) (int64, error)
	// Reserve starts an empty reservation on the disk that holds dir. The error of
	// this or of Resize matches errors.ErrUnsupported where there is no such thing.
	Reserve(dir string) (Reservation, error)
	// Lock takes an exclusive lock on the file at path, creating it if need be.
	// It does not wait: ok is false if someone else holds the lock.
	Lock(path string) (lock io.Closer, ok bool, err error)
	// OpenAppender continues the log that tail describes.
	OpenAppender(tail Tail) (Appender, error)
}

// Reservation is disk space that nothing else can use. Resize, Close and the end of the
// process give it back.
type Reservation interface {
	io.Closer
	// Resize takes or gives back space. After an error the size is as it was.
	Resize(size int64) error
}

// Reader is a file open for reading.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() (int64, error)
}

// CachedReader is a Reader that can read without waiting for the disk. On Linux, those of [OS] are.
type CachedReader interface {
	Reader
	// ReadCached fills data if the page cache has all of it, and reports whether it did.
	ReadCached(data []byte, offset int64) bool
}

// File is a file open for writing. A write that lies within one sector of
// [SectorSize] bytes and does not grow the file survives a power cut whole or
// not at all.
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// SectorSize is the smallest unit that a disk writes atomically.
const SectorSize = 512

// Tail describes a log's newest segment. The segment must exist, hold only
// whole entries, and be smaller than SegmentSize.
type Tail struct {
	Dir         string // the folder of segments
	First       uint64 // the index that the segment is named after
	Size        int    // its length in bytes
	SegmentSize int    // the length at which a segment is sealed
}

// Appender writes entries after the last entry of a log. It overwrites any padding that was
// added after it was opened. After an error, only Close may be called.
type Appender interface {
	// Append hands an entry, given in two parts, to the operating system and keeps neither.
	// If that fills the segment, Append syncs it, creates an empty one named after
	// index+1 and reports rolled. The new directory entry is not yet durable.
	Append(index uint64, header, batch []byte) (rolled bool, err error)
	// Sync makes the newest segment's bytes durable.
	Sync() error
	// Close releases the segment. It promises no durability.
	Close() error
}
