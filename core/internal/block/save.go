package block

// A checkpoint has a record for each block, in the encoding of package wire:
//
//	| file | offset | stored size | entries | first live one | flags | first id | last id |
//	| the body's size, if compressed | dead: 8 numbers, or none |

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// The flags of a record.
const (
	cutFlag        = 1
	compressedFlag = 2
)

// minMerged is the fewest blocks that a merge must join to be worth reading cold blocks again.
const minMerged = 4

// Save assigns a location in the Store's new file to each hot block, and to each block in a
// file that is being moved. It then saves each record that has changed, under the key prefix and
// the block's ordinal. The records of the new file's blocks are added when that is written.
func (l *List) Save(moving bool, prefix []byte, sections *checkpoint.Sections) {
	i := l.firstHot()
	if l.repacking {
		l.adoptRepacked()
		i = 0
	} else if moving {
		i = 0
	}
	kept := i
	for i < len(l.blocks) {
		end := i + joinable(l.blocks[i:], l.Small)
		if end == i {
			l.blocks[i].stays()
			l.blocks[kept] = l.blocks[i]
			kept, i = kept+1, i+1
			continue
		}
		absorbed := l.store.countMergeable(l.blocks[:kept], l.blocks[i:end], l.Small)
		kept -= absorbed
		sources := l.blocks[i-absorbed : end]
		copy(sources, l.blocks[kept:kept+absorbed])
		l.blocks[kept] = l.place(sources)
		kept, i = kept+1, end
	}
	clear(l.blocks[kept:])
	l.blocks = l.blocks[:kept]

	for _, ordinal := range l.changed {
		key, at := binary.BigEndian.AppendUint64(prefix, ordinal), l.index(ordinal)
		if at == len(l.blocks) || l.blocks[at].ordinal != ordinal {
			sections.Add(checkpoint.Delete, key, nil)
			continue
		}
		b := l.blocks[at]
		if b.changed = false; b.file == l.store.writing {
			b.piece.saved, b.piece.key = *b, slices.Clone(key)
		} else {
			var record [256]byte
			sections.Add(checkpoint.Put, key, b.appendRecord(record[:0]))
		}
	}
	l.changed = nil
}

// run is the total size and entry count of neighbouring blocks that could be merged.
type run struct {
	size, n int
	small   bool
}

// take adds b to the run if the adjacent blocks before and after can be joined. b is one of
// those two.
func (r *run) take(b, before, after *block) bool {
	size, n := r.size+int(b.size), r.n+int(b.n)
	if before.end() != after.ordinal || before.cut || after.cut || !fits(size, n, r.small) {
		return false
	}
	r.size, r.n = size, n
	return true
}

func (b *block) mustWrite() bool {
	return b.body != nil || b.file.moving && int64(b.offset) >= b.file.staying.before
}

// joinable returns how many of the first blocks must be written, and fit in one.
func joinable(blocks []*block, small bool) int {
	if !blocks[0].mustWrite() {
		return 0
	}
	r, n := run{int(blocks[0].size), int(blocks[0].n), small}, 1
	for n < len(blocks) && blocks[n].mustWrite() && r.take(blocks[n], blocks[n-1], blocks[n]) {
		n++
	}
	return n
}

// countMergeable returns how many of the last cold blocks to merge into the blocks being
// written. A block is merged only with a run at least half its size, so a slow stream has few
// blocks and each entry is copied only a few times. Streams that grow at the same rate all
// want to merge at once, so each plan has a budget.
func (s *Store) countMergeable(cold, written []*block, small bool) int {
	r := run{small: small}
	for _, b := range written {
		r.size, r.n = r.size+int(b.size), r.n+int(b.n)
	}
	n, next, left := 0, written[0], s.mergeBudget
	for _, b := range slices.Backward(cold) {
		readable := b.file.trusted && !b.file.moving && (s.checked == nil || s.checked[b.location])
		if !readable || int(b.size) > 2*r.size || int64(b.size) > left || !r.take(b, b, next) {
			break
		}
		n, next, left = n+1, b, left-int64(b.size)
	}
	if n+1 < minMerged {
		return 0
	}
	s.mergeBudget = left
	return n
}

// place merges the sources into one block, and assigns it a location in the new file.
func (l *List) place(sources []*block) *block {
	s, f := l.store, l.store.writing
	p := &piece{parts: make([]part, len(sources))}
	b, at := sources[0], &location{file: f, piece: p}
	for i, source := range sources {
		p.parts[i] = part{source.body, source.location, source.size}
		at.size += source.size
		if s.release(source); source.body != nil {
			s.writingBytes += source.body.cost()
			s.estimate += int64(source.size)
		} else {
			s.estimate += int64(source.stored)
		}
		if source.location != nil {
			source.file.copies++
			s.sources[at] = append(s.sources[at], source.file)
		}
		if i > 0 {
			l.markChanged(source)
			b.join(source)
		}
	}
	b.body, b.location, b.size = nil, at, at.size
	l.markChanged(b)
	l.noteIfSparse(b)
	f.pieces = append(f.pieces, p)
	s.estimate += checkpoint.FrameSize
	return b
}

// join makes b describe next's entries too.
func (b *block) join(next *block) {
	if next.lo > 0 || next.dead != nil {
		dead := new(mask)
		if b.dead != nil {
			*dead = *b.dead
		}
		for i := range int(next.n) {
			if i < int(next.lo) || next.dead.has(i) {
				dead.set(int(b.n) + i)
			}
		}
		b.dead = dead
	}
	b.n, b.last, b.blanked = b.n+next.n, next.last, b.blanked+next.blanked
}

func (b *block) appendRecord(dst []byte) []byte {
	flags := cutFlag*wire.Flag(b.cut) + compressedFlag*wire.Flag(b.compressed())
	dst = wire.AppendNumbers(dst, b.file.Number, uint64(b.offset), uint64(b.stored), uint64(b.n), uint64(b.lo), flags,
		b.first.Ms, b.first.Seq, b.last.Ms, b.last.Seq)
	if b.compressed() {
		dst = wire.AppendNumbers(dst, uint64(b.size))
	}
	if b.dead != nil {
		dst = wire.AppendNumbers(dst, b.dead[:]...)
	}
	return dst
}

// RestoreTotals starts a list from a checkpoint, with the latest ordinal issued
// and the size of the live entries.
func (l *List) RestoreTotals(last uint64, bytes int64) { l.last, l.bytes = last, bytes }

// RestoreBlock reads a record that Save gave. Blocks come in order.
func (l *List) RestoreBlock(ordinal uint64, r *wire.Reader) {
	f, offset, stored, n, lo, flags := l.store.restored(r.Number()), r.Number(), r.Number(), r.Number(), r.Number(), r.Number()
	b := &block{ordinal: ordinal, n: uint16(n), lo: uint16(lo), cut: flags&cutFlag != 0, first: r.ID(), last: r.ID()}
	size := stored
	if flags&compressedFlag != 0 {
		// Reading the block allocates this much.
		if size = r.Number(); size <= stored || size > maxSize || size > targetSize && n > 1 {
			r.Fail()
		}
	}
	b.size, b.location = uint32(size), &location{file: f, size: uint32(size), offset: uint32(offset), stored: uint32(stored)}
	if len(r.Rest) > 0 {
		b.dead = new(mask)
		for i := range b.dead {
			b.dead[i] = r.Number()
		}
	}
	inOrder := len(l.blocks) == 0 || l.blocks[len(l.blocks)-1].end() <= ordinal
	if f == nil || flags > cutFlag+compressedFlag || max(offset, stored) > checkpoint.MaxFileSize || int64(offset+stored) > f.Size && !b.freed() ||
		n > maxEntries || lo >= n || b.dead.has(int(lo)) || !inOrder || ordinal == 0 || ordinal > l.last || b.end() > l.Next() {
		r.Fail()
		return
	}
	l.blocks = append(l.blocks, b)
	l.live += int64(b.live(int(lo), int(n)))
	l.noteIfSparse(b)
	if f.Live += b.frameSize(); b.freed() {
		f.missing++
	}
}

// Unreadable is a cold block whose body cannot be read.
type Unreadable struct {
	// Run's Bytes is unknown, and 0.
	Run
	FirstID sorted.Key
}

// Unreadable tries to read every block in the given files, and returns those that fail. A
// block whose space was freed counts as unreadable.
func (l *List) Unreadable(files map[uint64]bool) (lost []Unreadable) {
	for _, b := range l.blocks {
		if b.location == nil || !files[b.file.Number] && !b.freed() {
			continue
		}
		if _, err := b.load(int(b.n)); err != nil || b.freed() {
			live := int64(b.live(int(b.lo), int(b.n)))
			lost = append(lost, Unreadable{Run{First: b.ordinal, Last: b.end() - 1, LastID: b.last, N: live}, b.first})
		}
	}
	return lost
}

// Recount works out Bytes afresh, after entries of unknown size were removed.
func (l *List) Recount() error {
	p := Pager{Immediate: true}
	l.bytes = l.Prefix(&p, l.First(), l.Next(), math.MaxInt64, 0).Bytes
	return p.Err()
}
