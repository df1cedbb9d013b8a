package block

import (
	"container/list"
	"sync"
)

// cache keeps the bodies of cold blocks that were used last. It is safe for
// concurrent use.
type cache struct {
	limit int64

	mu         sync.Mutex // guards the fields below
	byLocation map[*location]*list.Element
	recent     list.List // of cached, the latest first
	size       int64
	peeked     [recentPeeks]*location // a ring
	peeks      uint
}

type cached struct {
	location *location
	body     *body
}

func (c *cache) get(s *location) *body {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byLocation[s]
	if e == nil {
		return nil
	}
	c.recent.MoveToFront(e)
	return e.Value.(*cached).body
}

func (c *cache) put(s *location, b *body) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byLocation[s] != nil || b.cost() > c.limit {
		return
	}
	if c.byLocation == nil {
		c.byLocation = map[*location]*list.Element{}
	}
	c.byLocation[s] = c.recent.PushFront(&cached{s, b})
	for c.size += b.cost(); c.size > c.limit; {
		oldest := c.recent.Remove(c.recent.Back()).(*cached)
		delete(c.byLocation, oldest.location)
		c.size -= oldest.body.cost()
	}
}
