// Package document turns YAML into a tree in which aliases, merge keys and variables are already resolved. It also
// formats errors about that tree. Each error names a line, and never shows a secret or a control character. It
// imports no other package of Weir's.
package document

import (
	"slices"
	"strconv"
	"strings"
)

// Kind is the shape of a node.
type Kind uint8

// The kinds of node.
const (
	Null    Kind = iota // no value, null or ~
	Scalar              // any other single value, as text
	List                // children keyed "0", "1" and so on
	Mapping             // children with distinct keys, in file order
	Invalid             // a value whose error has been reported or held back
)

// Node is one value and its place. A tree is never changed once built.
type Node struct {
	Key      string
	Text     string // of a Scalar, with variables expanded; of a Null, as typed
	Children []*Node
	Kind     Kind

	template  string // the text as typed, if a variable was expanded in it
	line      int    // of the key if it has one; 0 in a tree built from Go values
	heldError string // why it is Invalid, if the Report is Lazy
	parent    *Node
}

// Child returns the child with the key, or nil. n may be nil.
func (n *Node) Child(key string) *Node {
	if n == nil {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// At returns the node that keys lead to. If there is none it returns a Null with that path, on the line of the
// nearest node that does exist. n may be nil, which stands for an empty root.
func (n *Node) At(keys ...string) *Node {
	if n == nil {
		n = new(Node)
	}
	for _, key := range keys {
		child := n.Child(key)
		if child == nil {
			child = n.newChild(key, n.line)
		}
		n = child
	}
	return n
}

// Equal reports whether two trees hold the same values, ignoring line numbers and the order of keys. Either may be
// nil.
func (n *Node) Equal(other *Node) bool {
	if n == nil || other == nil {
		return n == other
	}
	differs := func(child *Node) bool { return !child.Equal(other.Child(child.Key)) }
	return n.Kind == other.Kind && n.Text == other.Text && len(n.Children) == len(other.Children) && !slices.ContainsFunc(n.Children, differs)
}

// newChild makes a node under n without adding it to n's children.
func (n *Node) newChild(key string, line int) *Node {
	return &Node{Key: key, line: line, parent: n}
}

// path returns the keys from the root to n, fit for a message.
func (n *Node) path() string {
	var keys []string
	for ; n.parent != nil; n = n.parent {
		keys = append(keys, showKey(n.Key))
	}
	slices.Reverse(keys)
	return strings.Join(keys, ".")
}

// nextIndex returns the key of the next item of a List.
func (n *Node) nextIndex() string { return strconv.Itoa(len(n.Children)) }
