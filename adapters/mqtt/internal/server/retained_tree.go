package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
)

// treeDepth is how many levels of a topic get a node each. The rest share one node, which limits a topic's memory.
const treeDepth = 8

// retainedTree finds the retained messages that match a filter.
type retainedTree struct {
	root    node
	version uint64 // counts changes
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
	n.retained = r
	t.version++
}

// remove removes a topic, which must exist.
func (t *retainedTree) remove(topic string) {
	t.root.remove(levelsOf(topic))
	t.version++
}

func (n *node) remove(levels []string) (empty bool) {
	if len(levels) == 0 {
		n.retained = nil
	} else if n.children[levels[0]].remove(levels[1:]) {
		delete(n.children, levels[0])
	}
	return n.retained == nil && len(n.children) == 0
}

// match returns the messages that match a filter, oldest first.
func (t *retainedTree) match(filter string, effort *int) (found []*retained) {
	t.root.walk(levelsOf(filter), 0, effort, func(r *retained) {
		if mqtttopic.Match(filter, r.topic) {
			found = append(found, r)
		}
	})
	slices.SortFunc(found, func(a, b *retained) int { return cmp.Compare(a.slot.Ordinal, b.slot.Ordinal) })
	return found
}

// walk visits every retained message that a filter with those levels may match. It subtracts the nodes it visits from effort.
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
		}
	case n.children[levels[0]] != nil:
		n.children[levels[0]].walk(levels[1:], depth+1, effort, visit)
	}
}
