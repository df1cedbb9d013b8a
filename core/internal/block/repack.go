package block

import (
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// To repack a cold block is to write it again without the fields of its removed entries.

// blankFields stands in for the fields of a removed entry, whose ID must stay in its block.
// It is one field, with an empty name and value.
var blankFields = wire.AppendNumbers(nil, 1, 0, 0)

const (
	// minSaving sets how much a block must shrink to be worth repacking: by 1/minSaving of its
	// size.
	minSaving = 16
	// minSparseSize is the fewest bytes in a block that counts as sparse.
	minSparseSize = 1 << 10
)

// RepackWhenSparse makes RepackSparse cover the list's blocks once at most a quarter of the entries
// that have their fields are live. It is for lists in which a few entries may outlive their
// neighbours by far. owner is not 0, and identifies the list to RepackSparse's caller.
func (l *List) RepackWhenSparse(owner uint64) { l.owner, l.sparseAt = owner, 25 }

// RepackEarly is RepackWhenSparse for a list that loses entries from all its blocks all the
// time. It copies more, to waste less of the disk.
func (l *List) RepackEarly(owner uint64) {
	l.owner, l.sparseAt = owner, 67
	for _, b := range l.blocks {
		l.noteIfSparse(b)
	}
}

func (b *block) removed() uint16 { return b.n - uint16(b.live(int(b.lo), int(b.n))) }

// repackedSize estimates the bytes in the block's body once it is repacked.
func (b *block) repackedSize() int64 {
	blank := int64(EntrySize(b.last, len(blankFields)))
	whole := max(int64(b.size)-int64(b.blanked)*blank, 0) / int64(b.n-b.blanked)
	return min(int64(b.n-b.removed())*whole+int64(b.removed())*blank, int64(b.size))
}

// noteIfSparse adds a cold block to those that RepackSparse looks at.
func (l *List) noteIfSparse(b *block) {
	if l.owner != 0 && b.body == nil && b.size >= minSparseSize && 100*(b.n-b.removed()) <= l.sparseAt*(b.n-b.blanked) {
		l.store.sparse[b] = l
	}
}

// RepackSparse makes the next plan repack sparse blocks into about limit bytes, if together they
// take at least worth bytes of their files. It calls mustSave with the owner of each list concerned.
func (s *Store) RepackSparse(limit, worth int64, mustSave func(owner uint64)) checkpoint.Preparation {
	for b := range s.sparse {
		if b.file.damaged {
			delete(s.sparse, b)
		} else if worth -= b.frameSize(); worth <= 0 {
			break
		}
	}
	var chosen []block
	for b, l := range s.sparse {
		size := b.repackedSize()
		if worth > 0 || size > limit {
			break
		}
		if delete(s.sparse, b); !b.file.damaged {
			limit, chosen = limit-size, append(chosen, l.choose(b))
			mustSave(l.owner)
		}
	}
	return s.prepareRepack(chosen)
}

// Repack makes the next plan repack up to limit bytes of any blocks that have removed entries.
// walk must call take for each list. take reports whether the plan must save that list.
func (s *Store) Repack(limit int64, walk func(take func(*List) bool)) checkpoint.Preparation {
	var chosen []block
	if !s.packed && limit > 0 {
		s.packed = true
		walk(func(l *List) bool {
			before := len(chosen)
			for _, b := range l.blocks[:l.firstHot()] {
				if b.removed() <= b.blanked || b.file.damaged {
					continue
				} else if int64(b.size) > limit {
					s.packed = false
					break
				}
				limit, chosen = limit-int64(b.size), append(chosen, l.choose(b))
			}
			return len(chosen) > before
		})
	}
	return s.prepareRepack(chosen)
}

// choose returns a copy of a block that is to be repacked.
func (l *List) choose(b *block) block {
	b.blanked, l.repacking = b.removed(), true
	return *b
}

func (s *Store) prepareRepack(chosen []block) checkpoint.Preparation {
	repacked := map[*location]*body{}
	s.repacked = repacked
	return func(failed func(file uint64, err error)) bool {
		scratch := &body{data: make([]byte, targetSize), offsets: make([]uint16, maxEntries)}
		for _, b := range chosen {
			if old, err := b.loadUncached(int(b.n)); err != nil {
				failed(b.file.Number, err)
			} else if packed := b.repack(old, scratch); len(packed.data) <= int(b.size-b.size/minSaving) {
				repacked[b.location] = packed
			}
		}
		return len(repacked) > 0
	}
}

// repack returns the block's body with blank fields in its removed entries. It builds that in
// packed, which has room for any block that has several entries.
func (b *block) repack(old, packed *body) *body {
	if b.n == 1 {
		return old
	}
	size := 0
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
	l.repacking = false
	for _, b := range l.blocks {
		if packed := l.store.repacked[b.location]; packed != nil {
			l.markChanged(b)
			l.store.release(b)
			b.body, b.size = packed, uint32(len(packed.data))
			l.store.hotBytes += packed.cost()
		}
	}
}
