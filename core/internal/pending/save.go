package pending

// A saved page is a sequence of records, in the encoding of package wire. The ms and the time
// are differences from the previous record, and may wrap around.
//
//	| ms | seq | time | count | serial | owner * 2, + 1 if due, + 2^21 if more follows | more |
//	more: | state | until | key | 1 if behind, + 2 if removed, + 4 if deleted | its copy's ordinal, or 0 | reason: bytes |

import (
	"iter"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// MaxOwner is the greatest Owner.
const MaxOwner = 1_000_000

const moreFollows = 1 << 21

// Save calls save for each page that has changed since the last call, with no
// bytes for one that is gone. It encodes them in the memory of scratch. If save changes the
// list, some pages may be left for the next call.
func (l *List) Save(scratch *[]byte, save func(page uint64, records []byte)) {
	l.records.Save(func(page uint64, records iter.Seq2[sorted.Key, *Record]) {
		b, ms, time := (*scratch)[:0], uint64(0), int64(0)
		for id, r := range records {
			more := r.State > Due || r.Key != 0 || r.Removed || l.copies[id] != 0
			b = wire.AppendNumbers(b, id.Ms-ms, id.Seq, uint64(r.Time-time), uint64(r.Count), r.serial,
				2*uint64(r.Owner)+wire.Flag(r.State == Due)+moreFollows*wire.Flag(more))
			if more {
				b = wire.AppendBytes(wire.AppendNumbers(b, uint64(r.State), uint64(r.Until), r.Key, wire.Flag(r.Behind)+2*wire.Flag(r.Removed)+4*wire.Flag(r.Deleted), l.copies[id]), l.reasons[id])
			}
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
			record := Record{Time: time + r.Int(), Count: r.Int(), serial: r.Number()}
			owner := r.Number()
			record.Owner, record.State = Owner(owner%moreFollows/2), State(owner%2)
			if owner >= 2*moreFollows || record.Owner > MaxOwner {
				r.Fail()
			} else if owner >= moreFollows {
				l.restoreMore(id, &record, r)
			}
			if ms, time = id.Ms, record.Time; r.Bad || !yield(id, record) {
				return
			}
		}
	})
}

func (l *List) restoreMore(id sorted.Key, record *Record, r *wire.Reader) {
	state := r.Number()
	record.State, record.Until, record.Key = State(state), r.Int(), r.Number()
	flags := r.Number()
	record.Behind, record.Removed, record.Deleted = flags&1 != 0, flags&2 != 0, flags&4 != 0
	if ordinal := r.Number(); ordinal != 0 {
		l.SetCopy(id, ordinal)
	}
	if reason := r.Bytes(); len(reason) > 0 {
		l.setReason(id, string(reason))
	}
	if state > uint64(GivenUp) {
		r.Fail()
	}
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
		l.indexOf(r.Owner).ids.Put(id, struct{}{})
		l.index(id, r)
		l.joinKey(id, r)
		l.serial = max(l.serial, r.serial)
	}
	return true
}
