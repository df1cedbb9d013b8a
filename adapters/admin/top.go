package admin

import "slices"

// top keeps the first few of many items, in a given order.
type top[T any] struct {
	most    int
	compare func(a, b T) int
	// rejected, if set, has been called with each of the other items by the time that sorted returns.
	rejected func(T)

	items []T
	cut   bool // items has been cut, so anything after items[most-1] is rejected
}

func (b *top[T]) add(item T) {
	if b.cut && b.compare(item, b.items[b.most-1]) >= 0 {
		b.drop(item)
		return
	}
	b.items = append(b.items, item)
	if len(b.items) >= 2*b.most {
		b.sorted()
	}
}

func (b *top[T]) sorted() []T {
	slices.SortFunc(b.items, b.compare)
	if len(b.items) > b.most {
		for _, item := range b.items[b.most:] {
			b.drop(item)
		}
		b.items, b.cut = b.items[:b.most], true
	}
	return b.items
}

func (b *top[T]) drop(item T) {
	if b.rejected != nil {
		b.rejected(item)
	}
}
