// Package bitset is a set of ordinals that takes one bit for each, in chunks of 512. A chunk
// takes 80 bytes, and an empty chunk is not stored. Of Weir's packages it may import sorted
// and wire.
//
// A saved page is a sequence of chunks, in the encoding of package wire:
//
//	| first ordinal / 512 | 8 numbers of 64 bits, lowest ordinals first |
package bitset

import (
	"iter"
	"math/bits"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

const chunkSize = 512

type chunk [chunkSize / 64]uint64

func (c *chunk) len() (n int64) {
	for _, word := range c {
		n += int64(bits.OnesCount64(word))
	}
	return n
}

func keyOf(ordinal uint64) sorted.Key { return sorted.Key{Seq: ordinal / chunkSize} }

// Set is ready to use as its zero value.
type Set struct {
	chunks sorted.Map[chunk]
	len    int64
}

// Len returns the number of ordinals.
func (s *Set) Len() int64 { return s.len }

// Has reports whether an ordinal is in the set.
func (s *Set) Has(ordinal uint64) bool {
	c := s.chunks.Get(keyOf(ordinal))
	return c != nil && c[ordinal%chunkSize/64]>>(ordinal%64)&1 == 1
}

// Next returns the first ordinal at or after from.
func (s *Set) Next(from uint64) (uint64, bool) {
	for key, c := range s.chunks.From(keyOf(from)) {
		for i, word := range c {
			first := key.Seq*chunkSize + uint64(64*i)
			if from > first {
				word = word >> (from - first) << (from - first)
			}
			if word != 0 {
				return first + uint64(bits.TrailingZeros64(word)), true
			}
		}
	}
	return 0, false
}

// Last returns the greatest ordinal, or 0 if the set is empty.
func (s *Set) Last() (last uint64) {
	if key, ok := s.chunks.Last(); ok {
		for i, word := range s.chunks.Get(key) {
			if word != 0 {
				last = key.Seq*chunkSize + uint64(64*i+bits.Len64(word)-1)
			}
		}
	}
	return last
}

// Count returns how many of the ordinals first to last are in the set.
func (s *Set) Count(first, last uint64) (n int64) {
	for key, c := range s.chunks.From(keyOf(first)) {
		for i, word := range c {
			lowest := key.Seq*chunkSize + uint64(64*i)
			if lowest > last {
				return n
			} else if last-lowest < 63 {
				word &= 1<<(last-lowest+1) - 1
			}
			n += int64(bits.OnesCount64(word >> (max(first, lowest) - lowest)))
		}
	}
	return n
}

// Add adds those of the ordinals [from, to) that pick accepts.
func (s *Set) Add(from, to uint64, pick func(ordinal uint64) bool) {
	for from < to {
		s.edit(keyOf(from), func(c *chunk) {
			for end := min(to, from-from%chunkSize+chunkSize); from < end; from++ {
				if pick(from) {
					c[from%chunkSize/64] |= 1 << (from % 64)
				}
			}
		})
	}
}

// Insert adds one ordinal, faster than Add.
func (s *Set) Insert(ordinal uint64) {
	word, bit := ordinal%chunkSize/64, uint64(1)<<(ordinal%64)
	if c := s.chunks.Edit(keyOf(ordinal)); c == nil {
		var first chunk
		first[word] = bit
		s.chunks.Put(keyOf(ordinal), first)
		s.len++
	} else if c[word]&bit == 0 {
		c[word] |= bit
		s.len++
	}
}

// AddFrom adds the ordinals that other has in [from, to). If pick is not nil, it adds only those
// that pick accepts.
func (s *Set) AddFrom(other *Set, from, to uint64, pick func(ordinal uint64) bool) {
	for ; from < to; from += chunkSize - from%chunkSize {
		theirs := other.chunks.Get(keyOf(from))
		if theirs == nil {
			continue
		}
		s.edit(keyOf(from), func(c *chunk) {
			for i, word := range theirs {
				lowest := from - from%chunkSize + uint64(64*i)
				word &= below(to, lowest) &^ below(from, lowest)
				for rest := word; pick != nil && rest != 0; rest &= rest - 1 {
					if bit := bits.TrailingZeros64(rest); !pick(lowest + uint64(bit)) {
						word &^= 1 << bit
					}
				}
				c[i] |= word
			}
		})
	}
}

// below returns the bits for the ordinals below end, in the word that starts at lowest.
func below(end, lowest uint64) uint64 { return 1<<(max(end, lowest)-lowest) - 1 }

// Remove removes the ordinals first to last, and returns how many were in the set.
func (s *Set) Remove(first, last uint64) int64 {
	before := s.len
	for at, ok := s.Next(first); ok && at <= last; at, ok = s.Next(at) {
		s.edit(keyOf(at), func(c *chunk) {
			for i := at % chunkSize; i <= min(last-at+at%chunkSize, chunkSize-1); i++ {
				c[i/64] &^= 1 << (i % 64)
			}
		})
	}
	return before - s.len
}

// Keep removes those of the ordinals [from, to) that pick rejects.
func (s *Set) Keep(from, to uint64, pick func(ordinal uint64) bool) {
	for at, ok := s.Next(from); ok && at < to; at, ok = s.Next(at) {
		s.edit(keyOf(at), func(c *chunk) {
			for end := min(to, at-at%chunkSize+chunkSize); at < end; at++ {
				if word, bit := &c[at%chunkSize/64], uint64(1)<<(at%64); *word&bit != 0 && !pick(at) {
					*word &^= bit
				}
			}
		})
	}
}

// All yields the ordinals in ascending order.
func (s *Set) All() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at, ok := s.Next(0); ok && yield(at); {
			at, ok = s.Next(at + 1)
		}
	}
}

// AddAll adds the ordinals of another set.
func (s *Set) AddAll(other *Set) {
	for key := range other.chunks.From(sorted.Key{}) {
		s.AddFrom(other, key.Seq*chunkSize, (key.Seq+1)*chunkSize, nil)
	}
}

func (s *Set) edit(key sorted.Key, change func(*chunk)) {
	var c chunk
	if old := s.chunks.Get(key); old != nil {
		c = *old
	}
	s.len -= c.len()
	change(&c)
	if s.len += c.len(); c == (chunk{}) {
		s.chunks.Delete(key)
	} else {
		s.chunks.Put(key, c)
	}
}

// Clear removes every ordinal.
func (s *Set) Clear() {
	s.chunks.Clear()
	s.len = 0
}

// Save calls save for each page that has changed since the last call, with no
// bytes for one that is gone. It encodes them in the memory of scratch.
func (s *Set) Save(scratch *[]byte, save func(page uint64, chunks []byte)) {
	s.chunks.Save(func(page uint64, chunks iter.Seq2[sorted.Key, *chunk]) {
		*scratch = appendChunks((*scratch)[:0], chunks)
		save(page, *scratch)
	}, func(page uint64) { save(page, nil) })
}

func appendChunks(dst []byte, chunks iter.Seq2[sorted.Key, *chunk]) []byte {
	for key, c := range chunks {
		dst = wire.AppendNumbers(wire.AppendNumbers(dst, key.Seq), c[:]...)
	}
	return dst
}

// AppendTo appends the whole set as one page.
func (s *Set) AppendTo(dst []byte) []byte { return appendChunks(dst, s.chunks.From(sorted.Key{})) }

// Read returns the set that AppendTo wrote. It reads until r is empty.
func Read(r *wire.Reader) (s Set) {
	for len(r.Rest) > 0 {
		s.edit(keyOf(r.Number()*chunkSize), func(c *chunk) {
			for i := range c {
				c[i] = r.Number()
			}
		})
	}
	return s
}

// RestorePage reads a page that Save gave. Restored must follow the last.
func (s *Set) RestorePage(page uint64, r *wire.Reader) {
	s.chunks.RestorePage(page, func(yield func(sorted.Key, chunk) bool) {
		for more := true; more && len(r.Rest) > 0; {
			key, c := sorted.Key{Seq: r.Number()}, chunk{}
			for i := range c {
				c[i] = r.Number()
			}
			s.len += c.len()
			more = yield(key, c)
		}
	})
}

// Restored reports whether the restored pages form a valid set.
func (s *Set) Restored() bool { return s.chunks.Restored() }
