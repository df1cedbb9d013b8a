// Package slab makes many short strings with few allocations. It imports no other package of Weir's.
package slab

import "strings"

// chunkSize is the most memory that a short string keeps alive.
const chunkSize = 2 << 10

// Strings cuts strings out of shared chunks, which start small. The zero value is
// ready. It is not safe for concurrent use, but the strings are.
type Strings struct {
	chunk strings.Builder
	last  string
}

// Of returns text as a string. A repeat of the one before takes no memory.
func (s *Strings) Of(text []byte) string {
	if len(text) > chunkSize {
		return string(text)
	} else if string(text) == s.last {
		return s.last
	}
	if size := s.chunk.Cap(); size-s.chunk.Len() < len(text) {
		s.chunk.Reset()
		s.chunk.Grow(max(len(text), min(2*size, chunkSize)))
	}
	start := s.chunk.Len()
	s.chunk.Write(text)
	s.last = s.chunk.String()[start:]
	return s.last
}
