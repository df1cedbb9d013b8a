package core

// Removing an entry concerns only the groups that still need it. A needIndex finds those without
// looking at the others. It is a binary tree: each leaf bounds what one group needs, and each
// inner node bounds its two children. The index is derived, and is built at its first use.

import (
	"iter"
	"math/bits"

	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
)

// needs bounds the entries that some groups have yet to read or acknowledge.
type needs struct {
	// unread is where the groups without a filter continue. uncounted leaves out those that
	// are counted as behind.
	unread, uncounted readFrom
	// cursor is the lowest of the groups without a filter, and anyCursor the lowest of all.
	cursor, anyCursor ID

	firstPending, lastPending ID
	firstUnmarked             ID // the first pending entry that a Policy has not marked as trimmed

	// firstListed and lastListed bound the ordinals that are held, abandoned or matched by a filter.
	firstListed, lastListed uint64
	mostAbandoned           int64
	unscanned               bool
}

// readFrom has the lowest group.next, and the lowest cursor among the groups whose next is unknown.
type readFrom struct {
	next   uint64
	cursor ID
}

var (
	nowhere   = readFrom{block.End, MaxID()}
	needsNone = needs{
		unread: nowhere, uncounted: nowhere, cursor: MaxID(), anyCursor: MaxID(),
		firstPending: MaxID(), firstUnmarked: MaxID(), firstListed: block.End,
	}
)

func lower(a, b ID) ID {
	if b.Less(a) {
		return b
	}
	return a
}

func higher(a, b ID) ID {
	if a.Less(b) {
		return b
	}
	return a
}

func (r readFrom) union(other readFrom) readFrom {
	return readFrom{min(r.next, other.next), lower(r.cursor, other.cursor)}
}

// reaches reports whether a group continues at or before the entry with that ordinal and ID.
func (r readFrom) reaches(ordinal uint64, id ID) bool { return r.next <= ordinal || r.cursor.Less(id) }

func (n *needs) union(other *needs) needs {
	return needs{
		n.unread.union(other.unread), n.uncounted.union(other.uncounted),
		lower(n.cursor, other.cursor), lower(n.anyCursor, other.anyCursor),
		lower(n.firstPending, other.firstPending), higher(n.lastPending, other.lastPending),
		lower(n.firstUnmarked, other.firstUnmarked),
		min(n.firstListed, other.firstListed), max(n.lastListed, other.lastListed),
		max(n.mostAbandoned, other.mostAbandoned), n.unscanned || other.unscanned,
	}
}

func (n *needs) pendingIn(first, last ID) bool {
	return !last.Less(n.firstPending) && !n.lastPending.Less(first)
}

func (n *needs) listedIn(first, last uint64) bool {
	return n.firstListed <= last && first <= n.lastListed
}

func (n *needs) list(set *bitset.Set) {
	if first, ok := set.Next(0); ok {
		n.firstListed, n.lastListed = min(n.firstListed, first), max(n.lastListed, set.Last())
	}
}

func (g *group) needs() needs {
	n := needsNone
	n.anyCursor, n.mostAbandoned, n.unscanned = g.cursor, g.abandoned.Len(), g.unscanned()
	n.list(&g.held)
	n.list(&g.abandoned)
	switch {
	case g.filter != nil:
		n.list(&g.filter.matches)
	case g.next != 0:
		n.cursor, n.unread.next = g.cursor, g.next
	default:
		n.cursor, n.unread.cursor = g.cursor, g.cursor
	}
	if !g.countedBehind {
		n.uncounted = n.unread
	}
	if first, ok := g.pending.Next(sorted.Key{}); ok {
		last, _ := g.pending.Last()
		n.firstPending, n.lastPending = ID(first), ID(last)
		if unmarked, ok := g.pending.After(g.markedThrough); ok && g.policy != noPolicy {
			n.firstUnmarked = ID(unmarked)
		}
	}
	return n
}

// needIndex is the tree. Node 1 is the root, and node i has the children 2i and 2i+1. The second
// half of the nodes are the leaves, in the order in which their groups were made.
type needIndex struct {
	nodes  []needs
	groups []*group // by leaf; nil once removed
	stale  []*group // those whose leaves are out of date
}

// indexed is a group's part of the needIndex.
type indexed struct {
	leaf      int
	leafStale bool
}

// needsChanged must follow every change to what g.needs returns.
func (g *group) needsChanged() {
	g.leaveBehind()
	g.refreshLeaf()
}

func (g *group) refreshLeaf() {
	if x := g.stream.index; x != nil && !g.leafStale {
		g.leafStale, x.stale = true, append(x.stale, g)
	}
}

// addLeaf indexes a new group. A tree without a free leaf is built again at its next use.
func (s *stream) addLeaf(g *group) {
	if x := s.index; x != nil && len(x.groups) < len(x.nodes)/2 {
		g.leaf, x.groups = len(x.groups), append(x.groups, g)
	} else {
		s.index = nil
	}
}

// removeLeaf takes a group out of the index.
func (s *stream) removeLeaf(g *group) {
	if s.index != nil {
		s.index.groups[g.leaf] = nil
		g.refreshLeaf()
	}
}

// needs brings the index up to date, and returns the bounds of all the stream's groups.
func (s *stream) needs() *needs {
	if len(s.groups) == 0 {
		s.index = nil
		return &needsNone
	} else if s.index == nil {
		s.index = newNeedIndex(s.numbered)
	}
	x := s.index
	for _, g := range x.stale {
		n := needsNone
		if g.leafStale = false; x.groups[g.leaf] != nil {
			n = g.needs()
		}
		for i := len(x.nodes)/2 + g.leaf; i > 0 && x.nodes[i] != n; i /= 2 {
			if x.nodes[i] = n; i > 1 {
				n = n.union(&x.nodes[i^1])
			}
		}
	}
	clear(x.stale)
	x.stale = x.stale[:0]
	return &x.nodes[1]
}

func newNeedIndex(groups []*group) *needIndex {
	leaves := 1 << bits.Len(uint(len(groups)+len(groups)/4-1))
	x := &needIndex{nodes: make([]needs, 2*leaves), groups: append([]*group(nil), groups...)}
	for i := len(x.nodes) - 1; i > 0; i-- {
		switch leaf := i - leaves; {
		case leaf < 0:
			x.nodes[i] = x.nodes[2*i].union(&x.nodes[2*i+1])
		case leaf < len(groups):
			x.nodes[i], groups[leaf].indexed = groups[leaf].needs(), indexed{leaf: leaf}
		default:
			x.nodes[i] = needsNone
		}
	}
	return x
}

// groupsThat yields the groups whose needs pass a test, oldest first. If needs pass the test, so
// must their union with any others. The loop may change groups, but must not add or remove any.
func (s *stream) groupsThat(test func(*needs) bool) iter.Seq[*group] {
	return func(yield func(*group) bool) {
		if !test(s.needs()) || s.index == nil {
			return
		}
		x := s.index
		for node := x.find(1, test); node > 0; node = x.find(following(node), test) {
			if leaf := node - len(x.nodes)/2; leaf < len(x.groups) && x.groups[leaf] != nil && !yield(x.groups[leaf]) {
				return
			}
		}
	}
}

// find returns the first leaf node that passes the test, in or after a node's subtree, or 0.
func (x *needIndex) find(node int, test func(*needs) bool) int {
	for node > 0 {
		switch {
		case !test(&x.nodes[node]):
			node = following(node)
		case node < len(x.nodes)/2:
			node *= 2
		default:
			return node
		}
	}
	return 0
}

// following returns the root of the subtree that comes after a node's, or 0.
func following(node int) int {
	if node >>= bits.TrailingZeros(^uint(node)); node == 0 {
		return 0
	}
	return node + 1
}
