package core

// A filtered group receives only the entries whose subjects match. Its cursor passes over the
// others, and retention does not keep them for this group.

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/subject"
)

const (
	// MaxFilters is the most filters that a group, a View or SetSubjects accepts.
	MaxFilters = 1024
	// minSkipped is the fewest non-matching entries that are worth a logged cursor move. The
	// move saves reading them again after a restart.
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

// SetFilter makes a group deliver only the entries whose subjects match one of up to 1,024
// filters. In a filter, * matches one token and > matches all remaining tokens. With no
// filters the group delivers every entry. Entries behind the cursor are not affected.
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
			return refusal{ErrInvalid, fmt.Sprintf("subject %.200q: %v", filter, err)}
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

// readFilters reads filters until r is empty.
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

// replaceFilter gives a group a new subjectFilter, or none if filters is empty.
func (e *Engine) replaceFilter(g *group, filters []string) {
	s := g.stream
	g.needsChanged()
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
	s.filtered, g.filter.group = append(s.filtered, g), g
	for _, filter := range filters {
		s.filters.Add(filter, g.filter)
	}
	e.reschedule(g)
}

// resetSearch discards what a group has cached about its undelivered entries. Call it after a
// change that may make that cache wrong.
func (e *Engine) resetSearch(g *group) {
	if g.keyQueues = nil; g.filter != nil {
		e.replaceFilter(g, g.filter.patterns)
	}
}

// matchNewest adds the stream's newest entry to each matching filter that has scanned to the
// end of the stream.
func (e *Engine) matchNewest(s *stream, fields []byte) {
	ordinal := s.entries.Next() - 1
	e.matched = s.filters.AppendMatches(e.matched[:0], subjectOf(s.name, fields))
	for _, sf := range e.matched {
		if sf.scannedTo == block.End {
			sf.matches.Insert(ordinal)
			sf.group.needsChanged()
		}
	}
	clear(e.matched)
}

// unscanned reports whether the group has a filter that has not scanned to the end of the
// stream.
func (g *group) unscanned() bool { return g.filter != nil && g.filter.scannedTo != block.End }

// wants reports whether an entry beyond the cursor may match the group's filter. It returns
// true if it cannot tell: when the entry has no ordinal yet, or is unscanned and has no
// fields.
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
	return len(s.filters.AppendMatches(nil, string(subjectIn(s.name, fields)))) > 0
}

// lag counts the entries that a group has not received yet. For a filtered group it scans the
// rest of the stream, releasing the lock now and then. An isolated Tx cannot release the lock,
// so it counts the entries that it did not scan as matches.
func (tx *Tx) lag(g *group, budget *int) (int64, error) {
	start := g.start(&tx.pager)
	if g.filter != nil && tx.pager.Err() == nil && !tx.scanFilter(g.stream, g.filter, &tx.pager, start, block.End, budget) && !tx.pager.Immediate {
		*budget = searchBudget
		return 0, block.ErrCold
	}
	return g.filter.countAhead(g.stream, start) + g.held.Len(), nil
}

// scanForTrim scans a group's filter over the ordinals [start, end), where start is the
// cursor's. If there are too many, it leaves them to the group's timer, and the trim treats
// them as matches.
func (tx *Tx) scanForTrim(g *group, start, end uint64) {
	const most = 16 * searchBudget
	if untried := g.stream.entries.Count(max(start, g.filter.scannedTo), end); untried > 0 && untried <= most && tx.pager.Err() == nil {
		tx.scanFilter(g.stream, g.filter, &tx.pager, start, end, new(most*minBlockCost))
	}
}

// skipUnwanted moves the cursor from start to the end of the stream, if at least minSkipped
// entries lie between and none matches the group's filter.
func (tx *Tx) skipUnwanted(g *group, start uint64) {
	s, next := g.stream, g.stream.entries.Next()
	if start != 0 && start < next && next-start >= minSkipped && !g.unscanned() && g.filter.matches.Len() == 0 && g.cursor.Less(s.last) {
		tx.moveCursor(advanceCursor, g, s.last, next, s.added)
	}
}

// hold marks the entries in [from, to) as held, except those that the group's filter rejects.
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
