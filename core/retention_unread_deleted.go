package core

import (
	"cmp"
	"slices"
	"sort"

	"github.com/weirmq/weir/core/internal/block"
)

// unreadAmong is unreadIn for the entries of a delete, which may be anywhere in the stream. It looks at those that
// are in the stream and that picked accepts, and returns how many different ones they are.
func (tx *Tx) unreadAmong(s *stream, found []block.Entry, picked func(ID) bool) (int64, unread) {
	if len(s.groups) == 0 {
		return 0, unread{}
	}
	entries := slices.DeleteFunc(slices.Clone(found), func(e block.Entry) bool { return !s.entries.Has(e.Ordinal) || !picked(ID(e.ID)) })
	if len(entries) == 0 {
		return 0, unread{}
	}
	slices.SortFunc(entries, func(a, b block.Entry) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	entries = slices.CompactFunc(entries, func(a, b block.Entry) bool { return a.Ordinal == b.Ordinal })
	first, last := entries[0], entries[len(entries)-1]

	segment, _ := s.entries.FirstSegment(s.entries.First())
	f := front{s.entries.First(), higher(ID(segment.Lowest), s.behind.front.lowest)}
	s.shareCount(f)
	missed := unread{front: f, behind: s.behind.groups > 0}
	for g := range s.groupsThat(func(n *needs) bool {
		return n.uncounted.reaches(last.Ordinal, ID(last.ID)) || n.unscanned || n.listedIn(first.Ordinal, last.Ordinal)
	}) {
		if n := tx.countUnreadAmong(g, entries); n > 0 && !g.countedBehind {
			missed.others = append(missed.others, groupCount{g, n})
		}
	}
	return int64(len(entries)), missed
}

// countUnreadAmong counts the entries that a group has yet to be given. They are in the order of the stream.
func (tx *Tx) countUnreadAmong(g *group, entries []block.Entry) (n int64) {
	ahead := sort.Search(len(entries), func(i int) bool { return g.cursor.Less(ID(entries[i].ID)) && g.next <= entries[i].Ordinal })
	if g.filter == nil && g.held.Len() == 0 {
		return int64(len(entries) - ahead)
	} else if g.unscanned() {
		tx.scanForTrim(g, g.start(&tx.pager), entries[len(entries)-1].Ordinal+1)
	}
	for i := range entries {
		if g.held.Has(entries[i].Ordinal) || i >= ahead && g.wants(&entries[i]) {
			n++
		}
	}
	return n
}
