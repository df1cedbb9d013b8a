// Package sorted is an ordered map with 128-bit keys. Items are stored in pages, so there is
// no allocation per item, and the garbage collector skips values without pointers. It imports
// none of Weir's packages.
package sorted

import (
	"cmp"
	"iter"
	"slices"
)

// pageSize is the most items in one page.
const pageSize = 128

// Key is ordered by Ms, then Seq. It has the shape of an entry ID, its main use.
type Key struct{ Ms, Seq uint64 }

// Less reports whether k sorts before other.
func (k Key) Less(other Key) bool {
	return k.Ms < other.Ms || k.Ms == other.Ms && k.Seq < other.Seq
}

// Compare returns -1, 0 or 1 as k sorts before, with or after other.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Ms, other.Ms), cmp.Compare(k.Seq, other.Seq))
}

type item[V any] struct {
	value V // first, so that an empty V adds no padding
	key   Key
}

type page[V any] struct {
	items  []item[V]
	number uint64 // under which it was saved, or 0
	saved  bool   // and has not changed since
}

// Map is ready to use as its zero value. Adding at the end and removing from
// the front, which is what a queue does, move no other item.
type Map[V any] struct {
	pages []page[V] // none is empty
	len   int
	saves *saves // nil until the first Save
	// nearPage and nearIndex are where find last ended. They may be stale.
	nearPage, nearIndex int
}

// Len returns the number of items.
func (m *Map[V]) Len() int { return m.len }

// seek returns the place of the first item at or after key. The page is
// len(m.pages) when there is none.
func (m *Map[V]) seek(key Key) (at, index int) {
	lo, hi := 0, len(m.pages)
	for lo < hi {
		mid := (lo + hi) / 2
		if p := m.pages[mid].items; p[len(p)-1].key.Less(key) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	if lo == len(m.pages) {
		return lo, 0
	}
	at, items := lo, m.pages[lo].items
	if !items[0].key.Less(key) {
		return at, 0
	}
	lo, hi = 1, len(items)-1
	for lo < hi {
		mid := (lo + hi) / 2
		if items[mid].key.Less(key) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return at, lo
}

// find returns the place of key. Keys mostly come in order, so it first looks where the last one was.
func (m *Map[V]) find(key Key) (at, index int, ok bool) {
	if m.nearPage < len(m.pages) {
		items := m.pages[m.nearPage].items
		for i := m.nearIndex; i < min(m.nearIndex+2, len(items)); i++ {
			if items[i].key == key {
				m.nearIndex = i
				return m.nearPage, i, true
			}
		}
	}
	at, index = m.seek(key)
	m.nearPage, m.nearIndex = at, index
	return at, index, at < len(m.pages) && m.pages[at].items[index].key == key
}

// Get returns the value of key, or nil. It is for reading, and valid until the
// next Put or Delete.
func (m *Map[V]) Get(key Key) *V {
	p, i, ok := m.find(key)
	if !ok {
		return nil
	}
	return &m.pages[p].items[i].value
}

// Edit is Get for a caller that changes the value.
func (m *Map[V]) Edit(key Key) *V {
	p, i, ok := m.find(key)
	if !ok {
		return nil
	}
	m.pages[p].saved = false
	return &m.pages[p].items[i].value
}

// EditAll calls edit for every item, in order. edit reports whether it changed the value, and
// must not use the map.
func (m *Map[V]) EditAll(edit func(Key, *V) bool) {
	for p := range m.pages {
		for i, items := 0, m.pages[p].items; i < len(items); i++ {
			if edit(items[i].key, &items[i].value) {
				m.pages[p].saved = false
			}
		}
	}
}

// Put sets the value of key.
func (m *Map[V]) Put(key Key, value V) {
	it := item[V]{key: key, value: value}
	if last, ok := m.Last(); !ok || last.Less(key) {
		m.push(it)
		return
	}
	p, i := m.seek(key)
	if m.pages[p].saved = false; m.pages[p].items[i].key == key {
		m.pages[p].items[i] = it
		return
	}
	m.len++
	items := slices.Insert(m.pages[p].items, i, it)
	if m.pages[p].items = items; len(items) > pageSize {
		half := len(items) / 2
		m.pages[p].items = slices.Clone(items[:half])
		m.pages = slices.Insert(m.pages, p+1, page[V]{items: slices.Clone(items[half:])})
	}
}

func (m *Map[V]) push(it item[V]) {
	m.len++
	switch last := len(m.pages) - 1; {
	case last < 0:
		m.pages = append(m.pages, page[V]{items: []item[V]{it}})
	case len(m.pages[last].items) < pageSize:
		m.pages[last].items, m.pages[last].saved = append(m.pages[last].items, it), false
	default:
		m.pages = append(m.pages, page[V]{items: append(make([]item[V], 0, pageSize), it)})
	}
}

// Delete removes key and returns the value that it had.
func (m *Map[V]) Delete(key Key) (value V, ok bool) {
	p, i, ok := m.find(key)
	if !ok {
		return value, false
	}
	value = m.pages[p].items[i].value
	m.len--
	m.pages[p].items, m.pages[p].saved = without(m.pages[p].items, i), false
	if len(m.pages[p].items) == 0 {
		m.dropPage(p)
		return value, true
	}
	m.mergeSparse(p)
	m.mergeSparse(p - 1)
	return value, true
}

// mergeSparse joins page p with the next when both are nearly empty, so that a few remaining
// items do not each keep a page alive.
func (m *Map[V]) mergeSparse(p int) {
	if p < 0 || p+1 >= len(m.pages) || len(m.pages[p].items)+len(m.pages[p+1].items) > pageSize/2 {
		return
	}
	m.pages[p+1].items, m.pages[p+1].saved = slices.Concat(m.pages[p].items, m.pages[p+1].items), false
	m.dropPage(p)
}

func (m *Map[V]) dropPage(p int) {
	if number := m.pages[p].number; number != 0 {
		m.saves.dropped = append(m.saves.dropped, number)
	}
	m.pages = without(m.pages, p)
}

// Clear removes every item.
func (m *Map[V]) Clear() {
	for m.len = 0; len(m.pages) > 0; {
		m.dropPage(0)
	}
}

// without removes s[i], moving the items on whichever side has fewer.
func without[T any](s []T, i int) []T {
	if i > len(s)/2 {
		return slices.Delete(s, i, i+1)
	}
	copy(s[1:], s[:i])
	clear(s[:1])
	return s[1:]
}

// Next returns the first key at or after from.
func (m *Map[V]) Next(from Key) (Key, bool) {
	p, i := m.seek(from)
	if p == len(m.pages) {
		return Key{}, false
	}
	return m.pages[p].items[i].key, true
}

// After returns the first key above another.
func (m *Map[V]) After(key Key) (Key, bool) {
	for next := range m.From(key) {
		if next != key {
			return next, true
		}
	}
	return Key{}, false
}

// Last returns the greatest key.
func (m *Map[V]) Last() (Key, bool) {
	if m.len == 0 {
		return Key{}, false
	}
	items := m.pages[len(m.pages)-1].items
	return items[len(items)-1].key, true
}

// From yields the items at or after from, in order. The loop must not
// change the map.
func (m *Map[V]) From(from Key) iter.Seq2[Key, *V] {
	return func(yield func(Key, *V) bool) {
		for p, i := m.seek(from); p < len(m.pages); p, i = p+1, 0 {
			for items := m.pages[p].items; i < len(items); i++ {
				if !yield(items[i].key, &items[i].value) {
					return
				}
			}
		}
	}
}
