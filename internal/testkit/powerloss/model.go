package powerloss

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/weirmq/weir/internal/storage/disk"
)

// node is a file or a directory.
type node struct {
	visible contents // what a running process sees
	durable contents // what the last sync stored
	pending []change // since that sync
}

// contents holds a file's data or a directory's entries, which are never nil.
type contents struct {
	data    []byte
	entries map[string]*node
}

// change is the unit that a power cut keeps or loses.
type change struct {
	// In a directory: remove unlink, then add link. Either may be empty.
	unlink, link string
	target       *node
	// In a file: write data at offset or, with no data, make offset the length.
	offset int
	data   []byte
}

func newDir() *node {
	return &node{visible: contents{entries: map[string]*node{}}, durable: contents{entries: map[string]*node{}}}
}

func (c contents) isDir() bool { return c.entries != nil }

func (c contents) clone() contents {
	return contents{data: slices.Clone(c.data), entries: maps.Clone(c.entries)}
}

func (c *contents) apply(ch change) {
	switch {
	case c.isDir():
		delete(c.entries, ch.unlink)
		if ch.link != "" {
			c.entries[ch.link] = ch.target
		}
	case ch.data == nil:
		c.resize(ch.offset)
	default:
		c.resize(max(len(c.data), ch.offset+len(ch.data)))
		copy(c.data[ch.offset:], ch.data)
	}
}

func (c *contents) resize(size int) {
	c.data = append(c.data, make([]byte, max(0, size-len(c.data)))...)[:size]
}

func (n *node) change(ch change) {
	n.visible.apply(ch)
	n.pending = append(n.pending, ch)
}

// write records one change for each sector that data touches.
func (n *node) write(data []byte, offset int) {
	for len(data) > 0 {
		size := min(len(data), disk.SectorSize-offset%disk.SectorSize)
		n.change(change{offset: offset, data: slices.Clone(data[:size])})
		data, offset = data[size:], offset+size
	}
}

func (n *node) sync() {
	for _, ch := range n.pending {
		n.durable.apply(ch)
	}
	n.pending = nil
	n.durable.resize(len(n.visible.data))
}

// survive returns the tree below n as a power cut could leave it.
func (n *node) survive(random *rand.Rand) *node {
	left := n.durable.clone()
	odds := []float64{0, 0.5, 0.5, 1}[random.IntN(4)]
	for _, ch := range n.pending {
		if random.Float64() < odds {
			left.apply(ch)
		}
	}
	// A growing file's length is stored apart from its data: it may stop short,
	// or reach over bytes that never arrived and so read as zeros.
	if grown := len(n.visible.data) - len(n.durable.data); grown > 0 && random.IntN(2) == 0 {
		left.resize(len(n.durable.data) + random.IntN(grown+1))
	}
	for _, name := range slices.Sorted(maps.Keys(left.entries)) {
		left.entries[name] = left.entries[name].survive(random)
	}
	return &node{visible: left, durable: left.clone()}
}

// clone copies the tree below n. A node that is reached twice is copied once.
func (n *node) clone(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	c := &node{visible: n.visible.clone(), durable: n.durable.clone(), pending: slices.Clone(n.pending)}
	copies[n] = c
	for _, entries := range []map[string]*node{c.visible.entries, c.durable.entries} {
		for name, child := range entries {
			entries[name] = child.clone(copies)
		}
	}
	for i := range c.pending {
		c.pending[i].target = c.pending[i].target.clone(copies)
	}
	return c
}

// writeTo builds what is visible of the tree below n at a real path.
func (n *node) writeTo(path string) error {
	if !n.visible.isDir() {
		return os.WriteFile(path, n.visible.data, 0o600)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	for name, child := range n.visible.entries {
		if err := child.writeTo(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return nil
}
