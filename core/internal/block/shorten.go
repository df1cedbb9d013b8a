package block

import (
	"slices"

	"github.com/weirmq/weir/internal/checkpoint"
)

// A disk may have too little room for a copy of a file's live blocks. A checkpoint then
// moves only the last of them, and the file is truncated after those that stay. Each
// such step frees at least as much as it has taken.

// staying describes the blocks that a plan leaves in a file which it shortens.
type staying struct {
	before    int64 // the offset from which blocks move
	live, end int64
}

// Shorten makes the next plan, which must move the file, leave the blocks before an offset.
func (s *Shelf) Shorten(number uint64, from int64) {
	if f := s.files[number]; f != nil {
		f.staying = staying{before: from, end: checkpoint.FileHeaderSize}
	}
}

// stays counts a cold block that the plan does not move.
func (b *block) stays() {
	if f := b.file; f.moving {
		frame := int64(b.size) + checkpoint.FrameSize
		f.staying.live, f.staying.end = f.staying.live+frame, max(f.staying.end, int64(b.offset)+frame)
	}
}

// endMove gives a file the length that it has after the plan.
func (s *Shelf) endMove(f *file) {
	if stay := f.staying; f.moving && f.Live > 0 && stay.live == f.Live && stay.end < f.Size {
		f.Size, f.Shortened = stay.end, true
		s.shortening = append(s.shortening, f)
	}
	f.moving, f.staying = false, staying{}
}

// Held reports whether a reader would keep the file's space from being freed.
func (s *Shelf) Held(number uint64) bool {
	f := s.files[number]
	return f != nil && f.readers.Load() > 0
}

// Shortened returns, once, the files whose ends no checkpoint or reader needs.
func (s *Shelf) Shortened() (numbers []uint64) {
	s.shortened = slices.DeleteFunc(s.shortened, func(f *file) bool {
		unused := f.readers.Load() == 0
		if unused {
			numbers = append(numbers, f.Number)
		}
		return unused
	})
	return numbers
}
