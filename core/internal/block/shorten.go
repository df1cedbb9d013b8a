package block

import (
	"iter"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A disk may have too little room for a copy of a file's live blocks. A checkpoint then moves
// only the last of them, and the file is truncated after the blocks that stay. Each such step
// frees at least as much space as it uses.

// staying describes the blocks that a plan leaves in a file which it shortens.
type staying struct {
	before    int64 // the offset from which blocks move
	live, end int64
}

// Shorten makes the next plan leave in place the blocks that start before the offset from.
// That plan must be one that moves the file.
func (s *Store) Shorten(number uint64, from int64) {
	if f := s.files[number]; f != nil {
		f.staying = staying{before: from, end: checkpoint.FileHeaderSize}
	}
}

// stays counts a cold block that the plan does not move.
func (b *block) stays() {
	if f := b.file; f.moving {
		f.staying.live += b.frameSize()
		f.staying.end = max(f.staying.end, b.frameEnd())
	}
}

// endMove gives a file the length that it has after the plan. Blocks that were counted as staying
// may have been removed since, while the plan paused.
func (s *Store) endMove(f *file) {
	if stay := f.staying; f.moving && f.Live > 0 && stay.live >= f.Live && stay.end < f.Size {
		f.Size, f.Shortened = stay.end, true
		s.shortening = append(s.shortening, f)
	}
	f.moving, f.staying = false, staying{}
}

// Held reports whether a reader would keep the file's space from being freed.
func (s *Store) Held(number uint64) bool {
	f := s.files[number]
	return f != nil && f.readers.Load() > 0
}

// Shortened returns the files that can now be truncated, because no checkpoint or reader needs
// their ends. It returns each file only once.
func (s *Store) Shortened() []uint64 { return takeUnread(&s.shortened) }

// DeadTails finds the files that end in removed blocks, and describes each as it would be after
// truncation. It returns none while a plan is unfinished.
func (s *Store) DeadTails(lists iter.Seq[*List]) (files []checkpoint.File) {
	if s.writing != nil {
		return nil
	}
	ends := map[*file]int64{}
	for l := range lists {
		for _, b := range l.blocks[:l.firstHot()] {
			ends[b.file] = max(ends[b.file], b.frameEnd())
		}
	}
	for _, f := range s.sortedFiles() {
		if end := ends[f]; 0 < end && end < f.Size && !f.damaged {
			files = append(files, checkpoint.File{Number: f.Number, Size: end, Live: f.Live, Shortened: true})
		}
	}
	return files
}

// ReleaseTails allows the files from DeadTails to be truncated without a checkpoint.
func (s *Store) ReleaseTails(files []checkpoint.File) {
	for _, short := range files {
		f := s.files[short.Number]
		f.Size, f.Shortened = short.Size, true
		s.shortened = append(s.shortened, f)
	}
}

// frameEnd returns the offset after a cold block.
func (b *block) frameEnd() int64 { return int64(b.offset) + b.frameSize() }

// freed reports whether a cold block's space was freed before startup.
func (b *block) freed() bool {
	return b.file.released || b.file.Shortened && b.frameEnd() > b.file.Size
}
