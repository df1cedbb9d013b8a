// Package pending is a group's list of entries that were delivered and not yet acknowledged. A
// record costs about 80 bytes and is not a separate allocation. Of Weir's packages it may
// import keyqueue, sorted and wire.
package pending

import (
	"iter"
	"maps"

	"github.com/weirmq/weir/core/internal/sorted"
)

// Owner is a consumer's number within one list. Numbers are reused.
type Owner int32

// Nobody owns an entry that was released or given back.
const Nobody Owner = 0

// Record is what is known about one pending entry.
type Record struct {
	Time   int64  // of the latest delivery, in Unix milliseconds
	Count  int64  // of deliveries
	Until  int64  // when a timed State ends
	Key    uint64 // what it is ordered by, or 0 if that is not known
	serial uint64
	Owner  Owner
	State  State
	// Behind says that another pending entry has its key, and must be settled
	// before this one goes out again.
	Behind bool
	// Removed says that the entry is known to have left its stream. Deleted says that a delete
	// removed it, rather than a trim.
	Removed, Deleted bool
}

type ownerIndex struct {
	ids   sorted.Map[struct{}]
	out   int
	freed bool // the owner is in List.freed
}

// List is ready to use as its zero value. No loop over one of its sequences
// may change it.
type List struct {
	records sorted.Map[Record]
	reasons map[sorted.Key]string // of GivenUp records
	copies  map[sorted.Key]uint64
	serial  uint64

	// The rest is derived from the records.
	byOwner []ownerIndex // by Owner
	freed   []Owner      // see TakeFreed
	removed int
	states
	keys
}

// Len returns the number of pending entries.
func (l *List) Len() int { return l.records.Len() }

// Live returns the number of pending entries that are not marked as Removed.
func (l *List) Live() int { return l.Len() - l.removed }

// MarkRemoved sets Removed and Deleted, if id is pending.
func (l *List) MarkRemoved(id sorted.Key, deleted bool) {
	if r := l.records.Edit(id); r != nil {
		if !r.Removed {
			l.removed++
		}
		r.Removed, r.Deleted = true, deleted
	}
}

// Get returns the record of id, valid until the next change, or nil.
func (l *List) Get(id sorted.Key) *Record { return l.records.Get(id) }

// Put makes id pending and Out with owner, whatever it was before. It keeps its
// key, its copy, Removed and Deleted.
func (l *List) Put(id sorted.Key, owner Owner, time, count int64) {
	l.serial++
	r := Record{Time: time, Count: count, serial: l.serial, Owner: owner}
	if last, ok := l.records.Last(); ok && !last.Less(id) {
		if old := l.records.Get(id); old != nil {
			r.Key, r.Behind, r.Removed, r.Deleted = old.Key, old.Behind, old.Removed, old.Deleted
			l.disown(id, old)
		}
	}
	l.records.Put(id, r)
	l.indexOf(owner).ids.Put(id, struct{}{})
	l.index(id, &r)
}

// Removed describes a record that Remove has deleted, so that the caller can clean up.
type Removed struct {
	Owner Owner
	// Key is the key that it had, and Copy its copy's ordinal, or 0.
	Key, Copy uint64
}

// Remove deletes the record of id, if there is one.
func (l *List) Remove(id sorted.Key) Removed {
	r, ok := l.records.Delete(id)
	if !ok {
		return Removed{}
	}
	l.disown(id, &r)
	l.leaveKey(id, &r)
	if l.Len() == 0 {
		l.byAge = nil
	}
	removed := Removed{r.Owner, r.Key, l.copies[id]}
	delete(l.copies, id)
	return removed
}

// Clear deletes every record, and returns the ordinals of their copies by ID.
func (l *List) Clear() (copies map[sorted.Key]uint64) {
	copies = l.copies
	l.records.Clear()
	l.reasons, l.copies, l.removed, l.states, l.keys, l.freed = nil, nil, 0, states{}, keys{}, l.freed[:0]
	for owner := range l.byOwner {
		l.byOwner[owner], l.freed = ownerIndex{freed: true}, append(l.freed, Owner(owner))
	}
	return copies
}

func (l *List) disown(id sorted.Key, r *Record) {
	l.indexOf(r.Owner).ids.Delete(id)
	l.unindex(id, r)
	delete(l.reasons, id)
}

func (l *List) indexOf(owner Owner) *ownerIndex {
	for int(owner) >= len(l.byOwner) {
		l.byOwner = append(l.byOwner, ownerIndex{})
	}
	return &l.byOwner[owner]
}

// Owned returns how many entries owner has, and how many of those are Out.
func (l *List) Owned(owner Owner) (all, out int) {
	if int(owner) >= len(l.byOwner) {
		return 0, 0
	}
	return l.byOwner[owner].ids.Len(), l.byOwner[owner].out
}

// TakeFreed returns and forgets an owner of which an entry may have stopped being Out.
func (l *List) TakeFreed() (_ Owner, ok bool) {
	if len(l.freed) == 0 {
		return Nobody, false
	}
	owner := l.freed[len(l.freed)-1]
	l.freed, l.byOwner[owner].freed = l.freed[:len(l.freed)-1], false
	return owner, true
}

// Copy returns the ordinal of a redriven entry's copy among its stream's deferred entries, or
// 0 if the entry was not redriven.
func (l *List) Copy(id sorted.Key) uint64 { return l.copies[id] }

// SetCopy sets the ordinal that Copy returns, for a record that Put has just created.
func (l *List) SetCopy(id sorted.Key, ordinal uint64) {
	if l.copies == nil {
		l.copies = map[sorted.Key]uint64{}
	}
	l.copies[id] = ordinal
}

// Redriven returns the number of records that have a copy.
func (l *List) Redriven() int { return len(l.copies) }

// Copies yields the ordinal of every copy.
func (l *List) Copies() iter.Seq[uint64] { return maps.Values(l.copies) }

// Next returns the first pending ID at or after from.
func (l *List) Next(from sorted.Key) (sorted.Key, bool) { return l.records.Next(from) }

// After returns the first pending ID above id.
func (l *List) After(id sorted.Key) (sorted.Key, bool) { return l.records.After(id) }

// NextOwned is Next among owner's entries.
func (l *List) NextOwned(owner Owner, from sorted.Key) (sorted.Key, bool) {
	return l.indexOf(owner).ids.Next(from)
}

// Last returns the greatest pending ID.
func (l *List) Last() (sorted.Key, bool) { return l.records.Last() }

// From yields the records at or after an ID, in order.
func (l *List) From(from sorted.Key) iter.Seq2[sorted.Key, *Record] { return l.records.From(from) }

// OwnedFrom yields owner's records at or after an ID, in order.
func (l *List) OwnedFrom(owner Owner, from sorted.Key) iter.Seq2[sorted.Key, *Record] {
	return func(yield func(sorted.Key, *Record) bool) {
		for id := range l.indexOf(owner).ids.From(from) {
			if !yield(id, l.records.Get(id)) {
				return
			}
		}
	}
}
