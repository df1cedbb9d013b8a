package block

import "github.com/weirmq/weir/core/internal/sorted"

// span is some entries of one block, as they were when it was made.
type span struct {
	body     *Body
	stored   Stored
	dead     *mask
	ordinal  uint64 // of the block's entry 0
	from, to uint16 // entries from and to-1 are live
}

// Selection is a run of live entries. It shares nothing that the list will
// change, so it can be read later, on any goroutine, without a lock.
type Selection struct {
	spans   []span
	reverse bool
	// Len is the number of entries, and Bytes about their size.
	Len, Bytes int64
}

// Take returns how far the first limit live entries in [from, to) reach: how
// many there are, and the ordinal of the last. It needs no body.
func (l *List) Take(from, to uint64, limit int64) (n int64, last uint64) {
	for _, b := range l.blocks[l.index(from):] {
		if b.ordinal >= to || n >= limit {
			break
		}
		if s, live := b.span(from, to, limit-n, false); live > 0 {
			n, last = n+live, b.ordinal+uint64(s.to)-1
		}
	}
	return n, last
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

// span returns at most limit of b's live entries in [from, to), and their number.
func (b *block) span(from, to uint64, limit int64, reverse bool) (span, int64) {
	lo, hi := b.clamp(from, to)
	live := b.live(lo, hi)
	for int64(live) > limit {
		// Each round sheds at least one place, and never too many live ones.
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
	return span{b.body, b.stored, b.dead, b.ordinal, uint16(lo), uint16(hi)}, int64(live)
}

// AppendIDs appends the IDs of a forward selection, and returns the ordinals of
// its first and last entries.
func (s *Selection) AppendIDs(p *Pager, ids []sorted.Key) (_ []sorted.Key, first, last uint64) {
	for n, sp := range s.spans {
		if n == 0 {
			first = sp.ordinal + uint64(sp.from)
		}
		last = sp.ordinal + uint64(sp.to) - 1
		body := p.body(&block{body: sp.body, stored: sp.stored})
		for i := int(sp.from); body != nil && i < int(sp.to); i++ {
			if !sp.dead.has(i) {
				ids = append(ids, body.id(i))
			}
		}
	}
	return ids, first, last
}

// Each calls yield for every entry until it returns false. It loads cold blocks
// one at a time.
func (s *Selection) Each(yield func(Entry) bool) (err error) {
	for _, sp := range s.spans {
		body := sp.body
		if body == nil {
			if body, err = sp.stored.Load(); err != nil {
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
			if !yield(Entry{id, sp.ordinal + uint64(i), fields}) {
				return nil
			}
		}
	}
	return nil
}
