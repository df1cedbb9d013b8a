// Package checkpoint defines the interfaces between the engine (package core) and the data
// directory (package wal), so that neither imports the other. The engine is a [Source]: it
// plans a checkpoint and knows what its bytes mean. A [Store] makes those bytes durable and
// knows nothing of streams.
//
// It imports no other package of Weir's, and does no I/O.
package checkpoint

// A block file is a header and then blocks, each in a frame. The engine works
// out where each block lies from the sizes of those before it.
const (
	// FileHeaderSize is the offset of a file's first frame.
	FileHeaderSize = 32
	// FrameSize is how many bytes a frame adds to its block.
	FrameSize = 8
	// MaxFileSize is as far as a block's offset reaches.
	MaxFileSize = 1<<32 - 1
)

// Extent is where a block lies.
type Extent struct {
	File uint64
	// Offset is that of the frame, and Size that of the block as it is stored there.
	Offset int64
	Size   int
	// Scratch, if not nil, is memory that ReadBlock may use for the block, if the frame fits.
	Scratch *[]byte
}

// File describes a block file. Numbers count up from 1 and are never reused.
type File struct {
	Number uint64
	// Size is the file's length, and Live that of the frames still in use.
	Size, Live int64
	// Shortened says that the file was once longer than Size. It may still be, until
	// it is truncated.
	Shortened bool
}

// Manifest describes the latest checkpoint. The zero value is that of a new directory.
type Manifest struct {
	// Index is the last batch whose effects the checkpoint holds.
	Index uint64
	// Files are in the order of their numbers.
	Files []File
	// LastFile is the greatest number that a block file has had.
	LastFile uint64
}

// Plan is a checkpoint that has yet to be written. It shares nothing that the
// engine will change, and can be written again after a failure.
type Plan struct {
	Manifest
	// Sections is the state that has changed since the checkpoint before.
	Sections *Sections
	// Blocks, if not nil, calls write with each block of the new file LastFile, in
	// order, and stops at the first error. The slice is valid during the call.
	//
	// Blocks compresses the blocks as it goes. So until it has succeeded, the size of the
	// last of Files is an estimate, and Sections lacks the places of that file's blocks.
	Blocks func(write func(block []byte) error) error
}

// Reader reads blocks, on any goroutine.
type Reader interface {
	// ReadBlock returns a block in memory of its own or in the Extent's Scratch, after checking it.
	ReadBlock(Extent) ([]byte, error)
}

// Store holds a data directory's checkpoints. ReadBlock, ReadCachedBlock, FreeSpace, Reserve and
// Unreserve may be called at any time on any goroutine. The other methods are for one goroutine
// at a time, which need not be the log's.
type Store interface {
	Reader
	// ReadCachedBlock is ReadBlock, but reports false rather than wait for the disk or fail.
	ReadCachedBlock(Extent) ([]byte, bool)
	// Manifest describes the checkpoint that is durable.
	Manifest() Manifest
	// Sections calls restore with every section of that checkpoint, in the order
	// of their keys. The slices are valid during the call.
	Sections(restore func(key, value []byte) error) error
	// Write makes a plan the durable checkpoint. The log must be durable through
	// the plan's index. Block files that the plan no longer lists stay until Remove.
	// After an error that matches syscall.ENOSPC the checkpoint before still
	// stands, and the same plan may be tried again. Any other error is final.
	Write(*Plan) error
	// CheckFile reads a whole block file, and reports damage anywhere in it.
	CheckFile(number uint64) error
	// Remove deletes a block file that the durable checkpoint does not list.
	Remove(number uint64) error
	// Shorten truncates a block file to the size that the durable checkpoint lists.
	Shorten(number uint64) error
	// FreeSpace returns the bytes that the data directory's disk can still take.
	FreeSpace() (int64, error)
	// Reserve holds size bytes of the disk against other programs, if that leaves at
	// least leave bytes free. It never lowers the reserve, which the log draws on
	// when the disk is full.
	Reserve(size, leave int64)
	// Unreserve frees up to bytes of the reserve, but keeps at least keep.
	Unreserve(bytes, keep int64)
	// Snapshot captures the durable checkpoint and every batch appended since. Unlike the
	// other methods, it must be called on the log's goroutine. It does no I/O.
	Snapshot() Snapshot
}
