package pending

// A saved page is its records back to back, in the terms of package wire. The
// ms and the time count from the record before, wrapping around.
//
//	| ms | seq | time | count | stamp | owner * 2 + 1 if due |

import (
	"iter"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// MaxOwner is the greatest Owner.
const MaxOwner = 1_000_000

// Save calls save for each page that has changed since the last call, with no
// bytes for one that is gone. It encodes them in the memory of scratch.
func (l *List) Save(scratch *[]byte, save func(page uint64, records []byte)) {
	l.records.Save(func(page uint64, records iter.Seq2[sorted.Key, *Record]) {
		b, ms, time := (*scratch)[:0], uint64(0), int64(0)
		for id, r := range records {
			b = wire.AppendNumbers(b, id.Ms-ms, id.Seq, uint64(r.Time-time), uint64(r.Count), r.stamp, 2*uint64(r.Owner)+wire.Flag(r.Due))
			ms, time = id.Ms, r.Time
		}
		*scratch = b
		save(page, b)
	}, func(page uint64) { save(page, nil) })
}

// RestorePage reads a page that Save gave. Restored must follow the last.
func (l *List) RestorePage(page uint64, r *wire.Reader) {
	l.records.RestorePage(page, func(yield func(sorted.Key, Record) bool) {
		for ms, time := uint64(0), int64(0); len(r.Rest) > 0; {
			id := sorted.Key{Ms: ms + r.Number(), Seq: r.Number()}
			record := Record{Time: time + r.Int(), Count: r.Int(), stamp: r.Number()}
			owner := r.Number()
			if owner/2 > MaxOwner {
				r.Fail()
			}
			record.Owner, record.Due = Owner(owner/2), owner%2 == 1
			if ms, time = id.Ms, record.Time; r.Bad || !yield(id, record) {
				return
			}
		}
	})
}

// Restored builds the indexes, and reports whether the pages make a list whose
// owners all exist.
func (l *List) Restored(exists func(Owner) bool) bool {
	if !l.records.Restored() {
		return false
	}
	for id, r := range l.records.From(sorted.Key{}) {
		if r.Owner != Nobody && !exists(r.Owner) {
			return false
		}
		s := l.share(r.Owner)
		if s.ids.Put(id, struct{}{}); r.Due {
			s.due++
			l.due.Put(id, struct{}{})
		}
		l.stamp = max(l.stamp, r.stamp)
	}
	return true
}
