package core

import (
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

func (e *Engine) makeGroup(r *wire.Reader) {
	g := &group{name: string(r.Bytes()), stream: e.at.stream, read: unknownRead}
	if e.at.group, e.at.consumer = g, nil; !g.stream.groups.add(g) {
		r.Fail()
	}
}

func (e *Engine) useGroup(r *wire.Reader) {
	if e.at.group, e.at.consumer = e.at.stream.groups.get(string(r.Bytes())), nil; e.at.group == nil {
		r.Fail()
	}
}

func (e *Engine) dropGroup(*wire.Reader) {
	e.at.stream.groups.remove(e.at.group)
	e.at.group, e.at.consumer = nil, nil
}

func (e *Engine) setCursor(r *wire.Reader) {
	e.advanceCursor(r)
	e.at.group.held = sorted.Map[struct{}]{}
}

func (e *Engine) advanceCursor(r *wire.Reader) {
	g := e.at.group
	g.cursor, g.next, g.read = ID(r.ID()), r.Number(), r.Int()
}

func (e *Engine) holdEntry(r *wire.Reader) {
	e.at.group.held.Put(sorted.Key{Seq: r.Number()}, struct{}{})
}

func (e *Engine) settle(r *wire.Reader) {
	for id := range r.IDs(int64(e.at.group.pending.Len())) {
		e.unpend(id)
	}
}

func (e *Engine) settleThrough(r *wire.Reader) {
	last, list := r.ID(), &e.at.group.pending
	for id, ok := list.Next(sorted.Key{}); ok && !last.Less(id); id, ok = list.Next(id) {
		e.unpend(id)
	}
}

func (e *Engine) release(r *wire.Reader) {
	e.pend(r.ID(), pending.Nobody, 0, r.Int())
}

func (e *Engine) unpend(id sorted.Key) {
	owner, _ := e.at.group.pending.Remove(id)
	e.retire(e.at.group.owner(owner))
}

func (e *Engine) pend(id sorted.Key, owner pending.Owner, time, count int64) {
	g := e.at.group
	previous := pending.Nobody
	if record := g.pending.Get(id); record != nil {
		previous = record.Owner
	}
	g.pending.Put(id, owner, time, count)
	e.retire(g.owner(previous))
}

// retire removes c if it is transient and has nothing left to do.
func (e *Engine) retire(c *consumer) {
	if c == nil || !c.transient || c.push {
		return
	}
	if owned, _ := c.group.pending.Owned(c.owner); owned == 0 {
		e.removeConsumer(c)
	}
}

func (e *Engine) removeConsumer(c *consumer) {
	g := c.group
	g.pending.RemoveOwned(c.owner)
	g.consumers.remove(c)
	g.owners[c.owner-1] = nil
	g.vacant = append(g.vacant, c.owner)
	if e.at.consumer == c {
		e.at.consumer = nil
	}
}

func (e *Engine) makeConsumer(r *wire.Reader) {
	g := e.at.group
	c := &consumer{seen: r.Int(), name: string(r.Bytes()), group: g, active: -1}
	if !g.consumers.add(c) {
		r.Fail()
		return
	}
	if n := len(g.vacant); n > 0 {
		c.owner, g.vacant = g.vacant[n-1], g.vacant[:n-1]
		g.owners[c.owner-1] = c
	} else {
		g.owners = append(g.owners, c)
		c.owner = pending.Owner(len(g.owners))
	}
	e.at.consumer = c
}

func (e *Engine) useConsumer(r *wire.Reader) {
	if e.at.consumer = e.at.group.consumers.get(string(r.Bytes())); e.at.consumer == nil {
		r.Fail()
	}
}

func (e *Engine) dropConsumer(*wire.Reader) { e.removeConsumer(e.at.consumer) }

// seeConsumer also keeps a consumer that has left from being retired: somebody
// is using its name.
func (e *Engine) seeConsumer(r *wire.Reader) {
	c := e.at.consumer
	c.seen, c.transient = r.Int(), c.transient && c.push
	e.at.stream.seen = e.open
}

func (e *Engine) deliver(r *wire.Reader) {
	c := e.at.consumer
	c.active = r.Int()
	for id := range r.IDs(e.at.stream.entries.Len()) {
		e.pend(id, c.owner, c.active, 1)
	}
}

func (e *Engine) assign(r *wire.Reader) {
	c := e.at.consumer
	e.pend(r.ID(), c.owner, r.Int(), r.Int())
	c.active = r.Int()
}

func (e *Engine) joinPush(r *wire.Reader) {
	e.at.consumer.push, e.at.consumer.transient = true, r.Number() == 1
}

func (e *Engine) leavePush(*wire.Reader) {
	c := e.at.consumer
	c.push = false
	c.group.pending.MakeDue(c.owner)
	e.retire(c)
}
