package subjectindex

import (
	"iter"
	"slices"
)

// Subject is a name and the ordinals of its entries. A nil Subject has none.
type Subject struct {
	name    string
	last    uint64   // 0 while it has no entries
	history *history // nil unless it has several
}

// history is a sorted list of ordinals. Each item is twice the ordinal, plus 1 if its entry has been removed. The
// first and last items are live.
type history struct {
	items         []uint64
	live, removed int // removed counts since the list was last copied
}

// Name returns the subject's text.
func (s *Subject) Name() string { return s.name }

// Len returns the number of entries.
func (s *Subject) Len() int64 {
	switch {
	case s == nil || s.last == 0:
		return 0
	case s.history == nil:
		return 1
	}
	return int64(s.history.live)
}

func (s *Subject) add(ordinal uint64) {
	if h := s.history; h != nil {
		h.items, h.live = append(h.items, ordinal<<1), h.live+1
	} else if s.last != 0 {
		s.history = &history{items: []uint64{s.last << 1, ordinal << 1}, live: 2}
	}
	s.last = ordinal
}

func (s *Subject) remove(ordinal uint64) {
	h := s.history
	if h == nil {
		s.last = 0
		return
	}
	h.items[h.seek(ordinal)] |= 1
	h.live, h.removed = h.live-1, h.removed+1
	for h.items[0]&1 == 1 {
		h.items = h.items[1:]
	}
	for h.items[len(h.items)-1]&1 == 1 {
		h.items = h.items[:len(h.items)-1]
	}
	if s.last = h.items[len(h.items)-1] >> 1; h.live == 1 {
		s.history = nil
	} else if h.removed > h.live {
		h.compact()
	}
}

// seek returns the position of the first item at or after an ordinal.
func (h *history) seek(ordinal uint64) int {
	if ordinal <= h.items[0]>>1 {
		return 0
	} else if ordinal > h.items[len(h.items)-1]>>1 {
		return len(h.items)
	}
	i, _ := slices.BinarySearch(h.items, ordinal<<1)
	return i
}

func (h *history) compact() {
	h.items, h.removed = slices.Clone(slices.DeleteFunc(h.items, func(item uint64) bool { return item&1 == 1 })), 0
}

// From yields the ordinals at or after one, oldest first. The loop must not change the Index.
func (s *Subject) From(ordinal uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if s.Len() == 0 || s.last < ordinal {
			return
		} else if s.history == nil {
			yield(s.last)
			return
		}
		for _, item := range s.history.items[s.history.seek(ordinal):] {
			if item&1 == 0 && !yield(item>>1) {
				return
			}
		}
	}
}

// Before returns the last ordinal below end, or 0.
func (s *Subject) Before(end uint64) uint64 {
	if s == nil {
		return 0
	} else if s.last < end {
		return s.last
	} else if h := s.history; h != nil {
		for _, item := range slices.Backward(h.items[:h.seek(end)]) {
			if item&1 == 0 {
				return item >> 1
			}
		}
	}
	return 0
}

// Newest returns the ordinal at which the newest n entries start, or 0 if there are no older ones. n is at least 1.
func (s *Subject) Newest(n int64) uint64 {
	if s.Len() <= n {
		return 0
	}
	h := s.history
	if len(h.items) > h.live {
		h.compact()
	}
	return h.items[int64(h.live)-n] >> 1
}
