package core

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func (e checkpointSource) Restore(options checkpoint.BlockAccess, m checkpoint.Manifest, sections func(func(key, value []byte) error) error) error {
	e.blocks.Open(options, m)
	err := sections(func(key, value []byte) error {
		if e.in = (wire.Reader{Rest: value}); !e.restoreSection(key, &e.in) || e.in.Bad || len(e.in.Rest) > 0 {
			return fmt.Errorf("the checkpoint has a section %.64q that this version cannot read", key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range e.byNumber {
		if d := s.deferred; d != nil {
			if e.reschedule(d); !d.schedule.Restored() {
				return errors.New("the checkpoint has delayed entries that are out of order")
			}
		}
		if x := s.bySubject; x != nil && x.Len() != s.entries.Count(0, x.next) {
			return errors.New("the checkpoint has an index by subject that does not fit its stream")
		}
		for _, g := range s.groups {
			exists := func(o pending.Owner) bool { return int(o) <= len(g.owners) && g.owner(o) != nil }
			if !g.held.Restored() || !g.abandoned.Restored() || !g.pending.Restored(exists) {
				return errors.New("the checkpoint has a pending list that does not fit its group")
			}
			if g.workAt() != never {
				e.reschedule(g)
			}
		}
	}
	e.open, e.namesChanged, e.deadLettersChanged = m.Index, 0, 0
	e.advance()
	return nil
}

// cutKey splits a tag and a number off the front of a key. The tag is 0 if the key is too
// short.
func cutKey(key []byte) (tag byte, number uint64, rest []byte) {
	if len(key) < 9 {
		return 0, 0, nil
	}
	return key[0], binary.BigEndian.Uint64(key[1:]), key[9:]
}

// restoreSection restores one section and reports whether it was valid. e.at tracks the stream
// and group that the following sections belong to.
func (e *Engine) restoreSection(key []byte, r *wire.Reader) bool {
	switch tag, number, rest := cutKey(key); {
	case len(key) > 0 && key[0] == tagState:
		e.states.set(string(key[1:]), string(r.Rest))
		r.Rest = nil
	case len(key) > 0 && key[0] == tagValues:
		return e.restoreValues(key, r)
	case string(key) == string(tagEngine):
		e.lastNumber = r.Number()
	case tag != tagStream && tag != tagHidden:
		return false
	case len(rest) == 0:
		return e.restoreStream(number, tag == tagHidden, r)
	default:
		return e.at.stream != nil && e.at.stream.number == number && e.restorePart(rest, r)
	}
	return true
}

func (e *Engine) restoreStream(number uint64, hidden bool, r *wire.Reader) bool {
	s := &stream{
		number: number, name: string(r.Bytes()), last: ID(r.ID()), maxDeleted: ID(r.ID()), maxTrimmed: ID(r.ID()),
		added: r.Int(), expiresAt: r.Int(), lastGroup: r.Number(), entries: e.blocks.NewList(), hidden: hidden, saved: true,
	}
	if s.entries.RestoreTotals(r.Number(), r.Int()); len(r.Rest) > 0 {
		t := s.table()
		if t.Seconds, t.PerProducer, t.Added, t.Duplicates = r.Int(), r.Int(), r.Int(), r.Int(); t.PerProducer < 1 {
			return false
		}
		e.planSweep(s, 1)
	}
	if number > e.lastNumber || e.names(s)[s.name] != nil || e.byNumber[number] != nil {
		return false
	}
	if s.expiresAt != 0 {
		e.expiries.Put(s.timeKey(s.expiresAt), s)
	}
	e.byNumber[number], e.at = s, effectTarget{stream: s}
	e.register(s)
	return true
}

func (e *Engine) restorePart(key []byte, r *wire.Reader) bool {
	s := e.at.stream
	switch tag, number, rest := cutKey(key); {
	case key[0] == tagProducer && s.records != nil:
		s.records.Restore(key[1:], r)
	case string(key) == string(tagRetention):
		s.stored = readRetention(r)
		e.refreshRetention(s)
	case string(key) == string(tagDeferred):
		e.deferredOf(s).entries.RestoreTotals(r.Number(), 0)
	case tag == tagDeferred && len(rest) == 0 && s.deferred != nil:
		s.deferred.entries.RestoreBlock(number, r)
	case tag == tagDelayed && len(rest) == 0 && s.deferred != nil:
		s.deferred.schedule.RestorePage(number, readTickets(r))
	case tag == tagBlock && len(rest) == 0:
		s.entries.RestoreBlock(number, r)
	case tag == tagIndex && len(rest) == 0:
		e.restoreIndex(r)
	case tag == tagIndexPage && len(rest) == 0 && s.bySubject != nil:
		e.restoreIndexPage(s.bySubject, number, r)
	case tag == tagNotes && len(rest) == 0:
		s.notes.restore(r)
		e.refreshImporting(s)
	case tag == tagArrivals && len(rest) == 0:
		s.arrivals.restore(r)
	case tag == tagSubjects && len(rest) == 0:
		e.capture(s, readFilters(r))
	case tag == tagSealed && len(rest) == 0 && r.Number() == 1:
		e.sealStream(r)
	case tag != tagGroup || number > s.lastGroup:
		return false
	case len(rest) == 0:
		g := newGroup(s, number, string(r.Bytes()))
		g.cursor, g.next, g.read, g.policy = ID(r.ID()), r.Number(), r.Int(), readPolicy(r)
		e.countDeadLetter(g.policy, +1)
		s.numbered, e.at.group = append(s.numbered, g), g
		return s.groups.add(g)
	default:
		return e.at.group != nil && e.at.group.number == number && e.restoreGroupPart(e.at.group, rest, r)
	}
	return true
}

func (e *Engine) restoreGroupPart(g *group, key []byte, r *wire.Reader) bool {
	switch tag, number, rest := cutKey(key); {
	case len(rest) > 0:
		return false
	case tag == tagConsumer:
		c := &consumer{group: g, name: string(r.Bytes()), seen: r.Int(), active: r.Int(), push: r.Number() == 1, transient: r.Number() == 1, saved: true}
		return g.addConsumer(c, number)
	case tag == tagPending:
		g.pending.RestorePage(number, r)
	case tag == tagNotes:
		g.notes.restore(r)
	case tag == tagFilter:
		e.replaceFilter(g, readFilters(r))
	case tag == tagHeld:
		g.held.RestorePage(number, r)
	case tag == tagAbandoned:
		g.abandoned.RestorePage(number, r)
	case tag == tagPaused:
		g.readPause(r)
	case tag == tagMissed:
		g.skipped, g.ownUnread = ID(r.ID()), r.Int()
	default:
		return false
	}
	return true
}
