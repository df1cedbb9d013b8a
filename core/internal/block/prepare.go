package block

import (
	"iter"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A checkpoint plan cannot be undone, and its sizes are fixed before any block is read. The
// cold blocks that it may merge or repack are therefore read beforehand, outside the engine's
// lock.

// CheckMerges returns a Preparation that reads the cold blocks that the next plan might merge.
// The plan then merges only those that were read successfully.
func (s *Store) CheckMerges(merge int64, lists iter.Seq[*List]) checkpoint.Preparation {
	var locations []*location
	s.checked, s.mergeBudget = nil, merge
	for l := range lists {
		if i := l.firstHot(); i < len(l.blocks) {
			for _, b := range l.blocks[i-s.countMergeable(l.blocks[:i], l.blocks[i:i+joinable(l.blocks[i:])]) : i] {
				locations = append(locations, b.location)
			}
		}
	}
	checked := map[*location]bool{}
	s.checked = checked
	return func(failed func(file uint64, err error)) bool {
		for _, at := range locations {
			if _, err := at.read(); err != nil {
				failed(at.file.Number, err)
			} else {
				checked[at] = true
			}
		}
		return len(checked) > 0
	}
}

// blankFields stands in for the fields of a removed entry, whose ID must stay in its block.
// It is one field, with an empty name and value.
var blankFields = wire.AppendNumbers(nil, 1, 0, 0)

// minSaving sets how much a block must shrink to be worth repacking: by 1/minSaving of its
// size.
const minSaving = 16

// Repack makes the next plan rewrite up to limit bytes of blocks without the fields of their
// removed entries. walk must call take for each list. take reports whether the plan must save
// that list.
func (s *Store) Repack(limit int64, walk func(take func(*List) bool)) checkpoint.Preparation {
	var chosen []block
	if !s.packed && limit > 0 {
		s.packed = true
		walk(func(l *List) bool {
			before := len(chosen)
			for _, b := range l.blocks[:l.firstHot()] {
				dead := b.n - uint16(b.live(int(b.lo), int(b.n)))
				if dead <= b.blanked || b.file.damaged {
					continue
				} else if int64(b.size) > limit {
					s.packed = false
					break
				}
				b.blanked, limit, chosen = dead, limit-int64(b.size), append(chosen, *b)
			}
			return len(chosen) > before
		})
	}
	repacked := map[*location]*body{}
	s.repacked = repacked
	return func(failed func(file uint64, err error)) bool {
		for _, b := range chosen {
			if old, err := b.location.load(int(b.n)); err != nil {
				failed(b.file.Number, err)
			} else if packed := b.repack(old); len(packed.data) <= int(b.size-b.size/minSaving) {
				repacked[b.location] = packed
			}
		}
		return len(repacked) > 0
	}
}

// repack returns the block's body with blank fields in its removed entries.
func (b *block) repack(old *body) *body {
	packed, size := &body{data: make([]byte, b.size), offsets: make([]uint16, b.n)}, 0
	for i := range int(b.n) {
		id, fields := old.entry(i)
		if (i < int(b.lo) || b.dead.has(i)) && len(fields) > len(blankFields) {
			fields = blankFields
		}
		packed.put(i, size, id, fields)
		size += EntrySize(id, len(fields))
	}
	return packed.resized(size, int(b.n))
}

// adoptRepacked makes the list's repacked blocks hot, so that the current plan writes them.
// They keep their reference to the old file, because the durable checkpoint still needs it.
func (l *List) adoptRepacked() {
	for _, b := range l.blocks {
		if packed := l.store.repacked[b.location]; packed != nil {
			l.markChanged(b)
			l.store.release(b)
			b.body, b.size = packed, uint32(len(packed.data))
			l.store.hotBytes += packed.cost()
		}
	}
}
