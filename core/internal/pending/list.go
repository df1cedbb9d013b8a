// Package pending is a group's list of entries that were delivered and not yet
// acknowledged. A record costs about 64 bytes and is not a Go object.
package pending

import (
	"iter"

	"github.com/weirmq/weir/core/internal/sorted"
)

// Owner is a consumer's number within one list. Numbers are reused and never
// stored.
type Owner int32

// Nobody owns an entry that was released to be claimed.
const Nobody Owner = 0

// Record is what is known about one pending entry.
type Record struct {
	Time  int64 // of the latest delivery, in Unix milliseconds
	Count int64 // of deliveries
	stamp uint64
	Owner Owner
	Due   bool // goes to the next reader of new entries
}

// ageKey orders records by delivery time, released ones first, and those of
// one millisecond as they were made.
func (r *Record) ageKey() sorted.Key {
	if r.Owner == Nobody {
		return sorted.Key{Seq: r.stamp}
	}
	return sorted.Key{Ms: uint64(r.Time) + 1, Seq: r.stamp}
}

type share struct {
	ids sorted.Map[struct{}]
	due int
}

// List is ready to use as its zero value. No loop over one of its sequences
// may change it.
type List struct {
	records sorted.Map[Record]
	shares  []share // by Owner
	due     sorted.Map[struct{}]
	byAge   *sorted.Map[sorted.Key] // built when first asked for, kept while not empty
	stamp   uint64
}

// Len returns the number of pending entries.
func (l *List) Len() int { return l.records.Len() }

// Get returns the record of id, valid until the next change, or nil.
func (l *List) Get(id sorted.Key) *Record { return l.records.Get(id) }

// Put makes id pending with owner, whatever it was before.
func (l *List) Put(id sorted.Key, owner Owner, time, count int64) {
	if last, ok := l.records.Last(); ok && !last.Less(id) {
		if old := l.records.Get(id); old != nil {
			l.unlink(id, old)
		}
	}
	l.stamp++
	r := Record{Time: time, Count: count, stamp: l.stamp, Owner: owner}
	l.records.Put(id, r)
	l.share(owner).ids.Put(id, struct{}{})
	if l.byAge != nil {
		l.byAge.Put(r.ageKey(), id)
	}
}

// Remove ends id's time as a pending entry and returns who had it.
func (l *List) Remove(id sorted.Key) (Owner, bool) {
	r, ok := l.records.Delete(id)
	if !ok {
		return Nobody, false
	}
	l.unlink(id, &r)
	if l.Len() == 0 {
		l.byAge = nil
	}
	return r.Owner, true
}

func (l *List) unlink(id sorted.Key, r *Record) {
	s := l.share(r.Owner)
	s.ids.Delete(id)
	if r.Due {
		s.due--
		l.due.Delete(id)
	}
	if l.byAge != nil {
		l.byAge.Delete(r.ageKey())
	}
}

func (l *List) share(owner Owner) *share {
	for int(owner) >= len(l.shares) {
		l.shares = append(l.shares, share{})
	}
	return &l.shares[owner]
}

// Owned returns how many entries owner has, and how many of those are due.
func (l *List) Owned(owner Owner) (all, due int) {
	if int(owner) >= len(l.shares) {
		return 0, 0
	}
	return l.shares[owner].ids.Len(), l.shares[owner].due
}

// MakeDue marks an entry as due, if it is pending.
func (l *List) MakeDue(id sorted.Key) {
	if r := l.records.Get(id); r != nil && !r.Due {
		due := *r
		due.Due = true
		l.records.Put(id, due)
		l.share(due.Owner).due++
		l.due.Put(id, struct{}{})
	}
}

// MakeOwnedDue marks all of owner's entries as due.
func (l *List) MakeOwnedDue(owner Owner) {
	for id := range l.share(owner).ids.From(sorted.Key{}) {
		l.MakeDue(id)
	}
}

// RemoveOwned removes all of owner's entries.
func (l *List) RemoveOwned(owner Owner) {
	ids := &l.share(owner).ids
	for id, ok := ids.Next(sorted.Key{}); ok; id, ok = ids.Next(id) {
		l.Remove(id)
	}
}

// Next returns the first pending ID at or after from.
func (l *List) Next(from sorted.Key) (sorted.Key, bool) { return l.records.Next(from) }

// Last returns the greatest pending ID.
func (l *List) Last() (sorted.Key, bool) { return l.records.Last() }

// From yields the records at or after an ID, in order.
func (l *List) From(from sorted.Key) iter.Seq2[sorted.Key, *Record] { return l.records.From(from) }

// OwnedFrom yields owner's records at or after an ID, in order.
func (l *List) OwnedFrom(owner Owner, from sorted.Key) iter.Seq2[sorted.Key, *Record] {
	return l.among(&l.share(owner).ids, from)
}

// AnyDue reports whether some entry is due.
func (l *List) AnyDue() bool { return l.due.Len() > 0 }

// Due yields the due records in order.
func (l *List) Due() iter.Seq2[sorted.Key, *Record] { return l.among(&l.due, sorted.Key{}) }

func (l *List) among(ids *sorted.Map[struct{}], from sorted.Key) iter.Seq2[sorted.Key, *Record] {
	return func(yield func(sorted.Key, *Record) bool) {
		for id := range ids.From(from) {
			if !yield(id, l.records.Get(id)) {
				return
			}
		}
	}
}

// Oldest yields released records, then the others from the longest idle on.
func (l *List) Oldest() iter.Seq2[sorted.Key, *Record] {
	if l.byAge == nil {
		l.byAge = new(sorted.Map[sorted.Key])
		for id, r := range l.records.From(sorted.Key{}) {
			l.byAge.Put(r.ageKey(), id)
		}
	}
	return func(yield func(sorted.Key, *Record) bool) {
		for _, id := range l.byAge.From(sorted.Key{}) {
			if !yield(*id, l.records.Get(*id)) {
				return
			}
		}
	}
}
