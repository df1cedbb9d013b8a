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
	// minSkipped is how many entries that do not match are worth moving a cursor
	// for, so that a restart need not read them again.
	minSkipped = 1024
)

// Filter returns what SetFilter gave a group.
func (tx *Tx) Filter(stream, group string) ([]string, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil || g.filter == nil {
		return nil, err
	}
	return slices.Clone(g.filter.patterns), nil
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
	if e.replaceFilter(g, readFilters(&encoded)); encoded.Bad {
		r.Fail()
	} else if g.filter == nil && g.stream.saved {
		e.sections.Add(checkpoint.Delete, keyWith(g.key(nil), tagFilter, 0), nil)
	}
}

// replaceFilter gives a group a new sieve, or none.
func (e *Engine) replaceFilter(g *group, filters []string) {
	s := g.stream
	if g.filter != nil {
		s.filtered = slices.DeleteFunc(s.filtered, func(other *group) bool { return other == g })
		for _, filter := range g.filter.patterns {
			s.filters.Remove(filter, g.filter)
		}
	}
	if g.filter, g.keyQueues = newSubjectFilter(s.name, filters), nil; g.filter == nil {
		return
	} else if s.filters == nil {
		s.filters = new(subject.Trie[*subjectFilter])
	}
	s.filtered, g.filter.ofGroup = append(s.filtered, g), true
	for _, filter := range filters {
		s.filters.Add(filter, g.filter)
	}
	e.reschedule(g)
}

// resetSearch is for a change after which what is known of a group's undelivered
// entries may be wrong.
func (e *Engine) resetSearch(g *group) {
	if g.keyQueues = nil; g.filter != nil {
		e.replaceFilter(g, g.filter.patterns)
	}
}

// matchNewest shows a new entry to the sieves that have caught up with the stream.
func (e *Engine) matchNewest(s *stream, fields []byte) {
	ordinal := s.entries.Next() - 1
	e.matched = s.filters.AppendMatches(e.matched[:0], subjectOf(s.name, fields))
	for _, sf := range e.matched {
		if sf.scannedTo == block.End {
			sf.matches.Add(ordinal, ordinal+1, func(uint64) bool { return true })
		}
	}
	clear(e.matched)
}

// unscanned reports whether a group has entries that its filter has yet to be tried on.
func (g *group) unscanned() bool { return g.filter != nil && g.filter.scannedTo != block.End }

// wants reports whether an entry beyond the cursor may be for the group. Its ordinal
// is 0 if it has yet to be added, and its fields may be nil.
func (g *group) wants(entry *block.Entry) bool {
	switch sf := g.filter; {
	case sf == nil || entry.Ordinal == 0:
		return true
	case entry.Ordinal < sf.scannedTo:
		return sf.matches.Has(entry.Ordinal)
	default:
		return entry.Fields == nil || (*sf.test)(entry.Fields)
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
	return len(s.filters.AppendMatches(nil, on)) > 0
}

// lag counts the entries that a group has yet to be given. It reads on, with pauses,
// to find those that pass a filter. An isolated Tx counts the unread ones as passing.
func (tx *Tx) lag(g *group, budget *int) (int64, error) {
	start := g.start(&tx.pager)
	if g.filter != nil && tx.pager.Err() == nil && !tx.scanFilter(g.stream, g.filter, &tx.pager, start, block.End, budget) && !tx.pager.Immediate {
		*budget = searchBudget
		return 0, block.ErrCold
	}
	return g.filter.countAhead(g.stream, start) + g.held.Len(), nil
}

// scanForTrim tries a group's filter on the entries from its cursor, which stands at start,
// up to an ordinal. If those are too many it leaves them to the group's alarm, and they count as passing.
func (tx *Tx) scanForTrim(g *group, start, end uint64) {
	const most = 16 * searchBudget
	if untried := g.stream.entries.Count(max(start, g.filter.scannedTo), end); untried > 0 && untried <= most && tx.pager.Err() == nil {
		tx.scanFilter(g.stream, g.filter, &tx.pager, start, end, new(most*minBlockCost))
	}
}

// skipUnwanted moves the cursor, which stands at start, over a long end of the stream
// that has nothing for the group.
func (tx *Tx) skipUnwanted(g *group, start uint64) {
	s, next := g.stream, g.stream.entries.Next()
	if start != 0 && start < next && next-start >= minSkipped && !g.unscanned() && g.filter.matches.Len() == 0 && g.cursor.Less(s.last) {
		tx.moveCursor(advanceCursor, g, s.last, next, s.added)
	}
}

// hold holds those of the entries [from, to) that are for the group.
func (tx *Tx) hold(g *group, from, to uint64) {
	for end := to; from < to; from = end {
		if sf := g.filter; sf != nil {
			var ok bool
			if from, ok = sf.matches.Next(from); !ok || from >= to {
				return
			}
			for end = from + 1; end < to && sf.matches.Has(end); {
				end++
			}
		}
		tx.inGroup(g).do(holdEntries, from, end-1)
	}
}
