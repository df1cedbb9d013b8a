package migrate

import (
	"cmp"

	"github.com/weirmq/weir/core"
)

const (
	// pageBytes is the size that a page of entries aims at. At most about twice that is kept.
	pageBytes = 1 << 20
	// pageItems is the most entries or pending entries in a reply or a command.
	pageItems = 2000
)

type entry struct {
	id     core.ID
	fields encodedArgs
	size   int64 // of their names and values
}

// pending is a pending entry. Its time is below 0 if it was released and has no owner.
type pending struct {
	id       core.ID
	consumer string
	time     instant
	count    int64
}

func (e entry) key() core.ID   { return e.id }
func (p pending) key() core.ID { return p.id }

func (e *entry) equal(other *entry) bool { return string(e.fields.bytes) == string(other.fields.bytes) }

func (p *pending) released() bool { return p.time.at < 0 }

func (p *pending) equal(other *pending) bool {
	return p.consumer == other.consumer && p.count == other.count && p.released() == other.released() && p.time.equal(other.time)
}

type keyed interface{ key() core.ID }

// pages is a list in ID order that is fetched one page at a time.
type pages[T keyed] struct {
	fetch     func(from core.ID) (page []T, more bool, _ error)
	from      core.ID
	page      []T
	exhausted bool
}

// peek returns nil at the end.
func (p *pages[T]) peek() (_ *T, err error) {
	if len(p.page) == 0 && !p.exhausted {
		var more, room bool
		if p.page, more, err = p.fetch(p.from); len(p.page) > 0 {
			p.from, room = p.page[len(p.page)-1].key().Next()
		}
		p.exhausted = !more || !room
	}
	if len(p.page) == 0 || err != nil {
		return nil, err
	}
	return &p.page[0], nil
}

// drainBeforeFetch makes p drain c before each fetch. Use it when p's items become commands to c, so that c never
// sits idle in the middle of a command.
func (p *pages[T]) drainBeforeFetch(c *conn) *pages[T] {
	fetch := p.fetch
	p.fetch = func(from core.ID) ([]T, bool, error) {
		if err := c.drain(); err != nil {
			return nil, false, err
		}
		return fetch(from)
	}
	return p
}

func (p *pages[T]) each(visit func(*T) error) error {
	return merge(p, &pages[T]{exhausted: true}, func(item, _ *T) error { return visit(item) })
}

// merge visits each ID of two lists, with nil for a list that lacks it. The items
// are valid during the visit.
func merge[T keyed](left, right *pages[T], visit func(l, r *T) error) error {
	for {
		l, leftErr := left.peek()
		r, rightErr := right.peek()
		if err := cmp.Or(leftErr, rightErr); err != nil || l == nil && r == nil {
			return err
		}
		if l != nil && r != nil && (*l).key().Less((*r).key()) {
			r = nil
		} else if l != nil && r != nil && (*r).key().Less((*l).key()) {
			l = nil
		}
		if err := visit(l, r); err != nil {
			return err
		}
		if l != nil {
			left.page = left.page[1:]
		}
		if r != nil {
			right.page = right.page[1:]
		}
	}
}

// entries lists a stream's entries with IDs above after, up to and including through.
func (s *server) entries(stream string, after, through core.ID) *pages[entry] {
	var page []entry
	var buffer []byte
	from, _ := after.Next()
	count := 8 // few, until the size of the entries is known
	return &pages[entry]{from: from, exhausted: !after.Less(through), fetch: func(from core.ID) (_ []entry, more bool, err error) {
		if err := s.drainAndCheck(); err != nil {
			return nil, false, err
		}
		s.write("XRANGE", stream, from, through, "COUNT", count)
		if err := s.w.Flush(); err != nil {
			return nil, false, s.fail(err)
		}
		n, err := s.expect('*')
		page, buffer = page[:0], buffer[:0]
		for i := 0; i < n && s.broken == nil; i++ {
			e, grown, failure := s.entry(buffer)
			if err = cmp.Or(err, failure); err == nil && len(buffer) < 2*pageBytes {
				page, buffer = append(page, e), grown
			}
		}
		more = n == count || len(page) < n
		count = max(min(4*count, pageItems, pageBytes*len(page)/(len(buffer)+1)), 1)
		return page, more, err
	}}
}

// pendingOf lists a group's pending entries. It fetches nothing if g had none.
func (s *server) pendingOf(stream string, g group) *pages[pending] {
	return &pages[pending]{exhausted: g.pending == 0, fetch: func(from core.ID) (page []pending, more bool, _ error) {
		if s.weir {
			reply, err := s.do("WEIR.INSPECT", "PENDING", stream, g.name, from, pageItems)
			for _, v := range reply.items {
				page = append(page, pending{v.at(0).id(), v.at(1).text, instant{at: v.at(2).numberOr(0)}, v.at(3).numberOr(0)})
			}
			return page, len(page) == pageItems, err
		}
		replies, err := s.transact([]any{"TIME"}, []any{"XPENDING", stream, g.name, from, "+", pageItems}, []any{"TIME"})
		if err != nil {
			return nil, false, err
		}
		now := instant{millis(replies[0]), millis(replies[2]) - millis(replies[0])}
		if !s.atLeast(7, 2) {
			now.tolerance += clockTolerance
		}
		for _, v := range replies[1].items {
			p := pending{v.at(0).id(), v.at(1).text, instant{at: -1}, v.at(3).numberOr(0)}
			if idle := v.at(2).numberOr(0); idle >= 0 {
				p.time = instant{max(now.at-idle, 0), now.tolerance}
			}
			page = append(page, p)
		}
		return page, len(page) == pageItems, nil
	}}
}
