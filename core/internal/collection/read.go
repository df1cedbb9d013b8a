package collection

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weirmq/weir/core/internal/ranked"
)

const (
	// Up to these sizes, a hash lists its fields in the order in which they were added, and a scan returns a
	// whole collection at once. Redis does the same, and some of its users have come to rely on it.
	smallHash, smallSortedSet = 512, 128
	// mostListed is the most elements that a Run lists. A longer one reads from a snapshot.
	mostListed = 32 << 10
)

// Run is some elements of a Collection, as they were at one moment. Any goroutine may read it.
type Run struct {
	list []Element
	lazy iter.Seq[Element] // in place of list
	len  int
	size int64
}

// Len returns the number of elements.
func (r Run) Len() int { return r.len }

// Size returns about the most memory that the Run can keep from being freed.
func (r Run) Size() int64 { return r.size }

// All yields the elements.
func (r Run) All() iter.Seq[Element] {
	if r.lazy != nil {
		return r.lazy
	}
	return slices.Values(r.list)
}

// RunOf returns a Run of the given elements, and keeps the slice.
func RunOf(list []Element) Run {
	const listed = 56 // the size of an Element
	r := Run{list: list, len: len(list)}
	for _, e := range list {
		r.size += int64(listed + len(e.Name) + len(e.Value))
	}
	return r
}

func runFrom[T any](c *Collection, list *ranked.List[T], first, n int, reverse bool, element func(*T) Element) Run {
	if n > mostListed {
		list = list.Snapshot()
	}
	all := func(yield func(Element) bool) {
		left := n
		for it := range list.From(first, reverse) {
			if left--; !yield(element(it)) || left == 0 {
				return
			}
		}
	}
	if n > mostListed {
		return Run{lazy: all, len: n, size: c.memory}
	}
	return RunOf(slices.AppendSeq(make([]Element, 0, n), all))
}

// Range returns the elements at the positions [from, to), which must exist, the last first with reverse. In a
// sorted set a position is a rank. In a hash it has no meaning. c may be nil.
func (c *Collection) Range(from, to int, reverse bool) Run {
	first := from
	if reverse {
		first = to - 1
	}
	switch {
	case from >= to:
		return Run{}
	case c.sorted:
		return runFrom(c, &c.byScore, first, to-from, reverse, (*member).element)
	}
	return runFrom(c, &c.byHash, first, to-from, reverse, (*item).field)
}

// At returns the element at a position, which must exist.
func (c *Collection) At(position int) Element {
	if c.sorted {
		return c.byScore.At(position).element()
	}
	return c.byHash.At(position).field()
}

// All returns every element. c may be nil.
func (c *Collection) All() Run {
	if c == nil || c.sorted || c.Len() > smallHash {
		return c.Range(0, c.Len(), false)
	}
	items := slices.AppendSeq(make([]*item, 0, c.Len()), c.byHash.From(0, false))
	slices.SortFunc(items, func(a, b *item) int { return cmp.Compare(a.tag, b.tag) })
	list := make([]Element, len(items))
	for i, it := range items {
		list[i] = it.field()
	}
	return RunOf(list)
}

// Scan returns about count elements, and the cursor that returns more, or 0 at the end. c may be nil.
func (c *Collection) Scan(cursor uint64, count int) (_ Run, next uint64) {
	if cursor == 0 && (c.Len() <= smallSortedSet || !c.sorted && c.Len() <= smallHash) {
		return c.All(), 0
	} else if c == nil {
		return Run{}, 0
	}
	var list []Element
	var previous uint32
	_, position := c.byHash.Search(func(it *item) bool { return uint64(it.hash) >= cursor })
	for it := range c.byHash.From(position, false) {
		if len(list) >= min(max(count, 1), mostListed) && it.hash != previous {
			next = uint64(it.hash)
			break
		}
		list, previous = append(list, c.element(it)), it.hash
	}
	return RunOf(list), next
}
