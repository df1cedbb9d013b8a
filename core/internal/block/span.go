package block

import (
	"iter"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
)

// span is some entries of one block, as they were when it was made.
type span struct {
	body *body // if the block was hot
	*location
	dead     *mask
	ordinal  uint64 // of the block's entry 0
	from, to uint16 // entries from and to-1 are live
}

// Selection is a list of live entries. It shares nothing that the list will
// change, so it can be read later, on any goroutine, without a lock.
type Selection struct {
	spans   []span
	reverse bool
	hold    **hold // a separate allocation, so that its cleanup runs when no Selection refers to it
	// Len is the number of entries, and Bytes about their size.
	Len, Bytes int64
}

// Memory calls add with each body that the Selection refers to.
func (s *Selection) Memory(add func([]byte)) {
	for i := range s.spans {
		if b := s.spans[i].body; b != nil {
			add(b.data)
		}
	}
}

// Select picks live entries with ordinals in [from, to), from the end if
// reverse. It stops at limit entries, or once it has about maxBytes.
func (l *List) Select(from, to uint64, limit, maxBytes int64, reverse bool) Selection {
	sel := Selection{reverse: reverse}
	if from >= to {
		return sel
	}
	blocks := l.blocks[l.index(from):min(l.index(to-1)+1, len(l.blocks))]
	for i := 0; i < len(blocks) && sel.Len < limit && sel.Bytes < maxBytes; i++ {
		b := blocks[i]
		if reverse {
			b = blocks[len(blocks)-1-i]
		}
		if s, live := b.span(from, to, limit-sel.Len, reverse); live > 0 {
			sel.spans = append(sel.spans, s)
			sel.Len += live
			sel.Bytes += int64(b.size) * live / int64(b.n)
		}
	}
	return sel
}

// Pick adds the entry with that ordinal to a forward selection, if it is live.
// It leaves Bytes to the caller. One selection may pick from several lists.
func (l *List) Pick(s *Selection, ordinal uint64) {
	b, i := l.locate(ordinal)
	if b == nil {
		return
	}
	s.Len++
	if n := len(s.spans); n > 0 && s.spans[n-1].body == b.body && s.spans[n-1].location == b.location && int(s.spans[n-1].to) == i {
		s.spans[n-1].to++
	} else {
		s.spans = append(s.spans, span{b.body, b.location, nil, b.ordinal, uint16(i), uint16(i + 1)})
	}
}

// span returns at most limit of b's live entries in [from, to), and their number.
func (b *block) span(from, to uint64, limit int64, reverse bool) (span, int64) {
	lo, hi := b.clamp(from, to)
	live := b.live(lo, hi)
	for int64(live) > limit {
		// Each round narrows the range by at least one, and never leaves fewer than limit live
		// entries.
		if excess := live - int(limit); reverse {
			lo += excess
		} else {
			hi -= excess
		}
		live = b.live(lo, hi)
	}
	for lo < hi && b.dead.has(lo) {
		lo++
	}
	for lo < hi && b.dead.has(hi-1) {
		hi--
	}
	return span{b.body, b.location, b.dead, b.ordinal, uint16(lo), uint16(hi)}, int64(live)
}

// AppendIDs appends the IDs of a forward selection, and returns the ordinals of
// its first and last entries.
func (s *Selection) AppendIDs(p *Pager, ids []sorted.Key) (_ []sorted.Key, first, last uint64) {
	for n, sp := range s.spans {
		if n == 0 {
			first = sp.ordinal + uint64(sp.from)
		}
		last = sp.ordinal + uint64(sp.to) - 1
		start := len(ids)
		a, _ := p.ask(sp.body, sp.location, query{kind: askIDs, from: sp.from, to: sp.to}, ids)
		if ids = a.ids; sp.dead != nil {
			ids = ids[:start]
			for i, id := range a.ids[start:] {
				if !sp.dead.has(int(sp.from) + i) {
					ids = append(ids, id)
				}
			}
		}
	}
	return ids, first, last
}

// Ordinals yields the ordinals of a forward selection.
func (s *Selection) Ordinals() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, sp := range s.spans {
			for i := sp.from; i < sp.to; i++ {
				if !sp.dead.has(int(i)) && !yield(sp.ordinal+uint64(i)) {
					return
				}
			}
		}
	}
}

// InMemory reports whether Each would read no disk now.
func (s *Selection) InMemory() bool {
	return !slices.ContainsFunc(s.spans, func(sp span) bool { return sp.body == nil && sp.inMemory() == nil })
}

// Each calls yield for every entry until it returns false. It loads cold blocks
// one at a time.
func (s *Selection) Each(yield func(Entry) bool) (err error) {
	defer s.Release()
	var body *body
	for at, sp := range s.spans {
		if sp.body != nil {
			body = sp.body
		} else if at == 0 || sp.location != s.spans[at-1].location || int(sp.to) > len(body.offsets) {
			loadAhead(s.spans[at+1 : min(at+1+readAhead, len(s.spans))])
			if body, err = sp.load(int(sp.to)); err != nil {
				return err
			}
		}
		for n := range int(sp.to - sp.from) {
			i := int(sp.from) + n
			if s.reverse {
				i = int(sp.to) - 1 - n
			}
			if sp.dead.has(i) {
				continue
			}
			id, fields := body.entry(i)
			if !yield(Entry{ID: id, Ordinal: sp.ordinal + uint64(i), Fields: fields}) {
				return nil
			}
		}
	}
	return nil
}
