package nodefile

import (
	"slices"
	"sort"
)

// maxTerms is how many of a history's terms are stored and sent.
const maxTerms = 1000

// Term is a run of entries that one leader made.
type Term struct {
	// Index is the run's first entry. In a history's oldest term it may be a later one.
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	// Tag is a random number that the leader chose, or 0 if it is not known. Nodes that start
	// from old copies of their directories use a term's number again, but never its tag.
	Tag uint64 `json:"tag,omitempty"`
}

// History lists the terms of a log in order. It reaches back beyond the entries that the log still has.
type History []Term

// At returns the term of an entry, and false if the history starts after it.
func (h History) At(index uint64) (Term, bool) {
	through := h.Through(index)
	if len(through) == 0 {
		return Term{}, false
	}
	return through[len(through)-1], true
}

// Through returns the terms that start at or before index.
func (h History) Through(index uint64) History {
	return slices.Clip(h[:sort.Search(len(h), func(i int) bool { return h[i].Index > index })])
}

// TagOf returns the tag of the term with that number, or 0.
func (h History) TagOf(term uint64) uint64 {
	if i := sort.Search(len(h), func(i int) bool { return h[i].Term >= term }); i < len(h) && h[i].Term == term {
		return h[i].Tag
	}
	return 0
}

// Latest returns a copy of the last 1,000 terms.
func (h History) Latest() History { return slices.Clone(h[max(0, len(h)-maxTerms):]) }

// Contradicts reports whether two histories cannot both be true, given that both logs must
// have the same entry at index. It reports false where they say too little to tell.
func (h History) Contradicts(other History, index uint64) bool {
	for _, t := range h {
		if tag := other.TagOf(t.Term); tag != 0 && t.Tag != 0 && tag != t.Tag {
			return true
		}
	}
	ours, weKnow := h.At(index)
	theirs, theyKnow := other.At(index)
	switch {
	case weKnow && theyKnow:
		return ours.Term != theirs.Term
	case weKnow:
		return len(other) > 0 && ours.Term > other[0].Term
	default:
		return theyKnow && len(h) > 0 && theirs.Term > h[0].Term
	}
}
