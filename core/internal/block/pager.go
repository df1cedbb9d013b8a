package block

import (
	"errors"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// ErrCold means that a decision needs blocks which are not in memory.
var ErrCold = errors.New("blocks must be loaded first")

// Pager runs one transaction's queries on blocks. When a block is not in memory, the Pager
// records the query and the lookup continues with a placeholder answer. One pass can therefore
// find all the blocks that a decision needs. The caller must not change or return anything
// based on the answers until Err has returned nil.
//
// The Pager keeps answers rather than bodies, so an operation over many blocks needs only one
// in memory at a time.
type Pager struct {
	// Immediate makes a lookup load a cold block at once. It is for an operation that can no
	// longer start over.
	Immediate bool

	missing []query
	fetched *fetched
	copies  copyBuffer
	// last is the cold body that the latest lookup found in memory, at lastAt. The next lookup usually needs it too.
	last   *body
	lastAt *location
}

// fetched holds the answers from cold blocks. While the function from Fetch runs, only that
// function may use it.
type fetched struct {
	answers map[query]answer
	values  []query // those of kind askValues and askAll, whose answers refer to bodies and so last only until the next Fetch
	err     error
}

type queryKind uint8

const (
	askSeek   queryKind = iota // the first entry whose ID is not below id
	askID                      // the ID of the entry at index from
	askEntry                   // the same, with its fields
	askIDs                     // the IDs of the entries [from, to), dead or not
	askPrefix                  // live entries from index from, until there are n entries and that many bytes
	askKeys                    // as askIDs, with the digest of each entry's field in place of its ID
	askTest                    // as askIDs, with 1 for each entry that passes the test and 0 for the others
	askValues                  // the value of a field in each of the entries [from, to)
	askAll                     // the entries [from, to), dead or not
)

type query struct {
	*location
	kind     queryKind
	from, to uint16
	dead     *mask
	id       sorted.Key
	n, bytes int64
	field    string
	test     *Test
}

type answer struct {
	index    int // of the last entry concerned
	id       sorted.Key
	fields   []byte
	ids      []sorted.Key
	values   [][]byte
	entries  []Entry
	n, bytes int64
}

// run answers q from a body. IDs are appended to ids.
func (q *query) run(b *body, ids []sorted.Key) (a answer) {
	switch a.index = int(q.from); q.kind {
	case askIDs:
		for i := q.from; i < q.to; i++ {
			ids = append(ids, b.id(int(i)))
		}
		return answer{ids: ids}
	case askKeys:
		for i := q.from; i < q.to; i++ {
			_, fields := b.entry(int(i))
			ids = append(ids, sorted.Key{Seq: FieldDigest(fields, q.field)})
		}
		return answer{ids: ids}
	case askTest:
		for i := q.from; i < q.to; i++ {
			_, fields := b.entry(int(i))
			ids = append(ids, sorted.Key{Seq: wire.Flag((*q.test)(fields))})
		}
		return answer{ids: ids}
	case askValues:
		values := make([][]byte, q.to-q.from)
		for i := range values {
			_, fields := b.entry(int(q.from) + i)
			values[i], _ = wire.Field(fields, q.field)
		}
		return answer{values: values}
	case askAll:
		entries := make([]Entry, q.to-q.from)
		for i := range entries {
			id, fields := b.entry(int(q.from) + i)
			entries[i] = Entry{ID: id, Fields: fields, Size: int64(EntrySize(id, len(fields)))}
		}
		return answer{entries: entries}
	case askPrefix:
		for i := int(q.from); i < int(q.to) && (a.n < q.n || a.bytes < q.bytes); i++ {
			if !q.dead.has(i) {
				id, fields := b.entry(i)
				a.index, a.id, a.n, a.bytes = i, id, a.n+1, a.bytes+int64(EntrySize(id, len(fields)))
			}
		}
		return a
	case askSeek:
		if a.index = b.seek(int(q.to), q.id); a.index == int(q.to) {
			return a
		}
	}
	a.id, a.fields = b.entry(a.index)
	if a.bytes = int64(EntrySize(a.id, len(a.fields))); q.kind != askEntry {
		a.fields = nil
	}
	return a
}

// runCold is run for a cold block. It copies small fields, so that the answer does not keep
// the whole body in memory.
func (q *query) runCold(b *body, ids []sorted.Key, copies *copyBuffer) answer {
	a := q.run(b, ids)
	if a.fields != nil && len(a.fields) < len(b.data)/2 {
		a.fields = copies.clone(a.fields)
	}
	return a
}

// copyBuffer lets many small copies share an allocation. Each new buffer is twice the last, up to 32 KiB.
type copyBuffer []byte

func (c *copyBuffer) clone(data []byte) []byte {
	if len(data) > cap(*c)-len(*c) {
		*c = make([]byte, 0, max(len(data), min(2*cap(*c), 32<<10)))
	}
	*c = append(*c, data...)
	return slices.Clip((*c)[len(*c)-len(data):])
}

// ask answers q from the hot body, or from the cold block at that location if hot is nil. It
// returns false if the answer is a placeholder.
func (p *Pager) ask(hot *body, at *location, q query, ids []sorted.Key) (answer, bool) {
	if hot != nil {
		return q.run(hot, ids), true
	}
	if q.location = at; p.fetched != nil {
		if a, ok := p.fetched.answers[q]; ok {
			if a.ids = append(ids, a.ids...); q.kind == askKeys || q.kind == askTest {
				delete(p.fetched.answers, q) // one search can pass over a whole stream
			}
			return a, true
		} else if p.fetched.err != nil {
			return answer{ids: ids}, false
		}
	}
	if p.last == nil || p.lastAt != at {
		p.last, p.lastAt = at.inMemory(), at
	}
	if p.last != nil {
		return q.runCold(p.last, ids, &p.copies), true
	}
	if p.missing = append(p.missing, q); !p.Immediate {
		return answer{ids: ids}, false
	}
	p.Fetch()()
	return p.ask(nil, at, q, ids)
}

// Err returns nil if every answer so far was right, ErrCold if Fetch would
// help, and otherwise the reason why a block could not be read.
func (p *Pager) Err() error {
	if p.fetched != nil && p.fetched.err != nil {
		return p.fetched.err
	}
	if len(p.missing) > 0 {
		return ErrCold
	}
	return nil
}

// Enough reports whether a long search should stop and load the cold blocks that it has asked
// for so far. The allowance roughly doubles with each round.
func (p *Pager) Enough() bool {
	known := 0
	if p.fetched != nil {
		known = len(p.fetched.answers)
	}
	return len(p.missing) > 8+known || p.fetched != nil && p.fetched.err != nil
}

// Fetch returns a function that finds the missing answers. It must be called,
// once, and needs no lock.
func (p *Pager) Fetch() (load func()) {
	if p.fetched == nil {
		p.fetched = &fetched{answers: map[query]answer{}}
	}
	missing, l := p.missing, p.fetched
	p.missing = nil
	for _, q := range l.values {
		delete(l.answers, q)
	}
	l.values = l.values[:0]
	for _, q := range missing {
		if q.file.readers.Add(1); q.kind == askValues || q.kind == askAll {
			l.values = append(l.values, q)
		}
	}
	return func() {
		if len(missing) == 1 && l.err == nil && missing[0].shouldPeek() {
			var a answer
			if a, l.err = missing[0].peek(missing[0].file.store.options.Reader.ReadBlock); l.err == nil {
				l.answers[missing[0]] = a
			}
			missing[0].file.readers.Add(-1)
			return
		}
		var b *body
		var copies copyBuffer
		for i, q := range missing {
			if l.err == nil && (i == 0 || q.location != missing[i-1].location || int(q.to) > len(b.offsets)) {
				b, l.err = q.load(int(q.to))
			}
			if l.err == nil {
				l.answers[q] = q.runCold(b, nil, &copies)
			}
			q.file.readers.Add(-1)
		}
	}
}

// EndOperation forgets the failure of one operation, and keeps the answers.
func (p *Pager) EndOperation() {
	if p.missing = nil; p.fetched != nil {
		p.fetched.err = nil
	}
}
