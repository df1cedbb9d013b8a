// Package block keeps a stream's entries packed in blocks of bytes.
//
// A block's body is its entries back to back, in the terms of package wire:
//
//	| ms - base: number | seq: number | fields, wrapped as bytes |
//
// The base is 0 for the first entry, and that entry's ms for the others.
// Bytes once written never change, so a reply can read them while the stream
// goes on. Deletions are recorded beside the body.
package block

import (
	"encoding/binary"
	"errors"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

const (
	// targetSize is the most bytes in a block, unless it is one larger entry.
	targetSize = 32 << 10
	// maxEntries is the most entries in a block.
	maxEntries = 512
)

// Body holds a block's entries. Its slices keep their length for life: the
// block counts how much of them is filled, and replaces the Body to grow.
type Body struct {
	data    []byte
	offsets []uint16 // where each entry starts
	base    uint64
}

// Parse indexes the n entries of a stored body. It keeps data.
func Parse(data []byte, n int) (*Body, error) {
	if n < 1 || n > maxEntries {
		return nil, errors.New("a block has an impossible number of entries")
	}
	b := &Body{data: data, offsets: make([]uint16, n)}
	r := wire.Reader{Rest: data}
	for i := range n {
		offset := len(data) - len(r.Rest)
		id := r.ID()
		if r.Bytes(); r.Bad || offset >= targetSize {
			return nil, errors.New("a block's entries do not fit its bytes")
		}
		if i == 0 {
			b.base = id.Ms
		}
		b.offsets[i] = uint16(offset)
	}
	return b, nil
}

func (b *Body) reader(i int) (sorted.Key, wire.Reader) {
	r := wire.Reader{Rest: b.data[b.offsets[i]:]}
	id := r.ID()
	if i > 0 {
		id.Ms += b.base
	}
	return id, r
}

func (b *Body) id(i int) sorted.Key {
	id, _ := b.reader(i)
	return id
}

func (b *Body) entry(i int) (id sorted.Key, fields []byte) {
	id, r := b.reader(i)
	return id, r.Bytes()
}

// put writes entry i at offset, where the caller has made room.
func (b *Body) put(i, offset int, ms, seq uint64, fields []byte) {
	b.offsets[i] = uint16(offset)
	wire.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(b.data[:offset], ms), seq), fields)
}

// resized returns a copy with room for size bytes and that many entries.
func (b *Body) resized(size, entries int) *Body {
	to := &Body{data: make([]byte, size), offsets: make([]uint16, entries), base: b.base}
	copy(to.data, b.data)
	copy(to.offsets, b.offsets)
	return to
}

func entrySize(ms, seq uint64, fields []byte) int {
	return wire.NumberSize(ms) + wire.NumberSize(seq) + wire.NumberSize(uint64(len(fields))) + len(fields)
}
