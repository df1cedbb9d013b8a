package block

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// file is a block file, from the moment that a checkpoint plans it.
type file struct {
	checkpoint.File
	store *Store
	// trusted says that this process wrote it, so that its blocks may be read
	// again to be merged without checking it first.
	trusted, damaged, moving bool
	staying                  staying // while it is moving
	// copies counts the live blocks that an unfinished plan takes from it.
	copies int
	// released says that it was gone before the start, and only the log can say that
	// its blocks are too.
	released bool
	// missing counts the live blocks whose places were released before the start.
	missing int

	// readers counts those outside the engine who may yet read it.
	readers atomic.Int64

	// mu guards pieces, and is held to read their cold parts, whose files may go
	// once this one is written.
	mu     sync.RWMutex
	pieces []piece // what it will hold, until it is written
}

// piece is a block that has a place in a file, and the blocks that it is made of.
type piece struct {
	offset, size uint32
	parts        []part
}

// part is a hot block's body, or else where a cold block lies.
type part struct {
	body *body
	location
}

// location is where a cold block lies.
type location struct {
	file         *file
	offset, size uint32
}

func (s location) extent() checkpoint.Extent {
	return checkpoint.Extent{File: s.file.Number, Offset: int64(s.offset), Size: int(s.size)}
}

// piece returns what the spot is made of while its file is unwritten, or nil.
// The caller holds the file's lock.
func (s location) piece() *piece {
	i, ok := slices.BinarySearchFunc(s.file.pieces, s.offset, func(p piece, offset uint32) int { return cmp.Compare(p.offset, offset) })
	if !ok {
		return nil
	}
	return &s.file.pieces[i]
}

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
		} else if data, err := part.file.store.options.Reader.ReadBlock(part.extent()); err == nil {
			dst = append(dst, data...)
		} else {
			return nil, err
		}
	}
	return dst, nil
}

// inMemory returns the body if that takes no disk, or nil.
func (s location) inMemory() *body {
	if b := s.file.store.cache.get(s); b != nil || !s.file.mu.TryRLock() {
		return b
	}
	defer s.file.mu.RUnlock()
	return s.piece().whole()
}

// load returns a body of at least n entries. The caller is one of the file's readers.
func (s location) load(n int) (*body, error) {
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
		return nil, fmt.Errorf("the block at offset %d of block file %d is damaged: %w", s.offset, s.file.Number, err)
	}
	s.file.store.cache.put(s, b)
	return b, nil
}

func (s location) read() ([]byte, error) {
	s.file.mu.RLock()
	if p := s.piece(); p != nil {
		defer s.file.mu.RUnlock()
		return p.appendTo(make([]byte, 0, s.size))
	}
	s.file.mu.RUnlock()
	return s.file.store.options.Reader.ReadBlock(s.extent())
}
