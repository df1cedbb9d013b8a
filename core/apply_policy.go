package core

import (
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

func (e *Engine) setPolicy(r *wire.Reader) {
	g, encoded := e.at.group, wire.Reader{Rest: r.Bytes()}
	p := readPolicy(&encoded)
	if encoded.Bad {
		r.Fail()
		return
	}
	if p.OrderBy != g.policy.OrderBy {
		g.pending.ClearKeys()
		g.lanes = nil
	}
	if p.DeadLetter == "" && g.policy.DeadLetter != "" {
		// These were given up in the belief that they would be kept.
		for id, ok := g.pending.NextDoomed(sorted.Key{}); ok; id, ok = g.pending.NextDoomed(id) {
			g.pending.SetState(id, pending.Due, 0)
		}
	}
	g.policy, g.chores = p, chores{alarm: g.alarm, search: g.search}
	e.stir(g)
}

func (e *Engine) postpone(r *wire.Reader) {
	id, number, until := r.ID(), r.Number(), r.Int()
	state := pending.State(min(number, uint64(pending.Doomed)))
	if !state.Timed() {
		r.Fail()
		return
	}
	e.at.group.pending.SetState(id, state, until)
	e.roused = state == pending.Offered
	e.stir(e.at.group)
}

func (e *Engine) doom(r *wire.Reader) {
	id, reason := r.ID(), r.Bytes()
	e.giveUp(id, string(reason))
}

func (e *Engine) giveUp(id sorted.Key, reason string) {
	g := e.at.group
	if record := g.pending.Get(id); record != nil {
		e.pend(id, pending.Nobody, 0, record.Count)
		g.pending.Doom(id, reason)
		e.stir(g)
	}
}

func (e *Engine) refund(*wire.Reader) { e.at.group.pending.Recall(e.at.consumer.owner, true) }

func (e *Engine) keyEntry(r *wire.Reader) {
	g, id, key := e.at.group, r.ID(), r.Number()
	if g.pending.SetKey(id, key); g.lanes != nil {
		g.lanes.Occupy(key)
	}
}

func (e *Engine) holdEntries(r *wire.Reader) {
	first, last := r.Number(), r.Number()
	for segment := range e.at.stream.entries.Segments(first, last+1) {
		e.at.group.held.Add(segment.From, segment.To, segment.Has)
	}
}

func (e *Engine) unhold(r *wire.Reader) {
	ordinal := r.Number()
	e.at.group.held.Remove(ordinal, ordinal)
}

func (e *Engine) redrive(r *wire.Reader) {
	g, id, fields := e.at.group, r.ID(), r.Bytes()
	if r.Bad || g.pending.Get(id) != nil {
		r.Fail()
		return
	}
	g.pending.Put(id, pending.Nobody, 0, 0)
	g.pending.SetCopy(id, e.asideOf(g.stream).add(fields))
	g.pending.SetState(id, pending.Due, 0)
}
