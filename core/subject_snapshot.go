package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
)

// mostPartsBehind is how far a stream may outrun a Snapshot's search, in units of partItems.
const mostPartsBehind = 256

// SnapshotOptions varies Snapshot. A limit of zero is no limit.
type SnapshotOptions struct {
	// Filters select the subjects. Without any, all are selected.
	Filters []string
	// Through is the highest ordinal to look at. A subject is left out if its last entry is below From.
	From, Through uint64
	// MaxSubjects is how many subjects may match. Beyond it, Snapshot returns ErrTooLarge.
	MaxSubjects int64
	// Count and MaxBytes limit the entries that are returned. MaxBytes is approximate.
	Count, MaxBytes int64
}

// Snapshot is the last entry of each of some subjects, as at one moment.
type Snapshot struct {
	// Entries are in the stream's order.
	Entries []Entry
	// Subjects counts the subjects that match. Left counts the entries that Count and MaxBytes have left out.
	Subjects, Left int
	// Through is the highest ordinal that was looked at.
	Through uint64
}

// Snapshot returns the last entry of each subject that matches. It works in parts, and fails as SubjectCounts does. It
// first collects the subjects' names, from the index and then from the entries that have arrived meanwhile. Only its
// last part looks up their entries, so those are all from one moment however often the subjects change.
func (tx *Tx) Snapshot(stream string, opts SnapshotOptions) (result Snapshot, _ error) {
	s, filters, err := tx.findFiltered(stream, opts.Filters...)
	if err != nil {
		return result, err
	}
	q := snapshotSearch{end: min(cmp.Or(opts.Through, block.End), block.End-1) + 1, names: map[string]struct{}{}}
	q.search.Filters = filters
	for _, filter := range filters {
		q.walks = append(q.walks, subjectindex.Walk{Filter: filter})
	}
	err = tx.inParts(func(limit int64) (more bool, _ error) {
		x, err := tx.indexAgain(s)
		if err != nil {
			return false, err
		}
		more, err = q.advance(x, int(4*limit))
		ordinals := q.lastOrdinals(x)
		if int64(len(ordinals)) > orAll(opts.MaxSubjects) {
			return false, refusal{ErrTooLarge, fmt.Sprintf("more than %d subjects match", opts.MaxSubjects)}
		} else if more || err != nil {
			return more, err
		}
		slices.Sort(ordinals)
		first, _ := slices.BinarySearch(ordinals, opts.From)
		wanted := ordinals[first:]
		entries, err := tx.loadEntries(s, wanted[:min(int64(len(wanted)), orAll(opts.Count))], orAll(opts.MaxBytes))
		result = Snapshot{Subjects: len(ordinals), Left: len(wanted) - len(entries), Through: min(q.end, s.entries.Next()) - 1}
		for _, entry := range entries {
			result.Entries = append(result.Entries, entryOf(entry))
		}
		return false, err
	})
	return result, err
}

// snapshotSearch finds the subjects of a Snapshot.
type snapshotSearch struct {
	end    uint64              // only the entries below this ordinal count
	names  map[string]struct{} // of the subjects found so far
	walks  []subjectindex.Walk // those that have not ended
	search subjectindex.Search // for the entries that have arrived since the walks began
	next   uint64              // where search goes on; 0 before the first walk
	giveUp uint64              // how far search may fall behind; 0 before it begins
}

// advance does about that much work, and reports whether there is more. Otherwise names is complete.
func (q *snapshotSearch) advance(x *subjectIndex, budget int) (more bool, _ error) {
	end := min(q.end, x.stream.entries.Next())
	q.next = cmp.Or(q.next, end)
	for len(q.walks) > 0 && budget > 0 {
		subjects, work := q.walks[0].Step(&x.Index, nil, budget)
		for _, subject := range subjects {
			if subject.Before(q.end) != 0 {
				q.names[subject.Name()] = struct{}{}
			}
		}
		if budget -= work; q.walks[0].Done() {
			q.walks = q.walks[1:]
		}
	}
	if len(q.walks) > 0 {
		return true, nil
	} else if q.giveUp = cmp.Or(q.giveUp, end-q.next+uint64(mostPartsBehind*partItems)); end-q.next > q.giveUp {
		return false, refusal{ErrFull, fmt.Sprintf("stream %.200q grows faster than these filters can search it", x.stream.name)}
	}
	for q.next < end && budget > 0 {
		to, work := q.search.Forward(&x.Index, q.next, end, func(ordinal uint64) {
			e, _ := x.Get(ordinal)
			q.names[e.Subject.Name()] = struct{}{}
		})
		q.next, budget = to, budget-work
	}
	return q.next < end, nil
}

// lastOrdinals returns the last ordinal of each subject found so far, in no order. It forgets those that have none.
func (q *snapshotSearch) lastOrdinals(x *subjectIndex) (ordinals []uint64) {
	for name := range q.names {
		if ordinal := x.Find([]byte(name)).Before(q.end); ordinal != 0 {
			ordinals = append(ordinals, ordinal)
		} else {
			delete(q.names, name)
		}
	}
	return ordinals
}
