package checker

import (
	"cmp"
	"strconv"
)

// id is an entry's ID. No entry has the zero one.
type id struct{ ms, seq uint64 }

func (a id) String() string {
	return strconv.FormatUint(a.ms, 10) + "-" + strconv.FormatUint(a.seq, 10)
}

func (a id) compare(b id) int { return cmp.Or(cmp.Compare(a.ms, b.ms), cmp.Compare(a.seq, b.seq)) }

func (a id) after(b id) bool { return a.compare(b) > 0 }

func later(a, b id) id {
	if a.after(b) {
		return a
	}
	return b
}
