package core

// A checkpoint holds the state as sections, each a key and a value. Numbers in keys are 8
// bytes, big-endian, so that a stream sorts before its parts. Values use the encoding of
// package wire. docs/effects.md has the same table.
//
//	a key                       adapter state: the value
//	e                           the last stream number
//	h stream ...                a hidden stream, as below
//	s stream                    name, last id, greatest deleted id, greatest trimmed id, entries added, expiry,
//	                            last group number, last ordinal, bytes, and if it has idempotency records:
//	                            seconds, records per producer, records added, duplicates
//	s stream a                  the last ordinal of the deferred entries
//	s stream a ordinal          a block of those
//	s stream b ordinal          a block: see package block
//	s stream d page             delayed entries: see appendTickets
//	s stream g group            name, cursor, the ordinal after it or 0, entries read, and its policy if it has one
//	s stream g group a page     abandoned ordinals: see package bitset
//	s stream g group c number   a consumer: name, seen, active, 1 if push, 1 if transient
//	s stream g group f 0        its filters, each a name
//	s stream g group h page     held ordinals: see package bitset
//	s stream g group n 0        its notes, each a key and a value
//	s stream g group p page     pending entries: see package pending
//	s stream g group x 0        the ID through which it skipped entries, and how many were trimmed unread
//	s stream g group z 0        1, or when it resumes; it is there only while the group is paused
//	s stream i producer         idempotency records: see package idempotent
//	s stream j 0                its index by subject: the first ordinal not covered, the marker's TTL and fields,
//	                            and the ordinal and subject of each unfinished rollup
//	s stream k page             records of the index: see package subjectindex
//	s stream n 0                its notes
//	s stream r                  the retention that was set on it
//	s stream t 0                arrivals, each an ordinal and a time, less the one before
//	s stream u 0                the subjects that were set on it
//	v ...                       values: see checkpoint_values.go
//	s stream z 0                1; it is there only if the stream is sealed

import (
	"encoding/binary"
	"iter"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// The tags in keys. They are stored: add to them, and never change one.
const (
	tagState     = 'a'
	tagEngine    = 'e'
	tagStream    = 's'
	tagBlock     = 'b'
	tagGroup     = 'g'
	tagConsumer  = 'c'
	tagHeld      = 'h'
	tagPending   = 'p'
	tagProducer  = 'i'
	tagDeferred  = 'a'
	tagDelayed   = 'd'
	tagRetention = 'r'
	tagHidden    = 'h'
	tagNotes     = 'n'
	tagSubjects  = 'u'
	tagFilter    = 'f'
	tagAbandoned = 'a'
	tagMissed    = 'x'
	tagArrivals  = 't'
	tagPaused    = 'z'
	tagIndex     = 'j'
	tagIndexPage = 'k'
	tagSealed    = 'z'
)

func keyWith(key []byte, tag byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(key, tag), number)
}

func (s *stream) key(dst []byte) []byte {
	if s.hidden {
		return keyWith(dst, tagHidden, s.number)
	}
	return keyWith(dst, tagStream, s.number)
}

func (g *group) key(dst []byte) []byte { return keyWith(g.stream.key(dst), tagGroup, g.number) }

// markUnsaved notes that the next checkpoint must write the stream.
func (e *Engine) markUnsaved(s *stream) {
	if !s.unsaved {
		s.unsaved = true
		e.unsaved[s.number] = s
	}
}

// Checkpoints is for package broker. What it returns is not part of Weir's API.
func (e *Engine) Checkpoints() checkpoint.Source { return checkpointSource{e, &e.blocks} }

// checkpointSource implements checkpoint.Source, which documents its exported methods.
// The block store supplies the methods that need nothing of streams.
type checkpointSource struct {
	*Engine
	*block.Store
}

func (e checkpointSource) Refuse(reason string) { e.refusing = reason }

func (w *saver) saveState(key string) {
	w.work++
	delete(w.e.states.unsaved, key)
	if value, ok := w.e.states.values[key]; ok {
		w.work += len(value) / bytesPerWork
		w.sections.Add(checkpoint.Put, append(append(w.key, tagState), key...), []byte(value))
	} else {
		w.sections.Add(checkpoint.Delete, append(append(w.key, tagState), key...), nil)
	}
}

// save sets a section, or deletes it if the value is empty.
func (w *saver) save(key, value []byte) {
	if w.work += 1 + len(value)/bytesPerWork; len(value) == 0 {
		w.sections.Add(checkpoint.Delete, key, nil)
	} else {
		w.sections.Add(checkpoint.Put, key, value)
	}
}

// named encodes a name and numbers in the scratch value.
func (w *saver) named(name string, numbers ...uint64) []byte {
	w.value = wire.AppendNumbers(wire.AppendBytes(w.value[:0], name), numbers...)
	return w.value
}

func (w *saver) saveStream(s *stream) {
	key := s.key(w.key)
	s.entries.Save(w.moving, append(key, tagBlock), w.sections)
	if d := s.deferred; d != nil {
		w.work += len(d.unsorted.tickets) / ticketsPerWork
		d.sortRun()
		d.entries.Save(w.moving, append(key, tagDeferred), w.sections)
	}
	if !s.unsaved {
		return
	}
	if s.stored != nil {
		w.save(append(key, tagRetention), s.stored.appendTo(nil))
	}
	if w.saveNotes(key, s.notes); s.subjects != nil {
		w.save(keyWith(key, tagSubjects, 0), appendNames(nil, s.subjects))
	}
	if s.sealed {
		w.save(keyWith(key, tagSealed, 0), []byte{1})
	}
	if s.arrivals.unsaved {
		w.save(keyWith(key, tagArrivals, 0), s.arrivals.appendTo(nil))
	}
	delete(w.e.unsaved, s.number)
	s.saved, s.unsaved, s.arrivals.unsaved = true, false, false
	value := w.named(s.name, s.last.Ms, s.last.Seq, s.maxDeleted.Ms, s.maxDeleted.Seq, s.maxTrimmed.Ms, s.maxTrimmed.Seq,
		uint64(s.added), uint64(s.expiresAt), s.lastGroup, s.entries.Next()-1, uint64(s.entries.Bytes()))
	if t := s.records; t != nil {
		value = wire.AppendNumbers(value, uint64(t.Seconds), uint64(t.PerProducer), uint64(t.Added), uint64(t.Duplicates))
		t.Save(func(producer string, records []byte) { w.save(append(append(key, tagProducer), producer...), records) })
	}
	if w.save(key, value); s.deferred != nil {
		w.saveSchedule(key, s.deferred)
	}
	if s.bySubject != nil {
		w.saveIndex(key, s.bySubject)
	}
	// A group that is removed during a pause makes this loop skip another, but also marks the stream as unsaved.
	for i := 0; i < len(s.numbered); i++ {
		g := s.numbered[i]
		if g.takeShare(); g.unsaved {
			w.saveGroup(g)
			w.mayPause()
		}
	}
}

func (w *saver) saveGroup(g *group) {
	key := g.key(w.key)
	g.unsaved = false
	w.save(key, g.policy.appendTo(w.named(g.name, g.cursor.Ms, g.cursor.Seq, g.next, uint64(g.read))))
	if w.saveNotes(key, g.notes); g.filter != nil {
		w.save(keyWith(key, tagFilter, 0), appendNames(nil, g.filter.patterns))
	}
	if g.paused {
		w.save(keyWith(key, tagPaused, 0), wire.AppendNumbers(nil, uint64(g.pause)))
	}
	if g.missedUnsaved {
		g.missedUnsaved = false
		w.save(keyWith(key, tagMissed, 0), wire.AppendNumbers(nil, g.skipped.Ms, g.skipped.Seq, uint64(g.ownUnread)))
	}
	for _, c := range g.owners {
		if c != nil && c.unsaved {
			c.unsaved, c.saved = false, true
			w.save(keyWith(key, tagConsumer, uint64(c.owner)), w.named(c.name, uint64(c.seen), uint64(c.active), wire.Flag(c.push), wire.Flag(c.transient)))
		}
	}
	g.held.Save(&w.value, func(page uint64, chunks []byte) { w.save(keyWith(key, tagHeld, page), chunks) })
	g.abandoned.Save(&w.value, func(page uint64, chunks []byte) { w.save(keyWith(key, tagAbandoned, page), chunks) })
	g.pending.Save(&w.value, func(page uint64, records []byte) {
		w.save(keyWith(key, tagPending, page), records)
		w.mayPause()
	})
}

func (w *saver) saveSchedule(key []byte, d *deferredEntries) {
	w.save(append(key, tagDeferred), wire.AppendNumbers(nil, d.entries.Next()-1))
	d.schedule.Save(func(page uint64, tickets iter.Seq2[sorted.Key, *shift]) {
		w.value = appendTickets(w.value[:0], tickets)
		w.save(keyWith(key, tagDelayed, page), w.value)
		w.mayPause()
	}, func(page uint64) { w.save(keyWith(key, tagDelayed, page), nil) })
}
