package subject

import "slices"

// scanLimit is the size up to which a set finds a value by scanning, which spares most sets a map.
const scanLimit = 8

// set holds distinct values in a slice, so that a match is one copy. Adding and removing take amortised constant time.
type set[V comparable] struct {
	values []V
	index  map[V]int // each value's place in values; may be nil up to scanLimit values
}

func (s *set[V]) find(v V) int {
	if s.index == nil {
		return slices.Index(s.values, v)
	}
	if i, ok := s.index[v]; ok {
		return i
	}
	return -1
}

func (s *set[V]) add(v V) {
	if s.find(v) >= 0 {
		return
	}
	s.values = append(s.values, v)
	if s.index != nil {
		s.index[v] = len(s.values) - 1
	} else {
		s.reindex()
	}
}

func (s *set[V]) remove(v V) {
	i := s.find(v)
	if i < 0 {
		return
	}
	last := len(s.values) - 1
	s.values[i] = s.values[last]
	if s.index != nil {
		s.index[s.values[i]] = i
		delete(s.index, v)
	}
	s.values = slices.Delete(s.values, last, last+1)

	// Neither a slice nor a map gives memory back by itself.
	if len(s.values) < cap(s.values)/4 {
		s.values = append([]V(nil), s.values...)
		s.reindex()
	}
}

func (s *set[V]) reindex() {
	s.index = nil
	if len(s.values) <= scanLimit {
		return
	}
	s.index = make(map[V]int, len(s.values))
	for i, v := range s.values {
		s.index[v] = i
	}
}

func (s *set[V]) empty() bool { return len(s.values) == 0 }
