package core

import (
	"cmp"
	"strings"

	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
	"github.com/weirmq/weir/core/internal/wire"
)

// anySubject is the filter that every subject matches.
const anySubject = ">"

// Last returns a stream's last entry whose subject matches one of the filters, or simply its
// last entry if there are no filters. The result has ordinal 0 if there is no such entry. With
// filters, Last acts as IndexSubjects does, and scans backwards until the index is complete.
// It releases the lock now and then unless the Tx is isolated.
func (tx *Tx) Last(name string, filters []string) (Entry, error) { return tx.last(name, filters, true) }

// LastOrdinal returns the ordinal of the entry that Last would. With an index, it reads no block.
func (tx *Tx) LastOrdinal(name string, filters []string) (uint64, error) {
	entry, err := tx.last(name, filters, false)
	return entry.Ordinal, err
}

func (tx *Tx) last(name string, filters []string, withFields bool) (Entry, error) {
	if err := checkFilters(filters); err != nil {
		return Entry{}, err
	}
	var search lastSearch
	return pagedStream(tx, name, func(s *stream) (_ Entry, err error) {
		var found uint64
		if x := s.completeIndex(); len(filters) == 0 {
			found = s.entries.Last()
		} else if x != nil && len(filters) == 1 && !strings.ContainsAny(filters[0], "*>") {
			found = x.Find([]byte(filters[0])).Before(block.End)
		} else if found, err = tx.searchLast(s, filters, &search); err != nil {
			return Entry{}, err
		}
		if !withFields {
			return Entry{Ordinal: found}, tx.blocksErr()
		}
		return entryOf(s.entries.Only(&tx.pager, found)), tx.blocksErr()
	})
}

// lastSearch is the progress of a search for the last match.
type lastSearch struct {
	filter   *subjectFilter
	number   uint64 // of the stream
	from, to uint64 // no entry in [from, to) matches
}

// searchLast returns the last ordinal that matches, or 0. It returns block.ErrCold if it has to go on.
func (tx *Tx) searchLast(s *stream, filters []string, q *lastSearch) (uint64, error) {
	end := s.entries.Next()
	if s.number != q.number {
		*q = lastSearch{newSubjectFilter(s.name, filters), s.number, end, end}
		tx.wantIndex(s)
	}
	found := tx.lastMatch(s, q.filter, q.to, &end, searchBudget*searchBudget)
	if found == 0 && tx.pager.Err() == nil {
		q.to, found = s.entries.Next(), tx.lastMatch(s, q.filter, 0, &q.from, searchBudget)
	}
	if found == 0 && q.from > s.entries.First() {
		return 0, cmp.Or(tx.pager.Err(), block.ErrCold)
	}
	return found, nil
}

// lastMatch returns the last ordinal in [from, *to) that matches, or 0. It lowers *to
// past the entries that it finds not to match.
func (tx *Tx) lastMatch(s *stream, sf *subjectFilter, from uint64, to *uint64, budget int) (found uint64) {
	for found == 0 && from < *to && (budget > 0 || tx.pager.Immediate) {
		if x := s.completeIndex(); x != nil {
			var work int
			found, *to, work = sf.search.Backward(&x.Index, from, *to)
			budget -= work
			continue
		}
		segment, ok := s.entries.LastSegment(from, *to)
		if !ok {
			*to = from
			break
		}
		tx.e.ids = segment.AppendTested(&tx.pager, sf.test, tx.e.scratch())
		if tx.pager.Err() != nil {
			break
		}
		for ordinal := segment.To - 1; ordinal >= segment.From; ordinal-- {
			if segment.Has(ordinal) && tx.e.ids[ordinal-segment.From].Seq == 1 {
				return ordinal
			}
		}
		*to, budget = segment.From, budget-max(len(tx.e.ids), minBlockCost)
	}
	return found
}

// walkSubjects builds a stream's index if need be, and calls visit for the subjects that a walk comes to. It works in
// parts, as an operator's action does. visit also gets the work that it took to find them.
func (tx *Tx) walkSubjects(s *stream, walk subjectindex.Walk, visit func(_ []*subjectindex.Subject, work int) error) error {
	var subjects []*subjectindex.Subject
	return tx.inParts(func(limit int64) (more bool, _ error) {
		x, err := tx.indexAgain(s)
		if err != nil {
			return false, err
		}
		var work int
		subjects, work = walk.Step(&x.Index, subjects[:0], int(2*limit))
		return !walk.Done(), visit(subjects, work)
	})
}

// indexAgain is requireIndex for a part of a query.
func (tx *Tx) indexAgain(s *stream) (*subjectIndex, error) {
	if err := tx.again(s); err != nil {
		return nil, err
	}
	return tx.requireIndex(s, false)
}

// findFiltered returns a stream, and its filters or else the one for any subject.
func (tx *Tx) findFiltered(stream string, filters ...string) (*stream, []string, error) {
	if len(filters) == 0 || len(filters) == 1 && filters[0] == "" {
		filters = []string{anySubject}
	}
	s := tx.find(stream)
	if s == nil {
		return nil, nil, tx.noStream(stream)
	}
	return s, filters, checkFilters(filters)
}

// SubjectCount is a subject and its number of entries.
type SubjectCount struct {
	Subject string
	Entries int64
}

// SubjectCounts lists the subjects that match a filter, or all if that is empty, in the order of their names. It
// leaves out the first offset, returns up to limit, and counts them all in total. It works in parts, as an operator's
// action does. It returns ErrIndexFull if the stream has no index and there is no room for one.
func (tx *Tx) SubjectCounts(stream, filter string, offset, limit int) (counts []SubjectCount, total int, _ error) {
	s, filters, err := tx.findFiltered(stream, filter)
	if err != nil {
		return nil, 0, err
	}
	err = tx.walkSubjects(s, subjectindex.Walk{Filter: filters[0], Sorted: true}, func(subjects []*subjectindex.Subject, _ int) error {
		for _, subject := range subjects {
			if total++; total > offset && len(counts) < limit {
				counts = append(counts, SubjectCount{subject.Name(), subject.Len()})
			}
		}
		return nil
	})
	return counts, total, err
}

// Latest is the last entry of each subject that matches some filters, up to a position in a stream.
type Latest struct {
	stream   string
	number   uint64
	filters  []string
	ordinals bitset.Set
	through  uint64
	cursor   ID // the entries after through have IDs above this
}

// Stream returns the name of the stream.
func (l *Latest) Stream() string { return l.stream }

// LastOfEach finds the last entry of each subject that matches one of the filters, or of every subject if there are
// none. It looks at the entries with ordinals up to through, or at all if that is 0. It works and fails as SubjectCounts
// does. Entries may be removed between its parts, as they may afterwards.
func (tx *Tx) LastOfEach(stream string, filters []string, through uint64) (*Latest, error) {
	s, filters, err := tx.findFiltered(stream, filters...)
	if err != nil {
		return nil, err
	}
	l, err := paged(tx, func() (*Latest, error) {
		if _, err := tx.indexAgain(s); err != nil {
			return nil, err
		}
		through := min(cmp.Or(through, block.End), s.entries.Next()-1)
		return &Latest{stream: stream, number: s.number, filters: append([]string(nil), filters...), through: through, cursor: tx.lastIDBefore(s, through+1)}, tx.blocksErr()
	})
	var spent, partEnd int64 = 0, partItems
	for i := 0; i < len(filters) && err == nil; i++ {
		if spent > partEnd {
			partEnd = spent + partItems
			tx.endPart()
		}
		err = tx.walkSubjects(s, subjectindex.Walk{Filter: filters[i]}, func(subjects []*subjectindex.Subject, work int) error {
			spent += int64(work)
			for _, subject := range subjects {
				if ordinal := subject.Before(l.through + 1); ordinal != 0 {
					l.ordinals.Insert(ordinal)
				}
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// NewLastView returns a View that gives the latest entries, and then all that follow them and match their filters.
func (tx *Tx) NewLastView(l *Latest) (*View, error) {
	v := &View{stream: l.stream, number: l.number, next: l.through + 1, filter: newSubjectFilter(l.stream, l.filters)}
	if _, err := tx.viewed(v); err != nil {
		return nil, err
	}
	v.filter.matches.AddAll(&l.ordinals)
	v.filter.scannedTo = v.next
	if first, ok := l.ordinals.Next(0); ok {
		v.next = first
	}
	return v, nil
}

// StartAtLastOfEach moves a group's cursor past the latest entries, and makes the group deliver those first.
func (tx *Tx) StartAtLastOfEach(stream, group string, l *Latest) error {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return err
	} else if g.stream.number != l.number {
		return ErrNoStream
	}
	tx.skipTo(setCursor, g, lower(l.cursor, g.stream.last), l.through+1, unknownRead)
	tx.emit(wire.AppendBytes(tx.inGroup(g).start(holdSet), l.ordinals.AppendTo(nil)))
	tx.planAckedSweep(g.stream)
	return nil
}

func (e *Engine) holdSet(r *wire.Reader) {
	g, encoded := e.at.group, wire.Reader{Rest: r.Bytes()}
	set := bitset.Read(&encoded)
	g.stream.dropRemoved(&set)
	if g.held.AddAll(&set); encoded.Bad {
		r.Fail()
	}
}
