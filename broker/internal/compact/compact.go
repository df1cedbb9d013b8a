// Package compact decides which block files are worth emptying.
// Of Weir's packages, it may import only internal/storage/checkpoint.
package compact

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// Files with less than smallFile in use are joined once there are manySmall.
	smallFile = 1 << 20
	manySmall = 32
	// manyShrinking is how many files must be less than half in use and still losing blocks before they are copied.
	// Trims empty files one after another. Overwritten keys leave a little of every file for a long time.
	manyShrinking = 3
	// mostRead bounds the files that one round checks, since checkpoints wait for it.
	mostRead = 256 << 20
)

// Limits bounds a round.
type Limits struct {
	// Worth is the least gain in bytes that deserves a checkpoint of its own.
	Worth int64
	// Copy is the most live bytes to move.
	Copy int64
}

// Round is what a checkpoint should do about the files.
type Round struct {
	// Move is the files whose live blocks it should copy.
	Move []uint64
	// From, if it is not 0, is the offset from which to copy the blocks of the one file in Move.
	From int64
	// Merge is what is left of the limit on copying, for small blocks in other files.
	Merge int64
	// Due says that a checkpoint is worth making for this alone.
	Due bool
}

// Planner remembers how files were. The zero value is ready to use.
type Planner struct {
	before, latest map[uint64]int64 // live bytes by file, at the last two looks
	tried          map[uint64]step  // the latest by file
}

// Look notes the files as they are. Call it at intervals: a file that is still
// losing blocks is left to die, which spares a trimmed stream's oldest file a copy.
func (p *Planner) Look(files []checkpoint.File) {
	p.before, p.latest = p.latest, make(map[uint64]int64, len(files))
	for _, f := range files {
		p.latest[f.Number] = f.Live
	}
	maps.DeleteFunc(p.tried, func(number uint64, _ step) bool { return p.latest[number] == 0 })
}

// Plan picks the files that are less than half in use, the emptiest first, and
// small ones if there are many.
func (p *Planner) Plan(files []checkpoint.File, limits Limits) (round Round) {
	var gain int64
	var sparse, shrinking, small []checkpoint.File
	for _, f := range files {
		switch {
		case f.Live == 0:
			gain += f.Size
		case 2*f.Live < f.Size && p.before[f.Number] == f.Live:
			sparse = append(sparse, f)
		case 2*f.Live < f.Size:
			shrinking = append(shrinking, f)
		case f.Live < smallFile:
			small = append(small, f)
		}
	}
	if len(shrinking) >= manyShrinking {
		sparse = append(sparse, shrinking...)
	}
	slices.SortStableFunc(sparse, func(a, b checkpoint.File) int { return cmp.Compare(a.Live, b.Live) })
	if len(small) >= manySmall {
		sparse = append(sparse, small...)
	}
	var read int64
	for _, f := range sparse {
		if f.Live > limits.Copy {
			continue
		}
		if gain += f.Size - f.Live; read < mostRead {
			round.Move = append(round.Move, f.Number)
			limits.Copy, read = limits.Copy-f.Live, read+f.Size
		}
	}
	round.Merge, round.Due = limits.Copy, gain >= limits.Worth
	return round
}
