package core

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func (e *Engine) makeStream(r *wire.Reader) { e.make(r, false) }
func (e *Engine) makeHidden(r *wire.Reader) { e.make(r, true) }

func (e *Engine) make(r *wire.Reader, hidden bool) {
	s := &stream{number: r.Number(), name: string(r.Bytes()), hidden: hidden, entries: e.blocks.NewList()}
	if s.number <= e.lastNumber || e.names(s)[s.name] != nil || !hidden && e.values.get(s.name) != nil {
		r.Fail()
		return
	}
	e.lastNumber = s.number
	e.byNumber[s.number] = s
	e.register(s)
	e.at = effectTarget{stream: s}
}

// names returns the map that holds s by name. Hidden streams have a namespace of their own.
func (e *Engine) names(s *stream) map[string]*stream {
	if s.hidden {
		return e.hidden
	}
	return e.streams
}

func (e *Engine) register(s *stream) {
	if e.names(s)[s.name] = s; s.hidden {
		s.entries.RepackWhenSparse(s.number)
		return
	}
	e.byHash.Put(s.hashKey(), s)
	e.refreshRetention(s)
	e.namesChanged = e.open
}

func (e *Engine) unregister(s *stream) {
	if delete(e.names(s), s.name); s.hidden {
		e.states.changed = e.open
		return
	}
	e.byHash.Delete(s.hashKey())
	e.namesChanged = e.open
}

func (e *Engine) useStream(r *wire.Reader) {
	if e.at = (effectTarget{stream: e.byNumber[r.Number()]}); e.at.stream == nil {
		r.Fail()
	}
}

func (e *Engine) dropStream(*wire.Reader) {
	s := e.at.stream
	e.reportStream(s)
	e.unregister(s)
	delete(e.byNumber, s.number)
	e.expiries.Delete(s.timeKey(s.expiresAt))
	e.cancelSweep(s)
	e.capture(s, nil)
	e.releaseIndex(s)
	s.entries.Release()
	for _, g := range s.groups {
		e.cancelTimer(g)
		e.countDeadLetter(g.policy, -1)
	}
	if s.deferred != nil {
		s.deferred.entries.Release()
		e.cancelTimer(s.deferred)
	}
	if delete(e.unsaved, s.number); s.saved {
		e.sections.Add(checkpoint.DeleteTree, s.key(nil), nil)
	}
	e.at = effectTarget{}
}

func (e *Engine) renameStream(r *wire.Reader) {
	s, name := e.at.stream, string(r.Bytes())
	if e.streams[name] != nil || e.values.get(name) != nil {
		r.Fail()
		return
	}
	e.unregister(s)
	if x := s.bySubject; x != nil {
		x.Rename([]byte(s.name), []byte(name))
		e.indexChanged(x)
	}
	s.name = name
	for _, g := range s.groups {
		e.resetSearch(g) // an entry without a subject field has the stream's name as its subject
	}
	e.register(s)
}

func (e *Engine) setExpiry(r *wire.Reader) {
	s := e.at.stream
	e.expiries.Delete(s.timeKey(s.expiresAt))
	if s.expiresAt = r.Int(); s.expiresAt != 0 {
		e.expiries.Put(s.timeKey(s.expiresAt), s)
	}
	e.namesChanged = e.open
}

func (e *Engine) appendEntry(r *wire.Reader) {
	s, encoded := e.at.stream, r.Rest
	id, fields := r.ID(), r.Bytes()
	if !e.mayKeep(encoded) { // the effect's values are also the body of a block
		encoded = nil
	}
	if r.Bad || !s.last.Less(ID(id)) || !s.entries.Append(id, fields, encoded) {
		r.Fail()
		return
	}
	s.last = ID(id)
	if s.added++; len(s.filtered) > 0 {
		e.matchNewest(s, fields)
	}
	if x := s.completeIndex(); x != nil {
		s.entries.Small = s.effectiveRetention().MaxPerSubject > 0
		e.indexNewest(x, block.Entry{ID: id, Ordinal: s.entries.Next() - 1, Fields: fields})
	}
}

func (e *Engine) deleteEntry(r *wire.Reader) {
	s := e.at.stream
	ordinal, id := r.Number(), ID(r.ID())
	e.remove(s, ordinal, ordinal, r.Int())
	if s.maxDeleted.Less(id) {
		s.maxDeleted = id
	}
}

func (e *Engine) trimEntries(r *wire.Reader) {
	s := e.at.stream
	first, last, id := r.Number(), r.Number(), ID(r.ID())
	e.remove(s, first, last, r.Int())
	if s.maxTrimmed.Less(id) {
		s.maxTrimmed = id
	}
}

// remove takes the entries with ordinals first to last out of the stream.
func (e *Engine) remove(s *stream, first, last uint64, bytes int64) {
	if s.entries.Remove(first, last+1, bytes); s.bySubject != nil {
		e.unindex(s.bySubject, first, last)
	}
	s.arrivals.forget(&s.entries)
	for g := range s.groupsThat(func(n *needs) bool { return n.listedIn(first, last) }) {
		removed := g.held.Remove(first, last) + g.abandoned.Remove(first, last)
		if g.unsaved = g.unsaved || removed > 0; g.filter != nil {
			removed += g.filter.matches.Remove(first, last)
		}
		if removed > 0 {
			g.needsChanged()
		}
	}
}

func (e *Engine) setLastID(r *wire.Reader) {
	s := e.at.stream
	last := ID(r.ID())
	s.added, s.maxDeleted = r.Int(), ID(r.ID())
	top := r.ID()
	if last.Less(s.last) {
		s.entries.CutTail(top)
		for _, g := range s.groups {
			if g.markedThrough, g.droppedThrough = (sorted.Key{}), (sorted.Key{}); last.Less(g.cursor) {
				g.next, g.unsaved = 0, true // future entries may get IDs below the cursor
			}
			g.needsChanged()
		}
		s.behind.front = front{}
		if last.Less(s.maxTrimmed) {
			s.maxTrimmed = last
		}
	}
	s.last = last
}
