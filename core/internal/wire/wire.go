// Package wire reads and writes the values that effects and blocks are made of. Of Weir's
// packages it may import sorted.
//
//	number  unsigned LEB128
//	bytes   | length: number | the bytes |
//	fields  | pairs: number | name: bytes | value: bytes | ...
//	ids     | run | run | ... | 0: number |
//	run     | count: number | ms - previous run's ms: number | first seq: number |
//
// A run is count IDs with one ms and consecutive sequence numbers. The
// subtraction wraps around, so runs may come in any order.
package wire

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/weirmq/weir/core/internal/sorted"
)

// AppendBytes appends b with its length.
func AppendBytes[T string | []byte](dst []byte, b T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// NumberSize returns the length of n's encoding.
func NumberSize(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

// FieldsSize returns the length of the encoding of a flat list of names and values.
func FieldsSize(flat [][]byte) int {
	size := NumberSize(uint64(len(flat) / 2))
	for _, b := range flat {
		size += NumberSize(uint64(len(b))) + len(b)
	}
	return size
}

// AppendNumbers appends each number.
func AppendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// Flag returns 1 for true and 0 for false.
func Flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// AppendFields appends a flat list of names and values in the fields encoding, wrapped as
// bytes.
func AppendFields(dst []byte, flat [][]byte) []byte {
	dst = AppendNumbers(dst, uint64(FieldsSize(flat)), uint64(len(flat)/2))
	for _, b := range flat {
		dst = AppendBytes(dst, b)
	}
	return dst
}

// Field returns the value of the first field with that name.
func Field(fields []byte, name string) ([]byte, bool) {
	r := Reader{Rest: fields}
	for r.Number(); len(r.Rest) > 0; {
		if n, value := r.Bytes(), r.Bytes(); string(n) == name {
			return value, true
		}
	}
	return nil, false
}

// AppendIDs appends ids as runs.
func AppendIDs(dst []byte, ids []sorted.Key) []byte {
	var ms uint64
	for len(ids) > 0 {
		first, n := ids[0], 1
		for n < len(ids) && ids[n] == (sorted.Key{Ms: first.Ms, Seq: first.Seq + uint64(n)}) {
			n++
		}
		dst = AppendNumbers(dst, uint64(n), first.Ms-ms, first.Seq)
		ms, ids = first.Ms, ids[n:]
	}
	return append(dst, 0)
}

// Reader consumes Rest. Once input runs short, Bad is set and every read
// returns a zero value.
type Reader struct {
	Rest []byte
	Bad  bool
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.Rest, r.Bad = nil, true }

// Number reads an unsigned number.
func (r *Reader) Number() uint64 {
	if len(r.Rest) > 0 && r.Rest[0] < 0x80 {
		n := r.Rest[0]
		r.Rest = r.Rest[1:]
		return uint64(n)
	}
	if len(r.Rest) >= 8 { // every entry starts with a time, which takes six bytes
		word := binary.LittleEndian.Uint64(r.Rest)
		if ends := ^word & 0x8080808080808080; ends != 0 {
			r.Rest = r.Rest[bits.TrailingZeros64(ends)/8+1:]
			word &= ends ^ (ends - 1)
			// Close the gaps between the groups of 7 bits: in pairs, then fours, then all eight.
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			return word&0x000000000fffffff | word&0x0fffffff00000000>>4
		}
	}
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Int reads a signed number, stored as its two's complement.
func (r *Reader) Int() int64 { return int64(r.Number()) }

// ID reads two numbers.
func (r *Reader) ID() sorted.Key { return sorted.Key{Ms: r.Number(), Seq: r.Number()} }

// Bytes reads a length and that many bytes, which alias the input.
func (r *Reader) Bytes() []byte {
	n := r.Number()
	if n > uint64(len(r.Rest)) {
		r.Fail()
		return nil
	}
	b := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return b
}

// IDs reads a list of runs, and fails on more than limit IDs.
func (r *Reader) IDs(limit int64) iter.Seq[sorted.Key] {
	return func(yield func(sorted.Key) bool) {
		var ms uint64
		for n := r.Number(); n > 0; n = r.Number() {
			ms += r.Number()
			seq := r.Number()
			if r.Bad || n > uint64(limit) {
				r.Fail()
				return
			}
			limit -= int64(n)
			for i := range n {
				if !yield(sorted.Key{Ms: ms, Seq: seq + i}) {
					return
				}
			}
		}
	}
}

// Skip reads past values: n for a number, b for bytes and i for ids.
func (r *Reader) Skip(shape string) {
	for _, value := range shape {
		switch value {
		case 'n':
			r.Number()
		case 'b':
			r.Bytes()
		case 'i':
			for r.Number() > 0 {
				r.ID()
			}
		}
	}
}
