package block

import (
	"sort"

	"github.com/weirmq/weir/core/internal/sorted"
)

// Entry is a view of one entry. Fields stays valid and unchanged for good.
type Entry struct {
	ID      sorted.Key
	Ordinal uint64
	Fields  []byte
}

// Seek returns an ordinal that parts the live entries: those before it have IDs
// below id, and the others do not.
func (l *List) Seek(p *Pager, id sorted.Key) uint64 {
	i := sort.Search(len(l.blocks), func(i int) bool { return !l.blocks[i].last.Less(id) })
	if i == len(l.blocks) {
		return l.Next()
	}
	b := l.blocks[i]
	if !b.first.Less(id) {
		return b.ordinal
	}
	body := p.body(b)
	if body == nil {
		return b.ordinal
	}
	return b.ordinal + uint64(sort.Search(int(b.n), func(i int) bool { return !body.id(i).Less(id) }))
}

// At returns the live entry with that ordinal.
func (l *List) At(p *Pager, ordinal uint64) (Entry, bool) {
	b, i := l.locate(ordinal)
	if b == nil {
		return Entry{}, false
	}
	e := Entry{ID: b.first, Ordinal: ordinal}
	if body := p.body(b); body != nil {
		e.ID, e.Fields = body.entry(i)
	}
	return e, true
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

// Find returns the live entry with that ID. While its block is cold it is taken
// to exist, so that a search for a number of entries names no more blocks than
// it needs.
func (l *List) Find(p *Pager, id sorted.Key) (Entry, bool) {
	ordinal := l.Seek(p, id)
	if at := l.index(ordinal); at == len(l.blocks) || id.Less(l.blocks[at].first) {
		return Entry{}, false
	} else if p.body(l.blocks[at]) == nil {
		return Entry{ID: id, Ordinal: ordinal}, true
	}
	if e, ok := l.At(p, ordinal); ok && e.ID == id {
		return e, true
	}
	return Entry{}, false
}

// Newest returns the entry that Append has just added.
func (l *List) Newest() Entry {
	b := l.blocks[len(l.blocks)-1]
	id, fields := b.body.entry(int(b.n) - 1)
	return Entry{id, l.last, fields}
}
