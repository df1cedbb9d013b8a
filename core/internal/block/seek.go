package block

import (
	"iter"
	"sort"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Entry is a view of one entry. Fields stays valid and unchanged for good.
type Entry struct {
	ID      sorted.Key
	Ordinal uint64
	Fields  []byte
	Size    int64 // as EntrySize counts it; 0 in a Selection
}

// Detail says whether a lookup returns an entry's fields.
type Detail bool

// The two levels of Detail.
const (
	WithFields    Detail = true
	WithoutFields Detail = false
)

// holding returns the first block whose last ID is not below id, or nil.
func (l *List) holding(id sorted.Key) *block {
	i := sort.Search(len(l.blocks), func(i int) bool { return !l.blocks[i].last.Less(id) })
	if i == len(l.blocks) {
		return nil
	}
	return l.blocks[i]
}

// Seek returns the ordinal at which the live entries with IDs at or above id start.
func (l *List) Seek(p *Pager, id sorted.Key) uint64 {
	b := l.holding(id)
	if b == nil {
		return l.Next()
	} else if !b.first.Less(id) {
		return b.ordinal
	}
	a, _ := p.ask(b.body, b.location, query{kind: askSeek, to: b.n, id: id}, nil)
	return b.ordinal + uint64(a.index)
}

// Find returns the live entry with that ID, without its fields. While its block is cold, Find
// assumes that the entry exists, so that a search for a fixed number of entries asks for no
// more blocks than it needs.
func (l *List) Find(p *Pager, id sorted.Key) (Entry, bool) {
	b := l.holding(id)
	if b == nil || id.Less(b.first) {
		return Entry{}, false
	}
	a, known := p.ask(b.body, b.location, query{kind: askSeek, to: b.n, id: id}, nil)
	if known && (a.id != id || a.index < int(b.lo) || b.dead.has(a.index)) {
		return Entry{}, false
	}
	return Entry{id, b.ordinal + uint64(a.index), nil, a.bytes}, true
}

// At returns the live entry with that ordinal.
func (l *List) At(p *Pager, ordinal uint64, detail Detail) (Entry, bool) {
	b, i := l.locate(ordinal)
	if b == nil {
		return Entry{}, false
	}
	q := query{kind: askID, from: uint16(i), to: uint16(i + 1)}
	if detail == WithFields {
		q.kind = askEntry
	}
	a, _ := p.ask(b.body, b.location, q, nil)
	return Entry{a.id, ordinal, a.fields, a.bytes}, true
}

// Has reports whether the entry with that ordinal is live.
func (l *List) Has(ordinal uint64) bool {
	b, _ := l.locate(ordinal)
	return b != nil
}

func (l *List) locate(ordinal uint64) (*block, int) {
	at := l.index(ordinal)
	if at == len(l.blocks) {
		return nil, 0
	}
	b := l.blocks[at]
	if i, end := b.clamp(ordinal, ordinal+1); i < end && !b.dead.has(i) {
		return b, i
	}
	return nil, 0
}

// Newest returns the entry that Append has just added.
func (l *List) Newest() Entry {
	b := l.blocks[len(l.blocks)-1]
	r := wire.Reader{Rest: b.body.data[int(b.body.offsets[b.n-1])+wire.NumberSize(b.last.Ms)+wire.NumberSize(b.last.Seq):]}
	return Entry{ID: b.last, Ordinal: l.last, Fields: r.Bytes()}
}

// Run is N live entries that take Bytes, among the ordinals First to Last.
type Run struct {
	First, Last uint64
	LastID      sorted.Key
	N, Bytes    int64
}

// Prefix returns the shortest run at the start of [from, to) that has at least n live entries
// and at least that many bytes. If there is no such run, it returns all live entries in the
// range.
func (l *List) Prefix(p *Pager, from, to uint64, n, bytes int64) Run {
	run := Run{First: from}
	for s := range l.Segments(from, to) {
		b := s.block
		q := query{kind: askPrefix, from: s.lo, to: s.hi, dead: b.dead}
		if q.n, q.bytes = min(n-run.N, s.Live), min(bytes-run.Bytes, int64(b.size)); q.n <= 0 && q.bytes <= 0 {
			break
		}
		a := answer{index: int(b.n) - 1, id: b.last, n: s.Live, bytes: int64(b.size)}
		if whole := s.Live == int64(b.n) && !b.cut; !whole || q.n < a.n && q.bytes < a.bytes {
			if asked, known := p.ask(b.body, b.location, q, nil); known {
				a = asked
			}
		}
		run = Run{from, b.ordinal + uint64(a.index), a.id, run.N + a.n, run.Bytes + a.bytes}
	}
	return run
}

// Segment is the part of one block that lies in a range of ordinals.
type Segment struct {
	// From and To are ordinals, and Live the number of live entries among them.
	From, To uint64
	Live     int64
	// Lowest and Highest bound their IDs.
	Lowest, Highest sorted.Key

	block  *block
	lo, hi uint16
}

// Segments yields the parts of [from, to) that have live entries.
func (l *List) Segments(from, to uint64) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		for _, b := range l.blocks[l.index(from):] {
			lo, hi := b.clamp(from, to)
			s := Segment{b.ordinal + uint64(lo), b.ordinal + uint64(hi), int64(b.live(lo, hi)), b.first, b.last, b, uint16(lo), uint16(hi)}
			if b.ordinal >= to || s.Live > 0 && !yield(s) {
				return
			}
		}
	}
}

// FirstSegment returns the first segment from an ordinal on.
func (l *List) FirstSegment(from uint64) (Segment, bool) {
	for s := range l.Segments(from, End) {
		return s, true
	}
	return Segment{}, false
}

// AppendIDs appends an ID for each ordinal of the segment, live or not, and
// none while its block is cold.
func (s *Segment) AppendIDs(p *Pager, ids []sorted.Key) []sorted.Key {
	a, _ := p.ask(s.block.body, s.block.location, query{kind: askIDs, from: s.lo, to: s.hi}, ids)
	return a.ids
}

// Has reports whether the entry with one of the segment's ordinals is live.
func (s *Segment) Has(ordinal uint64) bool { return !s.block.dead.has(int(ordinal - s.block.ordinal)) }

// Test says whether an entry with those fields is wanted. It may be called on any goroutine.
type Test func(fields []byte) bool

// AppendTested is like AppendIDs, but each key's Seq is 1 if the entry passes the test and 0
// if not. The Pager forgets this answer once it has returned it.
func (s *Segment) AppendTested(p *Pager, test *Test, results []sorted.Key) []sorted.Key {
	a, _ := p.ask(s.block.body, s.block.location, query{kind: askTest, from: s.lo, to: s.hi, test: test}, results)
	return a.ids
}

// Values returns the value of a field for each ordinal of the segment, live or not. It is nil for
// an entry without that field. There are none while the block is cold.
func (s *Segment) Values(p *Pager, field string) [][]byte {
	a, _ := p.ask(s.block.body, s.block.location, query{kind: askValues, from: s.lo, to: s.hi, field: field}, nil)
	return a.values
}

// Entries returns an entry, without its Ordinal, for each ordinal of the segment, live or not. There are none
// while the block is cold.
func (s *Segment) Entries(p *Pager) []Entry {
	// It asks for the whole block, so that the answer still applies if the block is trimmed while it loads.
	a, known := p.ask(s.block.body, s.block.location, query{kind: askAll, to: s.block.n}, nil)
	if !known {
		return nil
	}
	return a.entries[s.lo:s.hi]
}

// LastSegment returns the last of the segments in [from, to).
func (l *List) LastSegment(from, to uint64) (Segment, bool) {
	for at := min(l.index(to), len(l.blocks)-1); at >= 0 && l.blocks[at].end() > from; at-- {
		for s := range l.Segments(max(from, l.blocks[at].ordinal), min(to, l.blocks[at].end())) {
			return s, true
		}
	}
	return Segment{}, false
}

// AverageSize returns the average entry size in the block that holds ordinal, without reading
// the block. The entry must be live.
func (l *List) AverageSize(ordinal uint64) int64 {
	b, _ := l.locate(ordinal)
	return int64(b.size) / int64(b.n)
}
