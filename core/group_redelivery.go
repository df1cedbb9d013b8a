package core

import (
	"iter"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
)

// Redelivery is a pending entry that is handed out again.
type Redelivery struct {
	Entry
	// Idle and Deliveries are as they were before this delivery, and 0 for an
	// entry that was not pending.
	Idle, Deliveries int64
}

// Redeliveries is a list of Redelivery values. Like Entries, it refers to the stream's blocks
// and copies no fields. The zero value is empty.
type Redeliveries struct {
	list      []Redelivery    // without fields
	selection block.Selection // of those that are in the stream
}

// Len returns the number of entries.
func (r Redeliveries) Len() int { return len(r.list) }

// Size returns about how many bytes the entries take.
func (r Redeliveries) Size() int { return int(r.selection.Bytes) }

// InMemory reports whether All would read no disk now.
func (r Redeliveries) InMemory() bool { return r.selection.InMemory() }

// Memory is like that of Entries.
func (r Redeliveries) Memory(add func([]byte)) { r.selection.Memory(add) }

// LastID returns the ID of the last entry, or zero if there is none.
func (r Redeliveries) LastID() ID {
	if len(r.list) == 0 {
		return ID{}
	}
	return r.list[len(r.list)-1].ID
}

// IDs is All for a caller that wants no fields. It reads no disk.
func (r Redeliveries) IDs() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		r.selection.Release()
		for i := 0; i < len(r.list) && yield(r.list[i].ID); i++ {
		}
	}
}

// All yields the entries, on the terms of [Entries.All].
func (r Redeliveries) All() iter.Seq2[Redelivery, error] {
	return func(yield func(Redelivery, error) bool) {
		rest, more := r.list, true
		yieldGone := func() {
			for ; more && len(rest) > 0 && rest[0].Ordinal == 0; rest = rest[1:] {
				more = yield(rest[0], nil)
			}
		}
		yieldGone()
		err := r.selection.Each(func(b block.Entry) bool {
			if more {
				next := rest[0]
				next.fields, rest = b.Fields, rest[1:]
				more = yield(next, nil)
				yieldGone()
			}
			return more
		})
		if err != nil && more {
			yield(Redelivery{}, err)
		}
	}
}

// add lists an entry, which was looked up without its fields. record may be nil.
func (r *Redeliveries) add(entry block.Entry, record *pending.Record, now int64) {
	next := Redelivery{Entry: entryOf(entry)}
	if record != nil {
		next.Idle, next.Deliveries = max(now-record.Time, 0), record.Count
	}
	r.list, r.selection.Bytes = append(r.list, next), r.selection.Bytes+entry.Size
}

// hold selects the listed entries and keeps their files until they are read. Call it once the
// operation has made its decision.
func (r *Redeliveries) hold(s *stream) {
	for _, entry := range r.list {
		list, ordinal := s.locate(entry.Ordinal)
		list.Pick(&r.selection, ordinal)
	}
	r.selection.Hold()
}
