package block

import (
	"math/bits"

	"github.com/weirmq/weir/core/internal/sorted"
)

// mask has a bit for each entry of a block. Once shared it never changes.
type mask [maxEntries / 64]uint64

func (m *mask) has(i int) bool { return m != nil && m[i/64]&(1<<(i%64)) != 0 }

func (m *mask) set(i int) { m[i/64] |= 1 << (i % 64) }

// count returns the number of bits set in [from, to).
func (m *mask) count(from, to int) (n int) {
	if m == nil {
		return 0
	}
	for from < to {
		width := min(64-from%64, to-from)
		n += bits.OnesCount64(m[from/64] >> (from % 64) << (64 - width))
		from += width
	}
	return n
}

// block is the in-memory description of a run of entries with consecutive ordinals. At least
// one of them is live, which means not removed.
type block struct {
	first, last sorted.Key // IDs of entries 0 and n-1, live or not
	ordinal     uint64     // of entry 0
	body        *body      // while hot
	*location              // once cold
	dead        *mask      // entries at or after lo that were removed
	size        uint32     // bytes of the body in use
	lo, n       uint16     // entry lo is the first live one
	blanked     uint16     // how many entries were removed when repacking last looked at it
	cut         bool       // the body has entries after n that do not count
	changed     bool       // its ordinal is in List.changed
}

func (b *block) end() uint64 { return b.ordinal + uint64(b.n) }

// clamp converts the ordinals [from, to) to indexes in the block, leaving out the removed
// entries at its front.
func (b *block) clamp(from, to uint64) (int, int) {
	lo := min(max(from, b.ordinal+uint64(b.lo)), b.end())
	hi := max(min(to, b.end()), lo)
	return int(lo - b.ordinal), int(hi - b.ordinal)
}

func (b *block) live(from, to int) int { return to - from - b.dead.count(from, to) }

// remove marks the entries [from, to) dead and reports whether any is left.
func (b *block) remove(from, to int) bool {
	if from > int(b.lo) {
		dead := new(mask)
		if b.dead != nil {
			*dead = *b.dead
		}
		for i := from; i < to; i++ {
			dead.set(i)
		}
		b.dead = dead
		return true
	}
	for to < int(b.n) && b.dead.has(to) {
		to++
	}
	b.lo = uint16(to)
	return b.lo < b.n
}

// fits reports whether n entries of that many bytes may share a block. See List.Small.
func fits(size, n int, small bool) bool {
	const smallSize, smallEntries = 8 << 10, 32
	return size <= targetSize && n <= maxEntries && (!small || size <= smallSize || n <= smallEntries)
}

// add appends an entry to a hot block if it has room.
func (b *block) add(id sorted.Key, fields []byte, small bool) bool {
	n, size := int(b.n), int(b.size)+EntrySize(id, len(fields))
	if b.cut || !fits(size, n+1, small) {
		return false
	}
	if size > len(b.body.data) || n == len(b.body.offsets) {
		b.body = b.body.resized(min(max(2*size, len(b.body.data)), targetSize), min(4*n, maxEntries))
	}
	b.body.put(n, int(b.size), id, fields)
	b.last, b.size = id, uint32(size)
	b.n++
	return true
}

// shrink gives back room that a hot block will not use.
func (b *block) shrink() {
	if int(b.size) < len(b.body.data)*3/4 {
		b.body = b.body.resized(int(b.size), int(b.n))
	}
}

// newBlock starts a block with one entry and room for at least that many
// bytes and entries.
func newBlock(ordinal uint64, id sorted.Key, fields, whole []byte, room, entries int) *block {
	size := EntrySize(id, len(fields))
	b := &body{data: whole[:len(whole):len(whole)], offsets: make([]uint16, entries)}
	if whole == nil {
		b.data = make([]byte, max(size, room))
		b.put(0, 0, id, fields)
	}
	return &block{first: id, last: id, ordinal: ordinal, body: b, size: uint32(size), n: 1}
}
