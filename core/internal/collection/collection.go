// Package collection holds the fields of a hash, or the members of a sorted set. Of Weir's packages it may
// import ranked.
package collection

import (
	"bytes"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/weirmq/weir/core/internal/ranked"
)

// Element is a field with its Value, or a member with its Score. Its bytes must not be changed.
type Element struct {
	Name, Value []byte
	Score       float64
}

// item is an element in the order of cursors: by the hash of its name, and then by the name.
type item struct {
	text string // the name, and then a field's value
	// tag is the bits of a member's score. For a field it is a serial number, which counts up as fields are added.
	tag            uint64
	hash, nameSize uint32
}

func (it *item) name() []byte { return bytesOf(it.text[:it.nameSize]) }

// member is an element of a sorted set in the order of ranks: by score, and then by name.
type member struct {
	name  string
	score float64
}

// Collection is a hash or a sorted set.
type Collection struct {
	byHash     ranked.List[item]
	byScore    ranked.List[member] // empty in a hash
	sorted     bool
	lastSerial uint64
	memory     int64
}

// New returns an empty sorted set, or else an empty hash.
func New(sorted bool) *Collection { return &Collection{sorted: sorted, memory: EmptyCost(sorted)} }

// EmptyCost returns the memory of a Collection apart from its elements.
func EmptyCost(sorted bool) int64 {
	const own, root = 80, 64
	if sorted {
		return own + 2*root
	}
	return own + root
}

// ElementCost returns the memory of a member or field whose name and value have that many bytes together.
func ElementCost(sorted bool, size int) int64 {
	cost := ranked.ItemCost[item]() + Allocated(size)
	if sorted {
		cost += ranked.ItemCost[member]()
	}
	return cost
}

// Memory returns the bytes that the Collection takes.
func (c *Collection) Memory() int64 { return c.memory }

// Len returns the number of elements. A nil Collection has none.
func (c *Collection) Len() int {
	if c == nil {
		return 0
	}
	return c.byHash.Len()
}

func hashOf(name []byte) uint32 { return uint32(xxh3.Hash(name)) }

// find returns the item with that name or nil, and the position where it belongs.
func (c *Collection) find(name []byte) (_ *item, position int) {
	if c == nil {
		return nil, 0
	}
	hash := hashOf(name)
	it, position := c.byHash.Search(func(it *item) bool { return it.hash > hash || it.hash == hash && bytes.Compare(it.name(), name) >= 0 })
	if it == nil || it.hash != hash || !bytes.Equal(it.name(), name) {
		return nil, position
	}
	return it, position
}

func (it *item) field() Element {
	return Element{Name: it.name(), Value: bytesOf(it.text[it.nameSize:])}
}

func (it *item) member() Element {
	return Element{Name: it.name(), Score: math.Float64frombits(it.tag)}
}

func (c *Collection) element(it *item) Element {
	if c.sorted {
		return it.member()
	}
	return it.field()
}

// Get returns the element with that name. c may be nil.
func (c *Collection) Get(name []byte) (_ Element, found bool) {
	if it, _ := c.find(name); it != nil {
		return c.element(it), true
	}
	return Element{}, false
}

// SetField adds or replaces a field of a hash, and returns its serial number. A new field gets the given number,
// or the next if that is 0.
func (c *Collection) SetField(name, value []byte, serial uint64) uint64 {
	next := item{text: string(name) + string(value), tag: serial, hash: hashOf(name), nameSize: uint32(len(name))}
	c.memory += ElementCost(false, len(next.text))
	old, position := c.find(name)
	if old != nil {
		c.memory, next.tag = c.memory-ElementCost(false, len(old.text)), old.tag
		c.byHash.Replace(position, next)
		return next.tag
	} else if serial == 0 {
		next.tag = c.lastSerial + 1
	}
	c.lastSerial = max(c.lastSerial, next.tag)
	c.byHash.Insert(position, next)
	return next.tag
}

// SetScore adds a member to a sorted set, or moves it. The score must not be NaN.
func (c *Collection) SetScore(name []byte, score float64) {
	var next item
	if old, position := c.find(name); old != nil {
		c.byScore.Delete(c.Rank(old.member()))
		next = item{old.text, math.Float64bits(score), old.hash, old.nameSize}
		c.byHash.Replace(position, next)
	} else {
		next = item{string(name), math.Float64bits(score), hashOf(name), uint32(len(name))}
		c.memory += ElementCost(true, len(name))
		c.byHash.Insert(position, next)
	}
	c.byScore.Insert(c.Rank(next.member()), member{next.text, score})
}

// Remove removes an element, and reports whether it was there.
func (c *Collection) Remove(name []byte) bool {
	it, position := c.find(name)
	if it == nil {
		return false
	} else if c.sorted {
		c.byScore.Delete(c.Rank(it.member()))
	}
	c.memory -= ElementCost(c.sorted, len(it.text))
	c.byHash.Delete(position)
	return true
}

// Rank returns how many members of a sorted set come before e.
func (c *Collection) Rank(e Element) int {
	_, rank := c.byScore.Search(func(m *member) bool { return m.score > e.Score || m.score == e.Score && m.name >= string(e.Name) })
	return rank
}

func (m *member) element() Element { return Element{Name: bytesOf(m.name), Score: m.score} }

// Search returns the rank of the first member for which reached is true, or Len. c may be nil.
func (c *Collection) Search(reached func(Element) bool) (rank int) {
	if c != nil {
		_, rank = c.byScore.Search(func(m *member) bool { return reached(m.element()) })
	}
	return rank
}
