package subjectindex

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"
)

// maxLeaf is the most subjects in a leaf.
const maxLeaf = 128

var seed = maphash.MakeSeed()

// tree is a B-tree of two levels. The leaves are in the order of names, and the subjects within a leaf are in no order.
type tree struct {
	branches []branch
	len      int64    // includes the subjects without entries
	recent   *Subject // the last one found, since an append looks for its subject more than once
	tidyAt   int
}

type branch struct {
	from string // the lowest name that belongs in the leaf
	*leaf
}

type leaf struct {
	subjects []*Subject
	tags     []byte // a byte of each name's hash, so that a search compares few names
	tokens   bloomFilter
}

// branchOf returns the position of the branch that a name belongs in. The tree must have one.
func branchOf[T string | []byte](t *tree, name T) int {
	lo, hi := 1, len(t.branches)
	for lo < hi {
		if mid := (lo + hi) / 2; string(name) < t.branches[mid].from {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo - 1
}

func (t *tree) find(name []byte) *Subject {
	s, _ := t.search(name)
	return s
}

// search returns the subject with a name, or else nil and the position of its branch.
func (t *tree) search(name []byte) (_ *Subject, at int) {
	if t.branches == nil || t.recent != nil && t.recent.name == string(name) {
		return t.recent, 0
	}
	at = branchOf(t, name)
	l, tag := t.branches[at].leaf, byte(maphash.Bytes(seed, name))
	for i := 0; ; i++ {
		skipped := bytes.IndexByte(l.tags[i:], tag)
		if i += skipped; skipped < 0 {
			return nil, at
		} else if l.subjects[i].name == string(name) {
			t.recent = l.subjects[i]
			return t.recent, at
		}
	}
}

// insert returns the subject with a name, and adds it if it is new.
func (t *tree) insert(name []byte) *Subject {
	s, at := t.search(name)
	if s != nil {
		return s
	} else if t.branches == nil {
		t.branches = []branch{{leaf: new(leaf)}}
	} else if len(t.branches[at].subjects) == maxLeaf {
		if t.split(at); string(name) >= t.branches[at+1].from {
			at++
		}
	}
	s = &Subject{name: string(name)}
	t.branches[at].add(s)
	t.len, t.recent = t.len+1, s
	return s
}

func (l *leaf) add(s *Subject) {
	l.subjects, l.tags = append(l.subjects, s), append(l.tags, byte(maphash.String(seed, s.name)))
	l.tokens.addSubject(s.name)
}

// refill replaces the leaf's subjects. They may share the memory of the present ones.
func (l *leaf) refill(subjects []*Subject) {
	old := l.subjects
	*l = leaf{subjects: old[:0], tags: l.tags[:0]}
	for _, s := range subjects {
		l.add(s)
	}
	clear(old[min(len(subjects), len(old)):])
}

func byName(a, b *Subject) int { return strings.Compare(a.name, b.name) }

func (t *tree) split(at int) {
	lower, upper := t.branches[at].leaf, &leaf{subjects: make([]*Subject, 0, maxLeaf), tags: make([]byte, 0, maxLeaf)}
	slices.SortFunc(lower.subjects, byName)
	upper.refill(lower.subjects[maxLeaf/2:])
	lower.refill(lower.subjects[:maxLeaf/2])
	t.branches = slices.Insert(t.branches, at+1, branch{upper.subjects[0].name, upper})
}

// tidyNext drops the subjects without entries from one leaf, and joins it to the leaf before if both are small.
func (t *tree) tidyNext() {
	if t.tidyAt--; t.tidyAt < 0 {
		t.tidyAt = len(t.branches) - 1
	}
	at := t.tidyAt
	l := t.branches[at].leaf
	if kept := slices.DeleteFunc(l.subjects, func(s *Subject) bool { return s.last == 0 }); len(kept) < len(l.subjects) {
		t.len, t.recent = t.len-int64(len(l.subjects)-len(kept)), nil
		l.refill(kept)
	}
	if at > 0 && (len(l.subjects) == 0 || len(l.subjects)+len(t.branches[at-1].subjects) <= maxLeaf/2) {
		for _, s := range l.subjects {
			t.branches[at-1].add(s)
		}
		t.branches = slices.Delete(t.branches, at, at+1)
	}
}
