package checkpoint

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// Kind says what a Section does to the state before it.
type Kind byte

// These numbers are stored.
const (
	// Put sets a key's value.
	Put Kind = 1
	// Delete removes a key.
	Delete Kind = 2
	// DeleteTree removes a key and all that start with it. None of them is ever used again.
	// It also overrides a change to a longer key in the same Sections.
	DeleteTree Kind = 3
)

// Section is one change to the engine's state, which is a map from keys to values.
type Section struct {
	Kind       Kind
	Key, Value []byte
}

// Sections collects changes. The zero value is empty.
type Sections struct {
	chunks    [][]byte // keys and values, which never move once added
	locations [][]location
	sorted    []location
}

type location struct {
	chunk, offset, keySize, valueSize uint32
	kind                              Kind
}

// The engine holds its lock while it adds sections. Memory is therefore allocated in
// chunks, so that growing never copies what has been added.
const (
	chunkSize         = 256 << 10
	locationsPerSlice = 4096
)

// Add copies a change. Of several to one key, the last counts.
func (s *Sections) Add(kind Kind, key, value []byte) {
	size := len(key) + len(value)
	if n := len(s.chunks); n == 0 || len(s.chunks[n-1])+size > cap(s.chunks[n-1]) {
		s.chunks = append(s.chunks, make([]byte, 0, max(size, min(chunkSize, 4096<<min(n, 8)))))
	}
	if n := len(s.locations); n == 0 || len(s.locations[n-1]) == locationsPerSlice {
		s.locations = append(s.locations, make([]location, 0, min(n, 1)*locationsPerSlice))
	}
	chunk, locations := &s.chunks[len(s.chunks)-1], &s.locations[len(s.locations)-1]
	*locations = append(*locations, location{uint32(len(s.chunks) - 1), uint32(len(*chunk)), uint32(len(key)), uint32(len(value)), kind})
	*chunk = append(append(*chunk, key...), value...)
}

func (s *Sections) at(p location) Section {
	b := s.chunks[p.chunk][p.offset:]
	return Section{p.kind, b[:p.keySize], b[p.keySize : p.keySize+p.valueSize]}
}

// Sorted yields the changes in the order of their keys, each key once.
func (s *Sections) Sorted() iter.Seq[Section] {
	if s.locations != nil {
		s.sorted, s.locations = slices.Concat(append(s.locations, s.sorted)...), nil
		slices.SortFunc(s.sorted, func(a, b location) int {
			if order := bytes.Compare(s.at(a).Key, s.at(b).Key); order != 0 {
				return order
			}
			return cmp.Or(cmp.Compare(b.chunk, a.chunk), cmp.Compare(b.offset, a.offset)) // the latest first
		})
		s.sorted = slices.CompactFunc(s.sorted, func(a, b location) bool { return bytes.Equal(s.at(a).Key, s.at(b).Key) })
	}
	return func(yield func(Section) bool) {
		for _, p := range s.sorted {
			if !yield(s.at(p)) {
				return
			}
		}
	}
}
