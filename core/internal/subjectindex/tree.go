package subjectindex

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
)

// maxLeaf is the most subjects in a leaf.
const maxLeaf = 128

var seed = maphash.MakeSeed()

// tree is a B-tree of two levels. The leaves are in the order of names, and the subjects within a leaf are in no order.
// It is laid out so that a search follows few pointers, since each is likely to miss the processor's caches.
type tree struct {
	branches []branch
	// Every branch but the first begins with shared, and heads has what follows that, abbreviated.
	shared string
	heads  []uint64

	len    int64    // includes the subjects without entries
	recent *Subject // the last one found, since an append looks for its subject more than once
	tidyAt int
}

type branch struct {
	from string // the lowest name that belongs in the leaf
	*leaf
}

type leaf struct {
	len    int
	tags   [maxLeaf]byte // a byte of each name's hash, so that a search compares few names
	slots  [maxLeaf]*Subject
	tokens bloomFilter
}

func (l *leaf) subjects() []*Subject { return l.slots[:l.len] }

// abbreviate returns the first 8 bytes of a text as a number. Texts whose numbers differ are in the order of those.
func abbreviate[T string | []byte](text T) uint64 {
	var head [8]byte
	copy(head[:], text)
	return binary.BigEndian.Uint64(head[:])
}

// sharedLen returns how many bytes two texts have in common at their start.
func sharedLen[T string | []byte](a []byte, b T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// branchOf returns the position of the branch that a name belongs in. The tree must have one.
func (t *tree) branchOf(name []byte) int {
	if start := name[:min(len(name), len(t.shared))]; string(start) < t.shared {
		return 0
	} else if string(start) > t.shared {
		return len(t.branches) - 1
	}
	lo, hi, head := 1, len(t.branches), abbreviate(name[len(t.shared):])
	for lo < hi {
		if mid := (lo + hi) / 2; head < t.heads[mid] || head == t.heads[mid] && string(name) < t.branches[mid].from {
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
	at = t.branchOf(name)
	l, tag := t.branches[at].leaf, byte(maphash.Bytes(seed, name))
	for i := 0; ; i++ {
		skipped := bytes.IndexByte(l.tags[i:l.len], tag)
		if i += skipped; skipped < 0 {
			return nil, at
		} else if l.slots[i].name == string(name) {
			t.recent = l.slots[i]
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
		t.branches, t.heads = []branch{{leaf: new(leaf)}}, []uint64{0}
	} else if t.branches[at].len == maxLeaf {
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
	l.slots[l.len], l.tags[l.len] = s, byte(maphash.String(seed, s.name))
	l.len++
	l.tokens.addSubject(s.name)
}

func byName(a, b *Subject) int { return strings.Compare(a.name, b.name) }

func (t *tree) split(at int) {
	type abbreviated struct {
		head uint64
		*Subject
	}
	lower, upper, skip := t.branches[at].leaf, new(leaf), 0
	if at+1 < len(t.branches) {
		skip = sharedLen([]byte(t.branches[at].from), t.branches[at+1].from)
	}
	var all [maxLeaf]abbreviated
	for i, s := range lower.subjects() {
		all[i] = abbreviated{abbreviate(s.name[skip:]), s}
	}
	slices.SortFunc(all[:], func(a, b abbreviated) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return byName(a.Subject, b.Subject)
	})
	*lower = leaf{}
	for i := range maxLeaf / 2 {
		lower.add(all[i].Subject)
		upper.add(all[maxLeaf/2+i].Subject)
	}
	t.addBranch(at+1, branch{upper.slots[0].name, upper})
}

func (t *tree) addBranch(at int, b branch) {
	t.branches, t.heads = slices.Insert(t.branches, at, b), slices.Insert(t.heads, at, 0)
	first, changed := t.branches[1].from, t.branches[at:at+1]
	if shared := first[:sharedLen([]byte(first), t.branches[len(t.branches)-1].from)]; shared != t.shared {
		t.shared, at, changed = shared, 1, t.branches[1:]
	}
	for i, b := range changed {
		t.heads[at+i] = abbreviate(b.from[len(t.shared):])
	}
}

// tidyNext drops the subjects without entries from one leaf, and joins it to the leaf before if both are small.
func (t *tree) tidyNext() {
	if t.tidyAt--; t.tidyAt < 0 {
		t.tidyAt = len(t.branches) - 1
	}
	at := t.tidyAt
	l := t.branches[at].leaf
	all := l.slots
	if kept := slices.DeleteFunc(all[:l.len], func(s *Subject) bool { return s.last == 0 }); len(kept) < l.len {
		t.len, t.recent = t.len-int64(l.len-len(kept)), nil
		*l = leaf{}
		for _, s := range kept {
			l.add(s)
		}
	}
	if at > 0 && (l.len == 0 || l.len+t.branches[at-1].len <= maxLeaf/2) {
		for _, s := range l.subjects() {
			t.branches[at-1].add(s)
		}
		t.branches, t.heads = slices.Delete(t.branches, at, at+1), slices.Delete(t.heads, at, at+1)
	}
}
