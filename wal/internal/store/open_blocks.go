package store

// A read of a single entry costs less than opening a file or switching goroutines does. So the block files that such
// reads want stay open for a while, and are read at once whenever the page cache has the block.

import (
	"sync"
	"time"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/frame"
)

const (
	// mostOpen bounds the block files that stay open.
	mostOpen = 16
	// openFor is how long they do, after which others get their turn.
	openFor = time.Second
)

// openBlocks has the block files that stay open. It is safe for concurrent use, and never waits for the disk under its lock.
type openBlocks struct {
	mu     sync.Mutex
	wanted uint64 // the file that ReadCachedBlock last found closed
	files  map[uint64]disk.CachedReader
}

// ReadCachedBlock implements [checkpoint.Store]. It leaves damage for ReadBlock to report.
func (s *Store) ReadCachedBlock(e checkpoint.Extent) ([]byte, bool) {
	b := frameBuffer(e)
	if !s.open.read(e, b) {
		return nil, false
	}
	return frame.Identity{Magic: frame.Blocks, LogID: s.id, Number: e.File}.Payload(e.Offset, b)
}

func (o *openBlocks) read(e checkpoint.Extent, into []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	f := o.files[e.File]
	if f == nil {
		o.wanted = e.File
	}
	return f != nil && f.ReadCached(into, e.Offset)
}

// keep takes over a file that has just been read, if it is wanted and there is room.
func (o *openBlocks) keep(number uint64, f disk.Reader) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	cached, ok := f.(disk.CachedReader)
	if !ok || number != o.wanted || o.files[number] != nil || len(o.files) >= mostOpen {
		return false
	} else if o.files == nil {
		o.files = map[uint64]disk.CachedReader{}
		time.AfterFunc(openFor, o.closeAll)
	}
	o.files[number] = cached
	return true
}

func (o *openBlocks) closeAll() {
	o.mu.Lock()
	files := o.files
	o.files, o.wanted = nil, 0
	o.mu.Unlock()
	for _, f := range files {
		_ = f.Close() // it was only read
	}
}
