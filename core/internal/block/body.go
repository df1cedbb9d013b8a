// Package block keeps streams' entries packed in blocks of bytes. Of Weir's packages it may
// import sorted, wire and internal/storage/checkpoint, whose interfaces do its I/O.
//
// A block's body is a sequence of entries, in the encoding of package wire:
//
//	| ms: number | seq: number | fields, wrapped as bytes |
//
// Written bytes never change, so a reply can read them while the stream is being modified.
// Concatenating two bodies gives a valid body. Deletions are recorded outside the body.
//
// A block is hot while its body is only in memory, and cold once a checkpoint
// has given it a place in a file.
package block

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// targetSize is the most bytes in a block, unless it is one larger entry.
	targetSize = 32<<10 - checkpoint.FrameSize
	// maxSize is the most bytes in any block. The log holds no larger entry.
	maxSize = 1 << 30
	// maxEntries is the most entries in a block.
	maxEntries = 512
)

// body holds a block's entries. Its slices never change length: the block tracks how much of
// them is filled, and replaces the body when it needs more room.
type body struct {
	data    []byte
	offsets []uint16 // where each entry starts
}

// parse indexes a stored body. It keeps data.
func parse(data []byte) (*body, error) {
	var offsets [maxEntries]uint16
	n := 0
	for r := (wire.Reader{Rest: data}); len(r.Rest) > 0; n++ {
		offset := len(data) - len(r.Rest)
		r.ID()
		if r.Bytes(); r.Bad || offset >= targetSize || n == maxEntries {
			return nil, errors.New("its entries do not fit its bytes")
		}
		offsets[n] = uint16(offset)
	}
	return &body{data, append([]uint16(nil), offsets[:n]...)}, nil
}

// cost is about the memory that b takes.
func (b *body) cost() int64 { return int64(len(b.data)+2*len(b.offsets)) + 160 }

func (b *body) id(i int) sorted.Key {
	r := wire.Reader{Rest: b.data[b.offsets[i]:]}
	return r.ID()
}

func (b *body) entry(i int) (id sorted.Key, fields []byte) {
	r := wire.Reader{Rest: b.data[b.offsets[i]:]}
	return r.ID(), r.Bytes()
}

// seek returns the index of the first of n entries whose ID is not below id.
func (b *body) seek(n int, id sorted.Key) int {
	return sort.Search(n, func(i int) bool { return !b.id(i).Less(id) })
}

// put writes entry i at offset, where the caller has made room.
func (b *body) put(i, offset int, id sorted.Key, fields []byte) {
	b.offsets[i] = uint16(offset)
	wire.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(b.data[:offset], id.Ms), id.Seq), fields)
}

// resized returns a copy with room for size bytes and that many entries.
func (b *body) resized(size, entries int) *body {
	to := &body{data: make([]byte, size), offsets: make([]uint16, entries)}
	copy(to.data, b.data)
	copy(to.offsets, b.offsets)
	return to
}

// EntrySize returns the bytes that an entry takes, given the size of its encoded fields.
func EntrySize(id sorted.Key, fields int) int {
	return wire.NumberSize(id.Ms) + wire.NumberSize(id.Seq) + wire.NumberSize(uint64(fields)) + fields
}
