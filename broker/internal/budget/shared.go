package budget

import (
	"sync/atomic"
	"unsafe"
)

// Shared is memory that the output of several connections may refer to. It counts once while any of them does.
type Shared interface {
	// Refer adds a reference with +1, and removes one with -1.
	Refer(b *Budget, sign int)
}

// Series is Shared memory that was allocated for live messages, and may grow.
type Series struct {
	references, size atomic.Int64
	counted          int // guarded by Budget.mu
}

// Size returns the bytes so far.
func (s *Series) Size() int { return int(s.size.Load()) }

// Grow adds bytes.
func (s *Series) Grow(b *Budget, bytes int) {
	if s.size.Add(int64(bytes)); s.references.Load() > 0 {
		s.recount(b)
	}
}

// Refer implements Shared.
func (s *Series) Refer(b *Budget, sign int) {
	if n := s.references.Add(int64(sign)); n == 0 || n == int64(sign) {
		s.recount(b)
	}
}

func (s *Series) recount(b *Budget) {
	b.mu.Lock()
	defer b.unlock()
	before := s.counted
	if s.counted = 0; s.references.Load() > 0 {
		s.counted = s.Size()
	}
	b.output += s.counted - before
	b.live += s.counted - before
}

// pageSize is about the size of a block, all of which one entry keeps in memory.
const pageSize = 32 << 10

// Pages is Shared memory that is known by its addresses, such as a stream's entries. So connections that have read
// the same entries share them without knowing of each other. Its user keeps the memory alive while it refers to it.
type Pages struct {
	spans []span
	pages int
}

type span struct{ first, last uintptr }

// Add includes the memory of p. It must not be called once the Pages are referred to.
func (ps *Pages) Add(p []byte) {
	if len(p) == 0 {
		return
	}
	start := uintptr(unsafe.Pointer(unsafe.SliceData(p)))
	s := span{start / pageSize, (start + uintptr(len(p)) - 1) / pageSize}
	if n := len(ps.spans); n > 0 && ps.spans[n-1].last == s.first {
		ps.spans[n-1].last = s.last
	} else {
		ps.spans = append(ps.spans, s)
		ps.pages++
	}
	ps.pages += int(s.last - s.first)
}

// Size returns the bytes of the pages.
func (ps *Pages) Size() int { return ps.pages * pageSize }

// Refer implements Shared.
func (ps *Pages) Refer(b *Budget, sign int) {
	b.mu.Lock()
	defer b.unlock()
	ps.count(b, sign)
}

func (ps *Pages) count(b *Budget, sign int) {
	before := len(b.pages)
	for _, s := range ps.spans {
		for page := s.first; page <= s.last; page++ {
			if b.pages[page] += sign; b.pages[page] == 0 {
				delete(b.pages, page)
			}
		}
	}
	b.output += (len(b.pages) - before) * pageSize
}
