package script

import (
	"container/list"
	"sync"
)

const (
	// maxCached is the bytes of compiled scripts that a Cache keeps.
	maxCached = 32 << 20
	// maxEvaluated is how many scripts it keeps that only EVAL has sent, as in Redis.
	maxEvaluated = 500
)

// Cache keeps compiled scripts. When it is full it drops the least recently used: first of those that only EVAL has
// sent, and then of those from SCRIPT LOAD. The zero value is empty, and it is safe for concurrent use.
type Cache struct {
	mu                sync.Mutex // guards the fields below
	byDigest          map[Digest]*cached
	evaluated, loaded list.List // of *Script, with the latest used in front
	size              int

	// compiling bounds the compiler's memory and CPU. Large scripts have their own turn, so that small ones never wait for them.
	compiling struct{ small, large sync.Mutex }
}

type cached struct {
	list    *list.List
	element *list.Element
}

// Get returns a script, or nil.
func (c *Cache) Get(d Digest) *Script {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := c.byDigest[d]
	if place == nil {
		return nil
	}
	place.list.MoveToFront(place.element)
	return place.element.Value.(*Script)
}

// Quick is Get for a script's text. It returns nil for a long text, whose digest takes a while.
func (c *Cache) Quick(source []byte) *Script {
	if len(source) > 8*smallSource {
		return nil
	}
	return c.Get(Sum(source))
}

// Compile is the function Compile, unless the Cache has the script. It does not add the script.
func (c *Cache) Compile(source []byte) (*Script, error) {
	turn := &c.compiling.small
	if len(source) > maxSource {
		return Compile(source)
	} else if len(source) > smallSource {
		turn = &c.compiling.large
	}
	d := Sum(source)
	if s := c.Get(d); s != nil {
		return s, nil
	}
	turn.Lock()
	defer turn.Unlock()
	if s := c.Get(d); s != nil {
		return s, nil
	}
	return Compile(source)
}

// Add keeps a script, and returns it or the copy that the Cache already has. loaded says that it comes from SCRIPT LOAD.
func (c *Cache) Add(s *Script, loaded bool) *Script {
	c.mu.Lock()
	defer c.mu.Unlock()
	if place := c.byDigest[s.Digest]; place != nil && !loaded {
		return place.element.Value.(*Script)
	} else if place != nil {
		s = c.remove(place.list, place.element)
	} else if c.byDigest == nil {
		c.byDigest = map[Digest]*cached{}
	}
	for c.size+s.Size > maxCached && len(c.byDigest) > 0 || !loaded && c.evaluated.Len() >= maxEvaluated {
		if c.evaluated.Len() > 0 {
			c.remove(&c.evaluated, c.evaluated.Back())
		} else {
			c.remove(&c.loaded, c.loaded.Back())
		}
	}
	into := &c.evaluated
	if loaded {
		into = &c.loaded
	}
	c.byDigest[s.Digest] = &cached{into, into.PushFront(s)}
	c.size += s.Size
	return s
}

func (c *Cache) remove(from *list.List, element *list.Element) *Script {
	s := from.Remove(element).(*Script)
	delete(c.byDigest, s.Digest)
	c.size -= s.Size
	return s
}

// Flush drops every script.
func (c *Cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byDigest, c.size = nil, 0
	c.evaluated.Init()
	c.loaded.Init()
}

// Size returns the number of scripts, and about their bytes.
func (c *Cache) Size() (scripts, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byDigest), c.size
}
