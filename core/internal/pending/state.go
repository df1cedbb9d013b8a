package pending

import (
	"iter"

	"github.com/weirmq/weir/core/internal/sorted"
)

// State is where a pending entry stands between two deliveries. The numbers are
// stored: add to them, and never change one.
type State uint8

const (
	// Out is the state of an entry that its owner holds, or that was released for any consumer
	// to claim.
	Out State = 0
	// Due is the state of an entry that goes to the next reader, ahead of new entries.
	Due State = 1
	// Waiting is the state of an entry that was given back. It becomes Due at Until.
	Waiting State = 2
	// TimedOut is the state of an entry that was not acknowledged in time and is in its
	// backoff. It becomes Offered or Due at Until.
	TimedOut State = 3
	// Offered is the state of an entry that is due for every consumer except its owner. It
	// becomes Due at Until.
	Offered State = 4
	// GivenUp is the state of an entry that waits to be moved to the dead-letter stream.
	GivenUp State = 5
)

// Timed reports whether the state ends at a record's Until.
func (s State) Timed() bool { return Waiting <= s && s <= Offered }

// states indexes the records by State.
type states struct {
	counts       [GivenUp + 1]int
	byAge        *sorted.Map[sorted.Key] // Out; built when first asked for, kept while the list is not empty
	due, givenUp sorted.Map[struct{}]
	offered      sorted.Map[sorted.Key] // by owner
	timed        sorted.Map[sorted.Key] // by Until
}

// ageKey orders records by delivery time, with released ones first. Records of the same
// millisecond are in the order of their creation.
func (r *Record) ageKey() sorted.Key {
	if r.Owner == Nobody {
		return sorted.Key{Seq: r.serial}
	}
	return sorted.Key{Ms: uint64(r.Time) + 1, Seq: r.serial}
}

func (r *Record) ownerKey() sorted.Key { return sorted.Key{Ms: uint64(r.Owner), Seq: r.serial} }
func (r *Record) untilKey() sorted.Key { return sorted.Key{Ms: uint64(r.Until), Seq: r.serial} }

func (l *List) index(id sorted.Key, r *Record) {
	if r.Removed {
		l.removed++
	}
	switch l.counts[r.State]++; {
	case r.State == Out:
		if l.indexOf(r.Owner).out++; l.byAge != nil {
			l.byAge.Put(r.ageKey(), id)
		}
	case r.State == Due && !r.Behind:
		l.due.Put(id, struct{}{})
	case r.State == Offered && !r.Behind:
		l.offered.Put(r.ownerKey(), id)
	case r.State == GivenUp:
		l.givenUp.Put(id, struct{}{})
	}
	if r.State.Timed() {
		l.timed.Put(r.untilKey(), id)
	}
}

func (l *List) unindex(id sorted.Key, r *Record) {
	if r.Removed {
		l.removed--
	}
	switch l.counts[r.State]--; r.State {
	case Out:
		owned := l.indexOf(r.Owner)
		if owned.out--; !owned.freed {
			owned.freed, l.freed = true, append(l.freed, r.Owner)
		}
		if l.byAge != nil {
			l.byAge.Delete(r.ageKey())
		}
	case Due:
		l.due.Delete(id)
	case Offered:
		l.offered.Delete(r.ownerKey())
	case GivenUp:
		l.givenUp.Delete(id)
	}
	if r.State.Timed() {
		l.timed.Delete(r.untilKey())
	}
}

// edit changes a record, if there is one, in anything but its owner.
func (l *List) edit(id sorted.Key, change func(*Record)) {
	if r := l.records.Edit(id); r != nil {
		l.unindex(id, r)
		change(r)
		l.index(id, r)
	}
}

// SetState puts an entry, if it is pending, in a State other than Out.
func (l *List) SetState(id sorted.Key, state State, until int64) {
	l.edit(id, func(r *Record) { r.State, r.Until = state, until })
	delete(l.reasons, id)
}

// GiveUp sets an entry's State to GivenUp, if it is pending.
func (l *List) GiveUp(id sorted.Key, reason string) {
	if l.SetState(id, GivenUp, 0); reason != "" && l.Get(id) != nil {
		l.setReason(id, reason)
	}
}

func (l *List) setReason(id sorted.Key, reason string) {
	if l.reasons == nil {
		l.reasons = map[sorted.Key]string{}
	}
	l.reasons[id] = reason
}

// Reason returns the reason that was passed to GiveUp.
func (l *List) Reason(id sorted.Key) string { return l.reasons[id] }

// MakeOwnedDue makes Due every entry that is Out with owner. If uncount is set, their latest
// delivery does not count.
func (l *List) MakeOwnedDue(owner Owner, uncount bool) {
	for id, r := range l.OwnedFrom(owner, sorted.Key{}) { // edit does not change the set of IDs that this loop reads
		if r.State == Out {
			l.edit(id, func(r *Record) {
				if r.State = Due; uncount {
					r.Count = max(r.Count-1, 0)
				}
			})
		}
	}
}

// Count returns how many entries are in a State.
func (l *List) Count(state State) int { return l.counts[state] }

// AnyDue reports whether Due would yield anything for some reader.
func (l *List) AnyDue() bool { return l.due.Len()+l.offered.Len() > 0 }

// Due yields the records that are due for a reader: first the Due ones in order of ID, then
// the Offered ones that belong to other owners.
func (l *List) Due(reader Owner) iter.Seq2[sorted.Key, *Record] {
	return func(yield func(sorted.Key, *Record) bool) {
		for id := range l.due.From(sorted.Key{}) {
			if !yield(id, l.Get(id)) {
				return
			}
		}
		for key, id := range l.offered.From(sorted.Key{}) {
			if key.Ms >= uint64(reader) {
				break
			} else if !yield(*id, l.Get(*id)) {
				return
			}
		}
		for _, id := range l.offered.From(sorted.Key{Ms: uint64(reader) + 1}) {
			if !yield(*id, l.Get(*id)) {
				return
			}
		}
	}
}

// Oldest yields the records that are Out: released ones, then the others from the
// longest idle on.
func (l *List) Oldest() iter.Seq2[sorted.Key, *Record] {
	return func(yield func(sorted.Key, *Record) bool) {
		for _, id := range l.ages().From(sorted.Key{}) {
			if !yield(*id, l.Get(*id)) {
				return
			}
		}
	}
}

func (l *List) ages() *sorted.Map[sorted.Key] {
	if l.byAge == nil {
		l.byAge = new(sorted.Map[sorted.Key])
		for id, r := range l.records.From(sorted.Key{}) {
			if r.State == Out {
				l.byAge.Put(r.ageKey(), id)
			}
		}
	}
	return l.byAge
}

// FirstOut returns the first record that Oldest would yield, or nil.
func (l *List) FirstOut() (sorted.Key, *Record) {
	if l.counts[Out] == 0 {
		return sorted.Key{}, nil
	}
	return l.first(l.ages())
}

// FirstTimed returns the record with the earliest Until, or nil.
func (l *List) FirstTimed() (sorted.Key, *Record) { return l.first(&l.timed) }

func (l *List) first(index *sorted.Map[sorted.Key]) (sorted.Key, *Record) {
	for _, id := range index.From(sorted.Key{}) {
		return *id, l.Get(*id)
	}
	return sorted.Key{}, nil
}

// NextGivenUp is Next among the GivenUp entries.
func (l *List) NextGivenUp(from sorted.Key) (sorted.Key, bool) { return l.givenUp.Next(from) }
