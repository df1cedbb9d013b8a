package core

import (
	"slices"

	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/internal/subject"
)

// subjectFilter holds the filters of a group or View, and caches which entries ahead of the
// cursor match them.
type subjectFilter struct {
	patterns []string
	group    *group // nil in a View; once a group's filter has scanned to the end, matchNewest keeps it up to date

	// These are derived.
	test      *block.Test
	scannedTo uint64 // entries from the cursor up to this ordinal are tested; block.End once up to date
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
	return &subjectFilter{patterns: filters, test: &test}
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
		read := tx.scanSegment(s, sf, pager, &segment)
		if pager.Err() != nil {
			return false
		}
		*budget -= max(read, minBlockCost)
		if sf.scannedTo = segment.To; sf.group != nil && entries.Last() < sf.scannedTo {
			sf.scannedTo, sf.shared = block.End, nil
			tx.planAckedSweepAt(s, tx.now)
		}
	}
	return true
}

// scanSegment is scanShared for any filter.
func (tx *Tx) scanSegment(s *stream, sf *subjectFilter, pager *block.Pager, segment *block.Segment) (read int) {
	if sf.group != nil {
		return s.scanShared(sf, pager, segment)
	}
	if tx.e.ids = segment.AppendTested(pager, sf.test, tx.e.scratch()); pager.Err() == nil {
		sf.matches.Add(segment.From, segment.To, func(ordinal uint64) bool {
			return segment.Has(ordinal) && tx.e.ids[ordinal-segment.From].Seq == 1
		})
		s.entries.ReadAheadOf(segment)
	}
	return len(tx.e.ids)
}
