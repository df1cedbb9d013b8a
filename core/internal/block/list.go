package block

import (
	"math"
	"slices"
	"sort"

	"github.com/weirmq/weir/core/internal/sorted"
)

// End is an ordinal beyond every entry's.
const End = math.MaxUint64

// List is one stream's entries. Ordinals count up from 1 and are never reused.
// Changes are given in ordinals, so they need no block's body.
type List struct {
	store   *Store
	blocks  []*block // the hot ones come last
	last    uint64   // the latest ordinal issued
	live    int64
	bytes   int64
	changed []uint64 // ordinals of the blocks whose record in the checkpoint is out of date

	owner     uint64 // see RepackWhenSparse
	sparseAt  uint16 // a block is sparse once at most this percentage of its entries are live
	repacking bool   // some blocks have been chosen for repacking
	// Small makes new blocks of short entries a quarter of the usual size. It is for a list whose
	// entries are read one at a time, since each such read decodes a whole block.
	Small bool
}

// NewList returns an empty list.
func (s *Store) NewList() List { return List{store: s} }

// Len returns the number of live entries.
func (l *List) Len() int64 { return l.live }

// Blocks returns the number of blocks.
func (l *List) Blocks() int { return len(l.blocks) }

// Bytes returns the size of the live entries.
func (l *List) Bytes() int64 { return l.bytes }

// Next returns the ordinal that the next entry will get.
func (l *List) Next() uint64 { return l.last + 1 }

// First returns the ordinal of the first live entry, or Next.
func (l *List) First() uint64 {
	if len(l.blocks) == 0 {
		return l.Next()
	}
	return l.blocks[0].ordinal + uint64(l.blocks[0].lo)
}

// Last returns the ordinal of the last live entry, or 0.
func (l *List) Last() uint64 {
	if len(l.blocks) == 0 {
		return 0
	}
	b := l.blocks[len(l.blocks)-1]
	i := int(b.n) - 1
	for b.dead.has(i) {
		i--
	}
	return b.ordinal + uint64(i)
}

// Append adds an entry and copies its encoded fields. It refuses an ID that is
// not above all those in the blocks. whole is nil, or a body with just this entry, which is too large to share a block.
// Append then keeps whole, which must never change, in place of a copy.
func (l *List) Append(id sorted.Key, fields, whole []byte) bool {
	room, entries := 0, 1
	if len(l.blocks) > 0 {
		tail := l.blocks[len(l.blocks)-1]
		if !tail.last.Less(id) {
			return false
		}
		if tail.body != nil {
			before := tail.body.cost()
			added := tail.end() == l.Next() && tail.add(id, fields, l.Small)
			if !added {
				tail.shrink()
			}
			if l.store.hotBytes += tail.body.cost() - before; added {
				l.added(id, fields)
				return true
			}
			if tail.size <= targetSize {
				// A stream that filled one block will fill the next: skip the growing.
				room, entries = min(int(tail.size)*9/8, targetSize), min(2*int(tail.n), maxEntries)
			}
		}
	}
	b := newBlock(l.Next(), id, fields, whole, room, entries)
	l.blocks = append(l.blocks, b)
	l.store.hotBytes += b.body.cost()
	l.added(id, fields)
	return true
}

func (l *List) added(id sorted.Key, fields []byte) {
	l.last++
	l.live++
	l.bytes += int64(EntrySize(id, len(fields)))
}

// markChanged notes that the next checkpoint must say what has become of a cold block.
func (l *List) markChanged(b *block) {
	if b.location != nil && !b.changed {
		b.changed = true
		l.changed = append(l.changed, b.ordinal)
	}
}

// Release tells the Store that the list's blocks are gone. The list must not be used
// afterwards.
func (l *List) Release() {
	for _, b := range l.blocks {
		l.store.release(b)
	}
}

// firstHot returns the index of the first hot block, or the number of blocks if none is hot.
func (l *List) firstHot() int {
	i := len(l.blocks)
	for i > 0 && l.blocks[i-1].body != nil {
		i--
	}
	return i
}

// index returns the index of the first block that ends after ordinal.
func (l *List) index(ordinal uint64) int {
	if len(l.blocks) == 0 || l.blocks[0].end() > ordinal {
		return 0
	}
	return sort.Search(len(l.blocks), func(i int) bool { return l.blocks[i].end() > ordinal })
}

// Remove deletes the entries with ordinals in [from, to), which take that many bytes.
func (l *List) Remove(from, to uint64, bytes int64) {
	l.bytes, l.store.packed = l.bytes-bytes, false
	start := l.index(from)
	kept, i := start, start
	for ; i < len(l.blocks) && l.blocks[i].ordinal < to; i++ {
		b := l.blocks[i]
		lo, hi := b.clamp(from, to)
		l.live -= int64(b.live(lo, hi))
		if l.markChanged(b); lo == hi || b.remove(lo, hi) {
			l.noteIfSparse(b)
			l.blocks[kept] = b
			kept++
		} else {
			l.store.release(b)
		}
	}
	if start > 0 {
		l.blocks = slices.Delete(l.blocks, kept, i)
		return
	}
	// At the front, move the few survivors up rather than everything else down.
	copy(l.blocks[i-kept:], l.blocks[:kept])
	clear(l.blocks[:i-kept])
	l.blocks = l.blocks[i-kept:]
}

// CutTail forgets the removed entries after the last live one, so that their IDs can be used
// again. last is the ID of the last live entry.
func (l *List) CutTail(last sorted.Key) {
	if len(l.blocks) == 0 {
		return
	}
	b := l.blocks[len(l.blocks)-1]
	if n := uint16(l.Last() - b.ordinal + 1); n < b.n {
		l.markChanged(b)
		b.n, b.last, b.cut = n, last, true
	}
}

// Count returns the number of live entries with ordinals in [from, to).
func (l *List) Count(from, to uint64) (n int64) {
	from, to = max(from, l.First()), min(to, l.Next())
	if from >= to {
		return 0
	}
	if uint64(l.live) == l.Next()-l.First() {
		return int64(to - from)
	} else if to == l.Next() && from-l.First() < to-from {
		return l.live - l.Count(0, from) // which has fewer blocks to look at
	}
	for _, b := range l.blocks[l.index(from):] {
		if b.ordinal >= to {
			break
		}
		n += int64(b.live(b.clamp(from, to)))
	}
	return n
}
