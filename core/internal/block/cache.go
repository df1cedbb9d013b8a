package block

import (
	"container/list"
	"sync"
)

// cache keeps the bodies of cold blocks that were used last. It is safe for
// concurrent use.
type cache struct {
	limit int64

	mu     sync.Mutex // guards the fields below
	bySpot map[spot]*list.Element
	recent list.List // of cached, the latest first
	size   int64
}

type cached struct {
	spot spot
	body *body
}

func (c *cache) get(s spot) *body {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.bySpot[s]
	if e == nil {
		return nil
	}
	c.recent.MoveToFront(e)
	return e.Value.(*cached).body
}

func (c *cache) put(s spot, b *body) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySpot[s] != nil || b.cost() > c.limit {
		return
	}
	if c.bySpot == nil {
		c.bySpot = map[spot]*list.Element{}
	}
	c.bySpot[s] = c.recent.PushFront(&cached{s, b})
	for c.size += b.cost(); c.size > c.limit; {
		oldest := c.recent.Remove(c.recent.Back()).(*cached)
		delete(c.bySpot, oldest.spot)
		c.size -= oldest.body.cost()
	}
}
