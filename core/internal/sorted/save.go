package sorted

import (
	"iter"
	"slices"
)

// saves is what a Map knows of the pages that it has handed to Save.
type saves struct {
	last    uint64
	dropped []uint64
}

// Save calls put for each page that has changed since the last call, and drop
// for each that is gone. A page keeps its number from call to call. The map may change
// during drop, and once put has read its items. Save may then leave some pages for the next call.
func (m *Map[V]) Save(put func(page uint64, items iter.Seq2[Key, *V]), drop func(page uint64)) {
	if m.saves == nil && m.len == 0 {
		return
	} else if m.saves == nil {
		m.saves = new(saves)
	}
	dropped := m.saves.dropped
	m.saves.dropped = nil
	for _, number := range dropped {
		drop(number)
	}
	for i := 0; i < len(m.pages); i++ {
		p := &m.pages[i]
		if p.number == 0 {
			m.saves.last++
			p.number = m.saves.last
		}
		if !p.saved {
			p.saved = true
			put(p.number, p.all)
		}
	}
}

func (p *page[V]) all(yield func(Key, *V) bool) {
	for i := range p.items {
		if !yield(p.items[i].key, &p.items[i].value) {
			return
		}
	}
}

// RestorePage adds a page that Save gave, in any order. Restored must follow the last.
func (m *Map[V]) RestorePage(number uint64, items iter.Seq2[Key, V]) {
	var buffer [pageSize]item[V]
	all := buffer[:0]
	for key, value := range items {
		all = append(all, item[V]{key: key, value: value})
	}
	if m.saves == nil {
		m.saves = new(saves)
	}
	if m.saves.last = max(m.saves.last, number); len(all) > 0 {
		m.pages = append(m.pages, page[V]{slices.Clone(all), number, true})
		m.len += len(all)
	}
}

// Restored puts the pages in order, and reports whether their keys are.
func (m *Map[V]) Restored() bool {
	slices.SortFunc(m.pages, func(a, b page[V]) int { return a.items[0].key.Compare(b.items[0].key) })
	var previous *Key
	for _, p := range m.pages {
		for i := range p.items {
			if previous != nil && !previous.Less(p.items[i].key) {
				return false
			}
			previous = &p.items[i].key
		}
	}
	return true
}
