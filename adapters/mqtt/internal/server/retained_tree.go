package server

import (
	"cmp"
	"slices"
	"strings"
)

// treeDepth is how many levels of a topic get a node each. The rest share one node, which limits a topic's memory.
const treeDepth = 8

// retainedTree finds the retained messages that match a filter.
type retainedTree struct {
	root node
	// inOrder has the messages by ordinal, and some that are gone. Searches share parts of it, so it is only appended to,
	// or replaced by a copy.
	inOrder  []*retained
	gone     int    // in inOrder
	removals uint64 // counts the messages that have been replaced or removed
}

type node struct {
	children map[string]*node
	retained *retained
}

func levelsOf(topic string) []string { return strings.SplitN(topic, "/", treeDepth+1) }

func (t *retainedTree) get(topic string) *retained {
	n := &t.root
	for _, level := range levelsOf(topic) {
		n = n.children[level]
		if n == nil {
			return nil
		}
	}
	return n.retained
}

func (t *retainedTree) insert(r *retained) {
	n := &t.root
	for _, level := range levelsOf(r.topic) {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[level] == nil {
			n.children[level] = new(node)
		}
		n = n.children[level]
	}
	n.retained, t.inOrder = r, append(t.inOrder, r)
}

// markGone notes that a message is about to be replaced or removed.
func (t *retainedTree) markGone(r *retained) {
	t.removals++
	t.gone++
	r.removal = t.removals
	if 2*t.gone > len(t.inOrder) {
		t.inOrder, t.gone = slices.DeleteFunc(slices.Clone(t.inOrder), func(r *retained) bool { return r.removal != 0 }), 0
	}
}

// remove removes a topic, which must exist.
func (t *retainedTree) remove(topic string) { t.root.remove(levelsOf(topic)) }

func (n *node) remove(levels []string) (empty bool) {
	if len(levels) == 0 {
		n.retained = nil
	} else if n.children[levels[0]].remove(levels[1:]) {
		delete(n.children, levels[0])
	}
	return n.retained == nil && len(n.children) == 0
}

func byOrdinal(a, b *retained) int { return cmp.Compare(a.slot.Ordinal, b.slot.Ordinal) }

// walk visits every retained message that a filter with those levels may match. It subtracts the nodes it visits from
// effort, and gives up once that is negative.
func (n *node) walk(levels []string, depth int, effort *int, visit func(*retained)) {
	*effort--
	if n.retained != nil {
		visit(n.retained)
	}
	switch {
	case len(levels) == 0:
	case levels[0] == "#" || levels[0] == "+" || depth == treeDepth:
		if levels[0] != "#" {
			levels = levels[1:]
		}
		for _, child := range n.children {
			child.walk(levels, depth+1, effort, visit)
			if *effort < 0 {
				return
			}
		}
	case n.children[levels[0]] != nil:
		n.children[levels[0]].walk(levels[1:], depth+1, effort, visit)
	}
}
