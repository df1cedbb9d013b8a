package core

// A filtered group is given only the entries whose subjects match. Its cursor
// passes over the others, and does not keep them in the stream.

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/subject"
)

const (
	// MaxFilters is the most filters of a group or View, and subjects that SetSubjects takes.
	MaxFilters = 1024
	// leastSkipped is how many entries that do not match are worth moving a cursor
	// for, so that a restart need not read them again.
	leastSkipped = 1024
)

// Filter returns what SetFilter gave a group.
func (tx *Tx) Filter(stream, group string) ([]string, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil || g.sieve == nil {
		return nil, err
	}
	return slices.Clone(g.sieve.filters), nil
}

// SetFilter makes a group deliver only the entries whose subjects match one of up to
// 1,024 filters, in which * stands for one token and > for the rest. With none it
// delivers all. It has no bearing on the entries behind the cursor.
func (tx *Tx) SetFilter(stream, group string, filters []string) error {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return err
	}
	if err := checkFilters(filters); err != nil {
		return err
	}
	if had, _ := tx.Filter(stream, group); !slices.Equal(had, filters) {
		if had != nil {
			tx.skipToCursor(g)
		}
		tx.emit(wire.AppendBytes(tx.inGroup(g).start(setFilter), appendNames(nil, filters)))
	}
	return nil
}

func checkFilters(filters []string) error {
	if len(filters) > MaxFilters {
		return refusal{ErrInvalid, fmt.Sprintf("there may be %d filters of subjects, and there are %d", MaxFilters, len(filters))}
	}
	for _, filter := range filters {
		if err := subject.CheckFilter(filter); err != nil {
			return refusal{ErrInvalid, err.Error()}
		}
	}
	return nil
}

func appendNames(dst []byte, names []string) []byte {
	for _, name := range names {
		dst = wire.AppendBytes(dst, name)
	}
	return dst
}

// readFilters reads all that is left.
func readFilters(r *wire.Reader) (filters []string) {
	for len(r.Rest) > 0 {
		if filters = append(filters, string(r.Bytes())); subject.CheckFilter(filters[len(filters)-1]) != nil {
			r.Fail()
		}
	}
	return filters
}

func (e *Engine) setFilter(r *wire.Reader) {
	g, encoded := e.at.group, wire.Reader{Rest: r.Bytes()}
	if e.filter(g, readFilters(&encoded)); encoded.Bad {
		r.Fail()
	} else if g.sieve == nil && g.stream.saved {
		e.sections.Add(checkpoint.Delete, keyWith(g.key(nil), tagFilter, 0), nil)
	}
}

// filter gives a group a new sieve, or none.
func (e *Engine) filter(g *group, filters []string) {
	s := g.stream
	if g.sieve != nil {
		s.filtered = slices.DeleteFunc(s.filtered, func(other *group) bool { return other == g })
		for _, filter := range g.sieve.filters {
			s.sieves.Remove(filter, g.sieve)
		}
	}
	if g.sieve, g.lanes = newSieve(s.name, filters), nil; g.sieve == nil {
		return
	} else if s.sieves == nil {
		s.sieves = new(subject.Trie[*sieve])
	}
	s.filtered, g.sieve.follows = append(s.filtered, g), true
	for _, filter := range filters {
		s.sieves.Add(filter, g.sieve)
	}
	e.stir(g)
}

// forgetSearch is for a change after which what is known of a group's undelivered
// entries may be wrong.
func (e *Engine) forgetSearch(g *group) {
	if g.lanes = nil; g.sieve != nil {
		e.filter(g, g.sieve.filters)
	}
}

// siftNewest shows a new entry to the sieves that have caught up with the stream.
func (e *Engine) siftNewest(s *stream, fields []byte) {
	ordinal := s.entries.Next() - 1
	e.sieves = s.sieves.AppendMatches(e.sieves[:0], subjectOf(s.name, fields))
	for _, sv := range e.sieves {
		if sv.upTo == block.End {
			sv.matches.Add(ordinal, ordinal+1, func(uint64) bool { return true })
		}
	}
	clear(e.sieves)
}

// unsifted reports whether a group has entries that its filter has yet to be tried on.
func (g *group) unsifted() bool { return g.sieve != nil && g.sieve.upTo != block.End }

// wants reports whether an entry beyond the cursor may be for the group. Its ordinal
// is 0 if it has yet to be added, and its fields may be nil.
func (g *group) wants(entry *block.Entry) bool {
	switch sv := g.sieve; {
	case sv == nil || entry.Ordinal == 0:
		return true
	case entry.Ordinal < sv.upTo:
		return sv.matches.Has(entry.Ordinal)
	default:
		return entry.Fields == nil || (*sv.test)(entry.Fields)
	}
}

// wants reports whether any group would be given a new entry with those fields.
func (s *stream) wants(fields [][]byte) bool {
	if len(s.filtered) < len(s.groups) || len(s.groups) == 0 {
		return len(s.groups) > 0
	}
	on := s.name
	for pair := range slices.Chunk(fields, 2) {
		if string(pair[0]) == SubjectField {
			on = string(pair[1])
			break
		}
	}
	return len(s.sieves.AppendMatches(nil, on)) > 0
}

// lag counts the entries that a group has yet to be given. It reads on, with pauses,
// to find those that pass a filter. An isolated Tx counts the unread ones as passing.
func (tx *Tx) lag(g *group, effort *int) (int64, error) {
	start := g.start(&tx.pager)
	if g.sieve != nil && tx.pager.Err() == nil && !tx.sift(g.stream, g.sieve, &tx.pager, start, block.End, effort) && !tx.pager.Immediate {
		*effort = searchEffort
		return 0, block.ErrCold
	}
	return g.sieve.ahead(g.stream, start) + g.held.Len(), nil
}

// siftForTrim tries a group's filter on the entries from its cursor, which stands at start,
// up to an ordinal. If those are too many it leaves them to the group's alarm, and they count as passing.
func (tx *Tx) siftForTrim(g *group, start, end uint64) {
	const most = 16 * searchEffort
	if untried := g.stream.entries.Count(max(start, g.sieve.upTo), end); untried > 0 && untried <= most && tx.pager.Err() == nil {
		tx.sift(g.stream, g.sieve, &tx.pager, start, end, new(most*leastEffort))
	}
}

// skipUnwanted moves the cursor, which stands at start, over a long end of the stream
// that has nothing for the group.
func (tx *Tx) skipUnwanted(g *group, start uint64) {
	s, next := g.stream, g.stream.entries.Next()
	if start != 0 && start < next && next-start >= leastSkipped && !g.unsifted() && g.sieve.matches.Len() == 0 && g.cursor.Less(s.last) {
		tx.moveCursor(advanceCursor, g, s.last, next, s.added)
	}
}

// hold holds those of the entries [from, to) that are for the group.
func (tx *Tx) hold(g *group, from, to uint64) {
	for end := to; from < to; from = end {
		if sv := g.sieve; sv != nil {
			var ok bool
			if from, ok = sv.matches.Next(from); !ok || from >= to {
				return
			}
			for end = from + 1; end < to && sv.matches.Has(end); {
				end++
			}
		}
		tx.inGroup(g).do(holdEntries, from, end-1)
	}
}
