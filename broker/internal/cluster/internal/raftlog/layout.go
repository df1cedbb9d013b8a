package raftlog

import (
	"sort"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

const (
	// recentSize is how many bytes of the latest entries stay in memory. Each counts as its data plus entryCost.
	recentSize = 8 << 20
	entryCost  = 64
)

// layout is what is known of the log without reading it.
type layout struct {
	segments []uint64
	last     uint64
	// floor is the entry before the first that Raft may ask for. Its term is known.
	floor uint64
	// terms reaches back at least to floor. It is replaced, never changed.
	terms nodefile.History
	// committedChange is the second to last change of members that was in the log when it was opened.
	committedChange uint64

	recent     []replica.Entry // they end at last
	recentSize int
}

// scanLayout reads the terms of the entries after the record's base. The record adds their tags, and the earlier terms.
func scanLayout(files replica.Log, last uint64, record nodefile.Record) (layout, error) {
	base, saved := record.Base, record.History
	s := layout{segments: files.Segments(), last: last, floor: base.Index}
	if s.segments[0] > s.floor+1 {
		s.floor = s.segments[0] // older segments are gone, and the floor's term must be known
	}
	s.terms = historyThrough(saved, base)
	var lastChange uint64 // of members
	for i, first := range s.segments {
		if s.endOf(i) <= base.Index || base.Index == 0 {
			continue
		}
		entries, err := files.ReadSegment(first, s.endOf(i))
		if err != nil {
			return s, err
		}
		for _, e := range entries {
			if e.Index <= base.Index {
				continue
			}
			if e.Index == s.floor {
				s.terms = historyThrough(saved, nodefile.Place{Index: e.Index, Term: e.Term})
			} else if e.Term != s.terms[len(s.terms)-1].Term {
				s.terms = append(s.terms, nodefile.Term{Index: e.Index, Term: e.Term, Tag: saved.TagOf(e.Term)})
			}
			if e.Membership {
				s.committedChange, lastChange = lastChange, e.Index
			}
		}
	}
	return s, nil
}

// historyThrough returns the part of saved that leads up to an entry, or else a history that starts with the entry.
func historyThrough(saved nodefile.History, entry nodefile.Place) nodefile.History {
	if t, known := saved.At(entry.Index); known && t.Term == entry.Term {
		return saved.Through(entry.Index)
	}
	return nodefile.History{{Index: entry.Index, Term: entry.Term, Tag: saved.TagOf(entry.Term)}}
}

// endOf returns the last index in the i'th segment.
func (s *layout) endOf(i int) uint64 {
	if i+1 < len(s.segments) {
		return s.segments[i+1] - 1
	}
	return s.last
}

// segmentOf returns the position of the segment that holds index, or -1.
func (s *layout) segmentOf(index uint64) int {
	return sort.Search(len(s.segments), func(i int) bool { return s.segments[i] > index }) - 1
}

func (s *layout) add(e replica.Entry) {
	s.last, s.recent, s.recentSize = e.Index, append(s.recent, e), s.recentSize+len(e.Data)+entryCost
	for s.recentSize > recentSize && len(s.recent) > 1 {
		s.recentSize -= len(s.recent[0].Data) + entryCost
		s.recent[0], s.recent = replica.Entry{}, s.recent[1:]
	}
}

// forgetAfter forgets the entries above index.
func (s *layout) forgetAfter(index uint64) {
	s.last, s.recent, s.recentSize = index, nil, 0
	s.segments = s.segments[:s.segmentOf(index+1)+1]
	s.terms = s.terms.Through(index)
}
