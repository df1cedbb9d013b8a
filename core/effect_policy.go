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
		g.keyQueues = nil
	}
	if p.DeadLetter == "" && g.policy.DeadLetter != "" {
		// These entries were given up to be kept in a dead-letter stream. Now that there is
		// none, they become due again.
		for id, ok := g.pending.NextGivenUp(sorted.Key{}); ok; id, ok = g.pending.NextGivenUp(id) {
			g.pending.SetState(id, pending.Due, 0)
		}
	}
	e.countDeadLetter(g.policy, -1)
	e.countDeadLetter(p, +1)
	g.policy, g.groupTimers = p, groupTimers{timer: g.timer, searchWanted: g.searchWanted}
	e.reschedule(g)
}

func (e *Engine) postpone(r *wire.Reader) {
	id, number, until := r.ID(), r.Number(), r.Int()
	state := pending.State(min(number, uint64(pending.GivenUp)))
	if !state.Timed() {
		r.Fail()
		return
	}
	e.at.group.pending.SetState(id, state, until)
	e.wakeReaders = state == pending.Offered
	e.reschedule(e.at.group)
}

func (e *Engine) giveUp(r *wire.Reader) {
	id, reason := r.ID(), r.Bytes()
	e.markGivenUp(id, string(reason))
}

func (e *Engine) markGivenUp(id sorted.Key, reason string) {
	g := e.at.group
	if record := g.pending.Get(id); record != nil {
		e.putPending(id, pending.Nobody, 0, record.Count)
		g.pending.GiveUp(id, reason)
		e.reschedule(g)
	}
}

func (e *Engine) uncountDeliveries(*wire.Reader) {
	e.at.group.pending.MakeOwnedDue(e.at.consumer.owner, true)
}

func (e *Engine) keyEntry(r *wire.Reader) {
	g, id, key := e.at.group, r.ID(), r.Number()
	if g.pending.SetKey(id, key); g.keyQueues != nil {
		g.keyQueues.Occupy(key)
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
	g.pending.SetCopy(id, e.deferredOf(g.stream).add(fields))
	g.pending.SetState(id, pending.Due, 0)
}
