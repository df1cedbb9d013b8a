package core

import (
	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/internal/subject"
)

// sharedScan lets the groups of a stream read each block once between them, when many have to
// scan it, as after a restart. The first group that comes to a block matches its entries against
// the patterns of all. The others copy the result. It is derived, and is freed once its groups
// have scanned to the end.
type sharedScan struct {
	byPattern map[string]*bitset.Set // the tested entries that match
	trie      subject.Trie[*bitset.Set]
	tested    bitset.Set
	matched   []*bitset.Set // scratch
}

// shareScan gives one new sharedScan to all the stream's filters that need one.
func (s *stream) shareScan() {
	scan := &sharedScan{byPattern: map[string]*bitset.Set{}}
	for _, g := range s.filtered {
		if !g.unscanned() || g.filter.shared != nil {
			continue
		}
		g.filter.shared = scan
		for _, pattern := range g.filter.patterns {
			if scan.byPattern[pattern] == nil {
				scan.byPattern[pattern] = new(bitset.Set)
				scan.trie.Add(pattern, scan.byPattern[pattern])
			}
		}
	}
}

// scanShared adds a segment's matches to a group's filter, and returns how many entries it had
// to read. It adds nothing if the Pager then has an error.
func (s *stream) scanShared(sf *subjectFilter, pager *block.Pager, segment *block.Segment) (read int) {
	if sf.shared == nil {
		s.shareScan()
	}
	scan, size := sf.shared, int64(segment.To-segment.From)
	if scan.tested.Count(segment.From, segment.To-1) < size {
		subjects := segment.Values(pager, SubjectField)
		if pager.Err() != nil {
			return 0
		}
		scan.test(s.name, segment.From, subjects)
		s.entries.ReadAheadOf(segment)
		read = len(subjects)
	}
	var live func(uint64) bool
	if segment.Live < size {
		live = segment.Has
	}
	for _, pattern := range sf.patterns {
		sf.matches.AddFrom(scan.byPattern[pattern], segment.From, segment.To, live)
	}
	return read
}

// test matches the entries from an ordinal on. An entry whose subject is nil has the stream's name.
func (scan *sharedScan) test(stream string, from uint64, subjects [][]byte) {
	for i, value := range subjects {
		text, ordinal := stream, from+uint64(i)
		if value != nil {
			text = string(value)
		}
		scan.matched = scan.trie.AppendMatches(scan.matched[:0], text)
		for _, matches := range scan.matched {
			matches.Insert(ordinal)
		}
	}
	scan.tested.Add(from, from+uint64(len(subjects)), func(uint64) bool { return true })
}
