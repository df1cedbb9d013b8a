// Package ranked is a list that is kept in a counted B+tree. Finding, inserting and removing an item
// take logarithmic time, by position or by order. A snapshot takes constant time. It imports none of
// Weir's packages.
//
// The tree keeps no copy of a removed item, and little spare capacity, so that its user can tell how much
// memory it holds.
package ranked

import (
	"iter"
	"slices"
	"sort"
	"unsafe"
)

// A node other than the root has from minItems to maxItems items.
const minItems, maxItems = 20, 64

// node is a leaf if it has no children. Otherwise items[i] is the last item under children[i].
type node[T any] struct {
	items    []T
	children []subtree[T]
	epoch    uint64 // of the List when the node was made; an older node may be in a snapshot
}

type subtree[T any] struct {
	*node[T]
	len int
}

// List is ready to use as its zero value.
type List[T any] struct {
	root  subtree[T]
	epoch uint64
}

// ItemCost returns about the most memory that a long List takes for each item.
func ItemCost[T any]() int64 {
	var item T
	return int64(unsafe.Sizeof(item))*11/8 + 4
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.root.len }

// Search returns the first item for which reached is true, and its position. reached must be false for
// a prefix of the list, and true for the rest. If it is never true, Search returns nil and Len. The item
// is for reading, and valid until the next change.
func (l *List[T]) Search(reached func(*T) bool) (_ *T, position int) {
	for n := l.root.node; n != nil; {
		i := sort.Search(len(n.items), func(i int) bool { return reached(&n.items[i]) })
		if i == len(n.items) {
			break
		} else if n.children == nil {
			return &n.items[i], position + i
		}
		for _, child := range n.children[:i] {
			position += child.len
		}
		n = n.children[i].node
	}
	return nil, l.Len()
}

// locate returns the child that has a position, and the position within it. The end is in the last child.
func (n *node[T]) locate(position int) (child, within int) {
	for child < len(n.children)-1 && position >= n.children[child].len {
		position -= n.children[child].len
		child++
	}
	return child, position
}

// At returns the item at a position, which must exist. The item is as for Search.
func (l *List[T]) At(position int) *T {
	n := l.root.node
	for n.children != nil {
		var child int
		child, position = n.locate(position)
		n = n.children[child].node
	}
	return &n.items[position]
}

// From yields the items from a position on, towards the end or with reverse towards the start. The position
// may be one beyond that end. The loop must not change the List.
func (l *List[T]) From(position int, reverse bool) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		if step := 1; 0 <= position && position < l.Len() {
			if reverse {
				step = -1
			}
			l.root.walk(position, step, yield)
		}
	}
}

func (n *node[T]) walk(position, step int, yield func(*T) bool) bool {
	if n.children == nil {
		for i := position; 0 <= i && i < len(n.items); i += step {
			if !yield(&n.items[i]) {
				return false
			}
		}
		return true
	}
	for i, within := n.locate(position); n.children[i].walk(within, step, yield); {
		if i, within = i+step, 0; i < 0 || i == len(n.children) {
			return true
		} else if step < 0 {
			within = n.children[i].len - 1
		}
	}
	return false
}

// Snapshot returns the List as it is now. The snapshot must not be changed. Any goroutine may read it.
func (l *List[T]) Snapshot() *List[T] {
	l.epoch++
	return &List[T]{root: l.root}
}

// Insert adds an item at a position, which may be Len.
func (l *List[T]) Insert(position int, item T) {
	l.edit(position, func(items []T, i int) []T {
		if len(items) == cap(items) {
			items = withRoom(items, 1+len(items)/8)
		}
		return slices.Insert(items, i, item)
	})
}

// Replace overwrites the item at a position.
func (l *List[T]) Replace(position int, item T) {
	l.edit(position, func(items []T, i int) []T {
		items[i] = item
		return items
	})
}

// Delete removes the item at a position.
func (l *List[T]) Delete(position int) {
	l.edit(position, func(items []T, i int) []T {
		if items = slices.Delete(items, i, i+1); cap(items) > len(items)+len(items)/3+1 {
			return withRoom(items, 0)
		}
		return items
	})
}

// withRoom copies items to an allocation that has room for at least that many more.
func withRoom[T any](items []T, more int) []T {
	return append(slices.Grow([]T(nil), len(items)+more), items...)
}

// edit has change rewrite the items of the leaf that has a position, and then repairs the tree.
func (l *List[T]) edit(position int, change func(items []T, i int) []T) {
	if l.root.node == nil {
		l.root.node = &node[T]{epoch: l.epoch}
	}
	switch l.editBelow(&l.root, position, change); {
	case len(l.root.items) > maxItems:
		l.root.node = &node[T]{items: make([]T, 1), children: []subtree[T]{l.root}, epoch: l.epoch}
		l.regroup(l.root.node, 0, 1)
	case len(l.root.children) == 1:
		l.root = l.root.children[0]
	}
}

func (l *List[T]) editBelow(t *subtree[T], position int, change func([]T, int) []T) {
	if t.epoch != l.epoch {
		t.node = &node[T]{slices.Clone(t.items), slices.Clone(t.children), l.epoch}
	}
	if t.children == nil {
		t.items = change(t.items, position)
		t.len = len(t.items)
		return
	}
	i, within := t.locate(position)
	child := &t.children[i]
	t.len -= child.len
	l.editBelow(child, within, change)
	t.len += child.len
	switch n := len(child.items); {
	case n > maxItems:
		l.regroup(t.node, i, i+1)
	case n < minItems:
		l.regroup(t.node, max(i-1, 0), max(i+1, 2))
	default:
		t.items[i] = child.items[n-1]
	}
}

// regroup replaces the children [from, to) of parent by one new node, or by two if their items are too many for one.
func (l *List[T]) regroup(parent *node[T], from, to int) {
	var all node[T]
	for _, child := range parent.children[from:to] {
		all.items, all.children = append(all.items, child.items...), append(all.children, child.children...)
	}
	var parts []subtree[T]
	var lasts []T
	for n, count := len(all.items), 1+len(all.items)/(maxItems+1); len(parts) < count; {
		start, end := n*len(parts)/count, n*(len(parts)+1)/count
		part := subtree[T]{&node[T]{items: slices.Clone(all.items[start:end]), epoch: l.epoch}, end - start}
		if all.children != nil {
			part.children, part.len = slices.Clone(all.children[start:end]), 0
			for _, child := range part.children {
				part.len += child.len
			}
		}
		parts, lasts = append(parts, part), append(lasts, all.items[end-1])
	}
	parent.children, parent.items = slices.Replace(parent.children, from, to, parts...), slices.Replace(parent.items, from, to, lasts...)
}
