package core

import (
	"slices"

	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
	"github.com/weirmq/weir/internal/subject"
)

// subjectFilter holds the filters of a group or View, and caches which entries ahead of the
// cursor match them.
type subjectFilter struct {
	patterns []string
	group    *group // nil in a View; once a group's filter has scanned to the end, matchNewest keeps it up to date

	// These are derived.
	test      *block.Test
	search    subjectindex.Search // for a stream that has an index by subject
	scannedTo uint64              // entries from the cursor up to this ordinal are tested; block.End once up to date
	matches   bitset.Set
	shared    *sharedScan // nil unless it is a group's, and is scanning
}

// newSubjectFilter returns nil if there are no filters.
func newSubjectFilter(stream string, filters []string) *subjectFilter {
	if len(filters) == 0 {
		return nil
	}
	filters = slices.Clone(filters)
	test := block.Test(func(fields []byte) bool {
		text := subjectOf(stream, fields)
		return slices.ContainsFunc(filters, func(filter string) bool { return subject.Match(filter, text) })
	})
	return &subjectFilter{patterns: filters, test: &test, search: subjectindex.Search{Filters: filters}}
}

func subjectOf(stream string, fields []byte) string {
	if value, ok := (Entry{fields: fields}).Field(SubjectField); ok {
		return string(value)
	}
	return stream
}

// countAhead counts the entries from start on that match or have not been scanned. sf may be
// nil.
func (sf *subjectFilter) countAhead(s *stream, start uint64) int64 {
	if sf == nil {
		return s.entries.Count(start, block.End)
	}
	return sf.matches.Len() + s.entries.Count(max(sf.scannedTo, start), block.End)
}

// nextCandidate returns the first ordinal at or after from that matches or has not been scanned.
// The ordinals up to from must have been scanned.
func (sf *subjectFilter) nextCandidate(s *stream, from uint64) uint64 {
	if next, ok := sf.matches.Next(from); ok {
		return next
	}
	return min(sf.scannedTo, s.entries.Next())
}

// startAt forgets the entries that the cursor has passed.
func (sf *subjectFilter) startAt(start uint64) {
	sf.scannedTo = max(sf.scannedTo, start)
	sf.matches.Remove(0, start-1)
}

// scanFilter tests the entries from the cursor's ordinal, start, up to the ordinal to. It
// returns false if it ran out of budget or met a cold block first.
func (tx *Tx) scanFilter(s *stream, sf *subjectFilter, pager *block.Pager, start, to uint64, budget *int) bool {
	entries := &s.entries
	if sf.group != nil {
		sf.group.needsChanged()
	}
	for sf.startAt(start); sf.scannedTo < to; {
		segment, ok := entries.FirstSegment(sf.scannedTo)
		if !ok {
			if sf.scannedTo = max(sf.scannedTo, entries.Next()); sf.group != nil {
				sf.scannedTo, sf.shared = block.End, nil
			}
			break
		} else if *budget <= 0 {
			return false
		}
		end, read := tx.scanSome(s, sf, pager, &segment)
		if pager.Err() != nil {
			return false
		}
		*budget -= max(read, minBlockCost)
		if sf.scannedTo = end; sf.group != nil && entries.Last() < sf.scannedTo {
			sf.scannedTo, sf.shared = block.End, nil
			tx.planAckedSweepAt(s, tx.now)
		}
	}
	return true
}

// scanSome adds to a filter the matches from the start of a segment up to the ordinal end, and
// returns about how many entries it had to test. Without an index by subject, end is the segment's.
func (tx *Tx) scanSome(s *stream, sf *subjectFilter, pager *block.Pager, segment *block.Segment) (end uint64, read int) {
	if x := s.completeIndex(); x != nil && pager.Err() == nil {
		return sf.search.Forward(&x.Index, segment.From, s.entries.Next(), sf.matches.Insert)
	} else if sf.group != nil {
		return segment.To, s.scanShared(sf, pager, segment)
	}
	if tx.e.ids = segment.AppendTested(pager, sf.test, tx.e.scratch()); pager.Err() == nil {
		sf.matches.Add(segment.From, segment.To, func(ordinal uint64) bool {
			return segment.Has(ordinal) && tx.e.ids[ordinal-segment.From].Seq == 1
		})
		s.entries.ReadAheadOf(segment)
	}
	return segment.To, len(tx.e.ids)
}

// nextLive returns the set's first ordinal at or after from whose entry is still in the stream.
// It removes from the set those that it passes over.
func (s *stream) nextLive(set *bitset.Set, from uint64) (uint64, bool) {
	at, ok := set.Next(from)
	for ; ok && !s.entries.Has(at); at, ok = set.Next(at) {
		s.dropRemovedAt(set, at)
	}
	return at, ok
}

// dropRemoved removes from a set the ordinals of all the entries that have left the stream.
func (s *stream) dropRemoved(set *bitset.Set) {
	for at, ok := set.Next(0); ok; {
		at, ok = set.Next(s.dropRemovedAt(set, at))
	}
}

// dropRemovedAt is dropRemoved from an ordinal to the end of the next segment, which it returns.
func (s *stream) dropRemovedAt(set *bitset.Set, from uint64) (end uint64) {
	segment, ok := s.entries.FirstSegment(from)
	if !ok {
		set.Remove(from, block.End)
		return block.End
	} else if from < segment.From {
		set.Remove(from, segment.From-1)
	}
	if uint64(segment.Live) < segment.To-segment.From {
		set.Keep(segment.From, segment.To, segment.Has)
	}
	return segment.To
}
