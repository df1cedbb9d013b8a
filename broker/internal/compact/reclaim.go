package compact

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// leastGarbage is the part of a file, as a divisor, that must be garbage for a low disk's sake.
	leastGarbage = 1000
	// muchGarbage is the part for which a file that is still losing blocks is copied too.
	muchGarbage = 16
)

// step is an attempt to move the end of a file: its Round.From, and the file's live bytes before it.
type step struct{ from, live int64 }

// Garbage returns the bytes of a file that no live block takes.
func Garbage(f checkpoint.File) int64 { return f.Size - f.Live - checkpoint.FileHeaderSize }

// Reclaim is Plan for a disk that is low. It picks every file that has garbage, first
// those that free the most for what they copy, up to limit bytes of live blocks. If none
// fits, it picks the end of one.
func (p *Planner) Reclaim(files []checkpoint.File, limit int64) (round Round) {
	var picked []checkpoint.File
	for _, f := range files {
		settled := f.Shortened || p.before[f.Number] == f.Live || Garbage(f) > f.Size/muchGarbage
		if f.Live == 0 {
			round.Due = true
		} else if settled && Garbage(f) > f.Size/leastGarbage {
			picked = append(picked, f)
		}
	}
	inUse := func(f checkpoint.File) float64 { return float64(f.Live) / float64(f.Size) }
	slices.SortStableFunc(picked, func(a, b checkpoint.File) int { return cmp.Compare(inUse(a), inUse(b)) })
	var read int64
	for _, f := range picked {
		if f.Live <= limit && read < mostRead {
			round.Move, round.Due = append(round.Move, f.Number), true
			limit, read = limit-f.Live, read+f.Size
		}
	}
	if round.Due {
		return round
	}
	for _, f := range picked {
		// A step has moved nothing if one block reaches from before its offset to the end.
		// It is worth repeating with more room, or once a block has gone.
		if tried := p.tried[f.Number]; f.Live != tried.live || f.Size-limit < tried.from {
			if p.tried == nil {
				p.tried = map[uint64]step{}
			}
			p.tried[f.Number] = step{from: f.Size - limit, live: f.Live}
			return Round{Move: []uint64{f.Number}, From: f.Size - limit, Due: true}
		}
	}
	return round
}
