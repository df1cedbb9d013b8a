package subjectindex

// Searches work in steps, and return what each has cost. The unit is about the time that it takes to match one subject
// against a filter.

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/subject"
)

const (
	// leavesPerWork is how many leaves that are passed over count as one unit.
	leavesPerWork = 8
	// minStep and maxStep bound the work of a Search's step. maxStep takes a few milliseconds.
	minStep, maxStep = 256, 32 << 10
	// nearby is the number of ordinals within which a Search does not look subjects up.
	nearby = 16
)

// Walk visits the subjects that match a filter. The Index may change between its steps. It visits each subject once
// if that exists throughout.
type Walk struct {
	// Filter must be valid.
	Filter string
	// Sorted makes the walk go in the order of names.
	Sorted bool

	from string
	done bool
}

// Done reports whether the Walk has ended.
func (w *Walk) Done() bool { return w.done }

// Step appends the next subjects. It does about limit units of work at most.
func (w *Walk) Step(x *Index, subjects []*Subject, limit int) (_ []*Subject, work int) {
	if w.done = true; !strings.ContainsAny(w.Filter, "*>") {
		if s := x.Find([]byte(w.Filter)); s != nil {
			subjects = append(subjects, s)
		}
		return subjects, 1
	} else if x.tree.branches == nil {
		return subjects, 1
	}
	prefix, keys := requirements(w.Filter)
	for i, b := range x.tree.branches[x.tree.branchOf([]byte(max(w.from, prefix))):] {
		if i > 0 && !strings.HasPrefix(b.from, prefix) {
			break
		} else if i > 0 && work >= limit {
			w.from, w.done = b.from, false
			return subjects, limit
		}
		if i%leavesPerWork == leavesPerWork-1 {
			work++
		}
		if !b.tokens.hasAll(keys) {
			continue
		}
		start := len(subjects)
		for _, s := range b.subjects() {
			if s.last != 0 && (i > 0 || s.name >= w.from) && subject.Match(w.Filter, s.name) {
				subjects = append(subjects, s)
			}
		}
		if work += b.len; w.Sorted {
			slices.SortFunc(subjects[start:], byName)
		}
	}
	return subjects, work + 1
}

// Search finds the entries that match some filters. If few subjects match, it is quickest to look those up. If many
// do, it is quickest to test the entries in order. A Search does not know which applies, so it does the second for
// as long as the first has failed within the same amount of work.
type Search struct {
	// Filters must be valid.
	Filters []string

	spent, retryAt int
}

// lookUp returns the subjects that match, unless that takes too long. Some may be there twice.
func (q *Search) lookUp(x *Index, ordinals uint64) (subjects []*Subject, work int, ok bool) {
	if ordinals <= nearby || q.spent < q.retryAt {
		return nil, 0, false
	}
	limit := q.step() + len(q.Filters)
	for _, filter := range q.Filters {
		var cost int
		w := Walk{Filter: filter}
		subjects, cost = w.Step(x, subjects, limit-work)
		if work += cost; w.done && work <= limit+maxLeaf {
			continue
		} else if q.retryAt = 2 * limit; limit >= maxStep {
			q.retryAt = math.MaxInt
		}
		return nil, work, false
	}
	return subjects, work, true
}

func (q *Search) step() int { return min(max(q.spent, minStep), maxStep) }

// test reports whether a subject matches, and adds the cost to work.
func (q *Search) test(s *Subject, work *int) bool {
	for _, filter := range q.Filters {
		if *work++; subject.Match(filter, s.name) {
			return true
		}
	}
	return false
}

// Forward calls found for the first entries in [from, end) that match, perhaps twice. It returns the ordinal up to
// which it has searched.
func (q *Search) Forward(x *Index, from, end uint64, found func(ordinal uint64)) (_ uint64, work int) {
	defer func() { q.spent += work }()
	subjects, work, ok := q.lookUp(x, end-from)
	if ok {
		ordinals, to := firstOrdinals(subjects, from, end, q.step())
		for _, ordinal := range ordinals {
			found(ordinal)
		}
		return to, work + len(ordinals)
	}
	limit := work + minStep
	for e := range x.From(from) {
		if e.Ordinal >= end || work >= limit {
			return min(e.Ordinal, end), work
		} else if q.test(e.Subject, &work) {
			found(e.Ordinal)
		}
	}
	return end, work
}

// firstOrdinals returns all the subjects' ordinals in [from, to). It chooses a to that is at most end, and gives at most 2n of them.
func firstOrdinals(subjects []*Subject, from, end uint64, n int) (ordinals []uint64, to uint64) {
	// In the worst order, every subject would displace the ordinals of those before it.
	rand.New(rand.NewPCG(from, end)).Shuffle(len(subjects), func(i, j int) { subjects[i], subjects[j] = subjects[j], subjects[i] })
	for _, s := range subjects {
		for ordinal := range s.From(from) {
			if ordinal >= end {
				break
			} else if ordinals = append(ordinals, ordinal); len(ordinals) < 2*n {
				continue
			}
			slices.Sort(ordinals)
			if ordinals = slices.Compact(ordinals); len(ordinals) > n {
				ordinals, end = ordinals[:n], ordinals[n]
			}
		}
	}
	slices.Sort(ordinals)
	return ordinals, end
}

// Backward returns the last entry in [from, end) that matches, or 0. No entry in [rest, end) matches.
func (q *Search) Backward(x *Index, from, end uint64) (found, rest uint64, work int) {
	defer func() { q.spent += work }()
	subjects, work, ok := q.lookUp(x, end-from)
	if ok {
		for _, s := range subjects {
			found = max(found, s.Before(end))
		}
		if found < max(from, 1) {
			return 0, from, work
		}
		return found, end, work
	}
	limit := work + minStep
	for e := range x.before(end) {
		if e.Ordinal < from {
			break
		} else if q.test(e.Subject, &work) {
			return e.Ordinal, end, work
		} else if work >= limit {
			return 0, e.Ordinal, work
		}
	}
	return 0, from, work
}
