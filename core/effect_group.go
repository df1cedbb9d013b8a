package core

import (
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func (e *Engine) makeGroup(r *wire.Reader) {
	s := e.at.stream
	g := newGroup(s, r.Number(), string(r.Bytes()))
	if g.number <= s.lastGroup || !s.groups.add(g) {
		r.Fail()
		return
	}
	s.numbered, s.lastGroup = append(s.numbered, g), g.number
	s.addLeaf(g)
	e.at.group, e.at.consumer = g, nil
}

func (e *Engine) useGroup(r *wire.Reader) {
	if i, ok := e.at.stream.groupIndex(r.Number()); ok {
		e.at.group, e.at.consumer = e.at.stream.numbered[i], nil
	} else {
		r.Fail()
	}
}

func (e *Engine) dropGroup(*wire.Reader) {
	s, g := e.at.stream, e.at.group
	i, _ := s.groupIndex(g.number)
	s.numbered = slices.Delete(s.numbered, i, i+1)
	e.reportGroup(g)
	e.replaceFilter(g, nil)
	g.leaveBehind()
	s.removeLeaf(g)
	e.cancelTimer(g)
	e.countDeadLetter(g.policy, -1)
	for ordinal := range g.pending.Copies() {
		s.deferred.remove(ordinal)
	}
	if s.groups.remove(g); s.saved {
		e.sections.Add(checkpoint.DeleteTree, g.key(nil), nil)
	}
	e.at.group, e.at.consumer = nil, nil
}

func (e *Engine) setCursor(r *wire.Reader) {
	e.advanceCursor(r)
	e.at.group.held.Clear()
	e.resetSearch(e.at.group)
}

// rewindCursor is setCursor, except that the entries behind the new cursor stay held.
func (e *Engine) rewindCursor(r *wire.Reader) {
	g := e.at.group
	e.advanceCursor(r)
	g.held.Remove(g.next, block.End)
	g.next = 0
	e.resetSearch(g)
}

func (e *Engine) advanceCursor(r *wire.Reader) {
	g := e.at.group
	g.cursor, g.next, g.read = ID(r.ID()), r.Number(), r.Int()
	if g.filter != nil && g.next != 0 {
		g.filter.startAt(g.next)
	}
}

func (e *Engine) settle(r *wire.Reader) {
	for id := range r.IDs(int64(e.at.group.pending.Len())) {
		e.settlePending(id)
	}
}

func (e *Engine) settleThrough(r *wire.Reader) {
	last, list := r.ID(), &e.at.group.pending
	for id, ok := list.Next(sorted.Key{}); ok && !last.Less(id); id, ok = list.After(id) {
		if list.Copy(id) == 0 { // a redriven entry is not in the stream's range
			e.settlePending(id)
		}
	}
}

// clearPending takes time for each page of the list and for each redriven entry, but not for
// the other entries.
func (e *Engine) clearPending(*wire.Reader) {
	g := e.at.group
	for _, ordinal := range g.pending.Clear() {
		g.stream.deferred.remove(ordinal)
	}
	for _, c := range g.owners {
		e.removeIfUnused(c)
	}
	g.keyQueues, g.markedThrough, g.droppedThrough = nil, sorted.Key{}, sorted.Key{}
}

func (e *Engine) release(r *wire.Reader) {
	e.putPending(r.ID(), pending.Nobody, 0, r.Int())
}

func (e *Engine) makeDue(r *wire.Reader) { e.at.group.pending.SetState(r.ID(), pending.Due, 0) }

func (e *Engine) settlePending(id sorted.Key) { e.removeIfUnused(e.removePending(id)) }

// removePending removes id from the current group's pending list, and returns the consumer
// that owned it, or nil.
func (e *Engine) removePending(id sorted.Key) *consumer {
	g := e.at.group
	atLimit := int64(g.pending.Live()) == g.policy.MaxPending
	removed := g.pending.Remove(id)
	if removed.Copy != 0 {
		g.stream.deferred.remove(removed.Copy)
	}
	freed := removed.Key != 0 && (g.keyQueues == nil || g.keyQueues.Free(removed.Key) || g.pending.AnyDue())
	e.wakeReaders = e.wakeReaders || freed || atLimit
	return g.owner(removed.Owner)
}

// putPending makes id pending with owner in the current group, replacing any earlier record.
func (e *Engine) putPending(id sorted.Key, owner pending.Owner, time, count int64) {
	g := e.at.group
	previous := pending.Nobody
	if record := g.pending.Get(id); record != nil {
		previous = record.Owner
	}
	g.pending.Put(id, owner, time, count)
	e.removeIfUnused(g.owner(previous))
}

// removeIfUnused removes c if it is transient, is not connected and owns no entries. c may be
// nil.
func (e *Engine) removeIfUnused(c *consumer) {
	if c == nil || !c.transient || c.push {
		return
	}
	if owned, _ := c.group.pending.Owned(c.owner); owned == 0 {
		e.removeConsumer(c)
	}
}

func (e *Engine) removeConsumer(c *consumer) {
	g := c.group
	for id, ok := g.pending.NextOwned(c.owner, sorted.Key{}); ok; id, ok = g.pending.NextOwned(c.owner, id) {
		e.removePending(id)
	}
	g.consumers.remove(c)
	g.owners[c.owner-1] = nil
	if g.vacant = append(g.vacant, c.owner); c.saved {
		e.sections.Add(checkpoint.Delete, keyWith(g.key(nil), tagConsumer, uint64(c.owner)), nil)
	}
	if e.at.consumer == c {
		e.at.consumer = nil
	}
}

func (e *Engine) makeConsumer(r *wire.Reader) {
	g, number := e.at.group, r.Number()
	if c := (&consumer{seen: r.Int(), name: string(r.Bytes()), group: g, active: -1}); g.addConsumer(c, number) {
		e.at.consumer = c
	} else {
		r.Fail()
	}
}

func (e *Engine) useConsumer(r *wire.Reader) {
	if owners, number := e.at.group.owners, r.Number(); number > 0 && number <= uint64(len(owners)) && owners[number-1] != nil {
		e.at.consumer = owners[number-1]
	} else {
		r.Fail()
	}
}

func (e *Engine) dropConsumer(*wire.Reader) { e.removeConsumer(e.at.consumer) }

// seeConsumer records when the consumer was last seen. A transient consumer that has left
// becomes permanent, because a client is using its name again.
func (e *Engine) seeConsumer(r *wire.Reader) {
	c := e.at.consumer
	c.seen, c.transient = r.Int(), c.transient && c.push
	e.at.stream.seen = e.open
}

func (e *Engine) deliver(r *wire.Reader) {
	c, list := e.at.consumer, &e.at.group.pending
	c.active = r.Int()
	for id := range r.IDs(e.at.stream.entries.Len()) {
		var previous *consumer
		if last, ok := list.Last(); ok && !last.Less(id) {
			previous = e.removePending(id)
		}
		list.Put(id, c.owner, c.active, 1)
		e.removeIfUnused(previous)
	}
}

func (e *Engine) assign(r *wire.Reader) {
	c := e.at.consumer
	e.putPending(r.ID(), c.owner, r.Int(), r.Int())
	c.active = r.Int()
}

func (e *Engine) joinPush(r *wire.Reader) {
	e.at.consumer.push, e.at.consumer.transient = true, r.Number() == 1
}

func (e *Engine) leavePush(*wire.Reader) {
	c := e.at.consumer
	c.push = false
	c.group.pending.MakeOwnedDue(c.owner, false)
	e.removeIfUnused(c)
}
