package block

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// file is a block file, from the moment that a checkpoint plans it.
type file struct {
	checkpoint.File
	store *Store
	// trusted says that this process wrote the file, so its blocks may be read and merged
	// without checking the file first.
	trusted, damaged, moving bool
	staying                  staying // while it is moving
	// copies counts the live blocks that an unfinished plan takes from it.
	copies int
	// released says that the file was deleted before startup. The checkpoint still lists its
	// blocks, and replaying the log should remove them.
	released bool
	// missing counts the live blocks whose space was freed before startup.
	missing int

	// readers counts the users outside the engine's lock that may still read the file.
	readers atomic.Int64

	// mu guards the piece of each of its locations. It is also held while their cold parts are
	// read, because the files of those parts may be deleted once this file is written.
	mu     sync.RWMutex
	pieces []*piece // what it will hold, until it is written
	length int64    // set by writing it; Size and Live are 0 until Store.Finish
}

// piece is a block that is planned for a file but not yet written, with the blocks that it is
// merged from.
type piece struct {
	parts []part
	saved block  // the block as the plan records it
	key   []byte // of that record, or nil if the block was removed before the plan ended
}

// part is one source of a piece: a hot block's body, or a cold block's location.
type part struct {
	body *body
	*location
	size uint32 // bytes of the body in use
}

// location is where a cold block is stored. Each stored block has one, so pointers to it
// identify the block.
type location struct {
	file  *file
	piece *piece // until the file is written
	size  uint32 // of the body
	// offset is that of the frame, and stored the size of its payload. Writing the file sets them.
	// They may be read once piece is nil, or under the engine's lock after Store.Finish.
	offset, stored uint32
}

func (s *location) compressed() bool { return s.stored < s.size }

// frameSize returns the bytes that the block takes in its file.
func (s *location) frameSize() int64 { return int64(s.stored) + checkpoint.FrameSize }

// whole returns the piece's body if it is one hot block.
func (p *piece) whole() *body {
	if p == nil || len(p.parts) > 1 {
		return nil
	}
	return p.parts[0].body
}

// appendTo appends the piece's bytes.
func (p *piece) appendTo(dst []byte) ([]byte, error) {
	for _, part := range p.parts {
		b := part.body
		if b == nil {
			b = part.file.store.cache.get(part.location)
		}
		if b != nil {
			dst = append(dst, b.data[:part.size]...)
		} else if data, err := part.readBody(); err == nil {
			dst = append(dst, data...)
		} else {
			return nil, err
		}
	}
	return dst, nil
}

// inMemory returns the body if it is available without reading the disk, or nil.
func (s *location) inMemory() *body {
	if b := s.file.store.cache.get(s); b != nil || !s.file.mu.TryRLock() {
		return b
	}
	defer s.file.mu.RUnlock()
	return s.piece.whole()
}

// load returns the body, which must have at least n entries. The caller must be counted in the
// file's readers.
func (s *location) load(n int) (*body, error) {
	if b := s.inMemory(); b != nil {
		return b, nil
	}
	b, err := s.loadUncached(n)
	if err == nil {
		s.file.store.cache.put(s, b)
	}
	return b, err
}

// loadUncached is load for a body that is not worth a place in the cache.
func (s *location) loadUncached(n int) (*body, error) {
	if b := s.inMemory(); b != nil {
		return b, nil
	}
	data, err := s.read()
	if err != nil {
		return nil, err
	}
	b, err := parse(data)
	if err == nil && len(b.offsets) < n {
		err = fmt.Errorf("it has %d entries instead of %d", len(b.offsets), n)
	}
	if err != nil {
		return nil, s.damaged(err)
	}
	return b, nil
}

func (s *location) read() ([]byte, error) {
	s.file.mu.RLock()
	if p := s.piece; p != nil {
		defer s.file.mu.RUnlock()
		return p.appendTo(make([]byte, 0, s.size))
	}
	s.file.mu.RUnlock()
	return s.readBody()
}

// readBody reads the body from a file that has been written.
func (s *location) readBody() ([]byte, error) {
	data, err := s.readStored()
	if err != nil || !s.compressed() {
		return data, err
	}
	if data, err = decompress(data, int(s.size)); err != nil {
		return nil, s.damaged(err)
	}
	return data, nil
}

func (s *location) readStored() ([]byte, error) {
	return s.file.store.options.Reader.ReadBlock(checkpoint.Extent{File: s.file.Number, Offset: int64(s.offset), Size: int(s.stored)})
}

func (s *location) damaged(problem error) error {
	return fmt.Errorf("the block at offset %d of block file %d is damaged: %w", s.offset, s.file.Number, problem)
}
