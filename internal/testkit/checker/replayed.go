package checker

import "slices"

// replayed is a stream with one group, as some order of commands leaves it. It is never changed.
type replayed struct {
	newest      *chain
	undelivered []entry
	pending     []id
}

// chain is a stream's entries, from the newest back. Orders share what they have in common.
type chain struct {
	entry
	before *chain
}

// step reports whether a stream in this state would have given c's reply, and returns the next.
func (r replayed) step(c *call) (bool, replayed) {
	switch c.kind {
	case Append:
		e := c.told[0]
		fits := r.newest == nil || e.id.after(r.newest.id)
		r.newest, r.undelivered = &chain{e, r.newest}, append(slices.Clip(r.undelivered), e)
		return fits, r
	case Latest:
		return slices.Equal(c.told, r.latest(readCount)), r
	case Range:
		all := r.latest(len(c.told) + 1)
		slices.Reverse(all)
		return slices.Equal(c.told, all), r
	case Deliver:
		due := r.undelivered[:min(readCount, len(r.undelivered))]
		r.undelivered, r.pending = r.undelivered[len(due):], slices.Clip(r.pending)
		for _, e := range due {
			r.pending = append(r.pending, e.id)
		}
		return slices.Equal(c.told, due), r
	case Ack:
		at := slices.Index(r.pending, c.id)
		if at >= 0 {
			r.pending = slices.Concat(r.pending[:at], r.pending[at+1:])
		}
		return c.outcome == Unknown || c.acked == (at >= 0), r
	default:
		return slices.EqualFunc(c.told, r.pending, func(e entry, pending id) bool { return e.id == pending }), r
	}
}

// latest returns up to n entries, the newest first.
func (r replayed) latest(n int) (entries []entry) {
	for link := r.newest; link != nil && len(entries) < n; link = link.before {
		entries = append(entries, link.entry)
	}
	return entries
}

func (r replayed) equal(other replayed) bool {
	a, b := r.newest, other.newest
	for a != b && a != nil && b != nil && a.entry == b.entry {
		a, b = a.before, b.before
	}
	return a == b && len(r.undelivered) == len(other.undelivered) && slices.Equal(r.pending, other.pending)
}
