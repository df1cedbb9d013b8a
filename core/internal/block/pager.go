package block

import (
	"bytes"
	"errors"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// ErrCold means that a decision needs blocks which are not in memory.
var ErrCold = errors.New("blocks must be loaded first")

// Pager answers one step's questions about blocks. When a block is not at hand
// it notes the question and the lookup carries on with a harmless wrong answer,
// so that one pass names all that a decision needs. Nothing may be changed or
// returned on such answers before Err has returned nil.
//
// It keeps answers rather than bodies, so an operation over many blocks needs
// only one in memory at a time.
type Pager struct {
	// Immediate makes a lookup load a cold block on the spot instead, for an
	// operation that can no longer start over.
	Immediate bool

	missing []query
	fetched *fetched
}

// fetched belongs to the function from Fetch while that runs.
type fetched struct {
	answers map[query]answer
	err     error
}

type queryKind uint8

const (
	askSeek   queryKind = iota // the first entry whose ID is not below id
	askID                      // entry from
	askEntry                   // the same, with its fields
	askIDs                     // the IDs of the entries [from, to), dead or not
	askPrefix                  // the live entries from from on, until there are n of that many bytes
	askKeys                    // as askIDs, with the digest of each entry's field in place of its ID
	askTest                    // as askIDs, with 1 for each entry that passes the test and 0 for the others
)

type query struct {
	location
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

// runCold is of for an answer that must not keep the body in memory.
func (q *query) runCold(b *body, ids []sorted.Key) answer {
	a := q.run(b, ids)
	if len(a.fields) < len(b.data)/2 {
		a.fields = bytes.Clone(a.fields)
	}
	return a
}

// ask answers a question about a hot body, or else the block at a spot.
func (p *Pager) ask(hot *body, at location, q query, ids []sorted.Key) (answer, bool) {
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
	if b := at.inMemory(); b != nil {
		return q.runCold(b, ids), true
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

// Enough reports whether a search that could go on through many cold blocks has
// named enough for now. Each round may name as many as all before it.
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
	for _, q := range missing {
		q.file.readers.Add(1)
	}
	return func() {
		var b *body
		for i, q := range missing {
			if l.err == nil && (i == 0 || q.location != missing[i-1].location || int(q.to) > len(b.offsets)) {
				b, l.err = q.load(int(q.to))
			}
			if l.err == nil {
				l.answers[q] = q.runCold(b, nil)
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
