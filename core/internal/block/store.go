package block

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// Store is what an engine's lists share: memory accounting, block files and the cache. The
// zero value holds only hot blocks.
type Store struct {
	options checkpoint.BlockAccess
	cache   cache

	hotBytes, writingBytes int64 // the cost of hot bodies, and of those being written
	files                  map[uint64]*file
	lastFile               uint64
	writing                *file
	mergeBudget            int64 // how many more bytes of cold blocks the plan may merge
	// Files with no live block. The durable checkpoint still lists the retiring ones, and no
	// longer lists the retired ones.
	retiring, retired []*file
	// Files to be truncated. The shortening ones wait for the current plan to become durable,
	// and the shortened ones are ready.
	shortening, shortened []*file
	// sources has the files that the plan takes each block from, by its new location.
	sources map[*location][]*file
	// estimate is about how many bytes the plan's blocks will take. It counts a hot block as not compressed.
	estimate int64
	// removed has the blocks of the new file that are gone since the plan.
	removed []*location
	// sparse has the cold blocks that RepackSparse should take, each with its list.
	sparse map[*block]*List

	// These are filled outside the engine's lock, and only Save reads them.
	checked  map[*location]bool  // the cold blocks that the next plan may merge; nil is any
	repacked map[*location]*body // what it writes in place of cold blocks
	packed   bool                // repacking has looked at every block since the last removal
}

// Open gives the Store its options and the files of a checkpoint.
func (s *Store) Open(options checkpoint.BlockAccess, m checkpoint.Manifest) {
	s.options, s.cache.limit, s.lastFile, s.files = options, options.CacheSize, m.LastFile, map[uint64]*file{}
	s.sparse = map[*block]*List{}
	for _, f := range m.Files {
		f.Live = 0 // counted as blocks are restored
		s.files[f.Number] = &file{File: f, store: s}
	}
}

// restored returns the file that a checkpoint's block lies in, or nil if there
// never was one.
func (s *Store) restored(number uint64) *file {
	if s.files[number] == nil && 0 < number && number <= s.lastFile {
		s.files[number] = &file{File: checkpoint.File{Number: number}, store: s, damaged: true, released: true}
	}
	return s.files[number]
}

// Missing returns the files that still have live blocks in space that was freed.
func (s *Store) Missing() (numbers []uint64) {
	for _, f := range s.sortedFiles() {
		if f.missing > 0 {
			numbers = append(numbers, f.Number)
		}
	}
	return numbers
}

// AnyCold reports whether any block may be cold.
func (s *Store) AnyCold() bool { return len(s.files) > 0 }

// Unlocked runs load with the engine's lock released.
func (s *Store) Unlocked(load func()) { s.options.Unlocked(load) }

// Usage returns the memory that entries take outside the cache.
func (s *Store) Usage() checkpoint.Usage {
	return checkpoint.Usage{Unplanned: s.hotBytes, Unwritten: s.hotBytes + s.writingBytes}
}

// Cached returns the memory that the cache takes.
func (s *Store) Cached() int64 {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return s.cache.size
}

// release accounts for a block that is gone.
func (s *Store) release(b *block) {
	if b.body != nil {
		s.hotBytes -= b.body.cost()
		return
	}
	delete(s.sparse, b)
	if b.file.missing > 0 && b.freed() {
		b.file.missing--
	}
	if b.file != s.writing {
		b.file.Live -= b.frameSize()
		return
	}
	s.removed = append(s.removed, b.location)
	for _, f := range s.sources[b.location] {
		f.copies--
	}
}

func (s *Store) sortedFiles() []*file {
	return slices.SortedFunc(maps.Values(s.files), func(a, b *file) int { return cmp.Compare(a.Number, b.Number) })
}

// Files describes the files that are not known to be damaged.
func (s *Store) Files() (files []checkpoint.File) {
	for _, f := range s.sortedFiles() {
		if !f.damaged || f.Live == 0 {
			files = append(files, f.File)
		}
	}
	return files
}

// MarkDamaged keeps a file's blocks from being moved or merged.
func (s *Store) MarkDamaged(number uint64) {
	if f := s.files[number]; f != nil {
		f.trusted, f.damaged = false, true
	}
}

// StartPlan begins a checkpoint that empties those files. Every list that has
// changed is then saved, or all of them if any file is to move, and EndPlan follows. A list that
// changes before EndPlan must be saved again.
func (s *Store) StartPlan(move []uint64, merge int64) {
	s.mergeBudget, s.estimate, s.sources = merge, 0, map[*location][]*file{}
	for _, number := range move {
		if f := s.files[number]; f != nil {
			f.moving = true
		}
	}
	s.writing = &file{File: checkpoint.File{Number: s.lastFile + 1}, store: s}
}

// EndPlan fills in the plan's blocks and files. The function that it returns is
// called once they are durable, on any goroutine, and Finish after that.
func (s *Store) EndPlan(plan *checkpoint.Plan) (written func()) {
	for _, f := range s.sortedFiles() {
		if s.endMove(f); f.Live == 0 {
			delete(s.files, f.Number)
			s.retiring = append(s.retiring, f)
		} else if !f.released {
			plan.Files = append(plan.Files, f.File)
		}
	}
	for _, at := range s.removed {
		at.piece.key = nil // it is written for any reader that still has it, but gets no record
	}
	f := s.writing
	if len(f.pieces) > 0 {
		s.files[f.Number], s.lastFile = f, f.Number
		plan.Files = append(plan.Files, checkpoint.File{Number: f.Number, Size: checkpoint.FileHeaderSize + s.estimate, Live: s.estimate})
		plan.Blocks = func(write func([]byte) error) error { return f.writeBlocks(plan, write) }
	}
	plan.LastFile, s.checked, s.repacked = s.lastFile, nil, nil
	return f.written
}

// Finish ends a checkpoint.
func (s *Store) Finish() {
	f := s.writing
	f.trusted, f.Size, f.Live = true, f.length, f.length-checkpoint.FileHeaderSize
	for _, at := range s.removed {
		f.Live -= at.frameSize()
	}
	s.writing, s.writingBytes, s.removed = nil, 0, nil
	s.retired, s.retiring = append(s.retired, s.retiring...), nil
	s.shortened, s.shortening, s.sources = append(s.shortened, s.shortening...), nil, nil
	for _, f := range s.files {
		f.copies = 0
	}
}

// Dead returns the files that have no live block and that an unfinished plan copies no live
// block from.
func (s *Store) Dead() (numbers []uint64) {
	for _, f := range append(s.sortedFiles(), s.retiring...) {
		if f.Live == 0 && f.copies == 0 && f != s.writing {
			numbers = append(numbers, f.Number)
		}
	}
	return numbers
}

// Detach returns a function that loads the blocks that an unfinished plan copies from a dead
// file. Those blocks have been removed since the plan was made, but the plan must still write
// them. The function needs no lock, and must not run while the plan is being written.
func (s *Store) Detach(number uint64) func() error {
	f := s.writing
	return func() error {
		for i := 0; f != nil && i < len(f.pieces); i++ {
			for j, part := range f.pieces[i].parts {
				if part.body != nil || part.file.Number != number {
					continue
				}
				b, err := part.load(0)
				if err != nil {
					return err
				}
				f.mu.Lock()
				f.pieces[i].parts[j].body = b
				f.mu.Unlock()
			}
		}
		return nil
	}
}

// Release allows dead files to be deleted without a checkpoint.
func (s *Store) Release(numbers []uint64) {
	released := func(f *file) bool { return slices.Contains(numbers, f.Number) }
	for _, f := range append(s.sortedFiles(), s.retiring...) {
		if released(f) {
			delete(s.files, f.Number)
			s.retired = append(s.retired, f)
		}
	}
	s.retiring = slices.DeleteFunc(s.retiring, released)
}

// Unused returns the files that no checkpoint or reader needs. It returns each file only once.
func (s *Store) Unused() []uint64 { return takeUnread(&s.retired) }

// takeUnread removes from files those that have no reader, and returns their numbers.
func takeUnread(files *[]*file) (numbers []uint64) {
	*files = slices.DeleteFunc(*files, func(f *file) bool {
		unused := f.readers.Load() == 0
		if unused {
			numbers = append(numbers, f.Number)
		}
		return unused
	})
	return numbers
}
