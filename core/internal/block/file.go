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

	// mu guards pieces. It is also held while their cold parts are read, because the files of
	// those parts may be deleted once this file is written.
	mu     sync.RWMutex
	pieces []piece // what it will hold, until it is written
}

// piece is a block that is planned for a file but not yet written, with the blocks that it is
// merged from.
type piece struct {
	offset, size uint32
	parts        []part
}

// part is one source of a piece: a hot block's body, or a cold block's location.
type part struct {
	body *body
	location
}

// location is where a cold block is stored.
type location struct {
	file         *file
	offset, size uint32
}

func (s location) extent() checkpoint.Extent {
	return checkpoint.Extent{File: s.file.Number, Offset: int64(s.offset), Size: int(s.size)}
}

// piece returns the planned block at this location, or nil if the file has been written. The
// caller holds the file's lock.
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

// inMemory returns the body if it is available without reading the disk, or nil.
func (s location) inMemory() *body {
	if b := s.file.store.cache.get(s); b != nil || !s.file.mu.TryRLock() {
		return b
	}
	defer s.file.mu.RUnlock()
	return s.piece().whole()
}

// load returns the body, which must have at least n entries. The caller must be counted in the
// file's readers.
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
