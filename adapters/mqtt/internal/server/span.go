package server

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// span is the range of a queue that a session has yet to be sent. An open span grows with the queue. It is closed
// when its subscription changes or ends, or when the queue gets a message that is not for the session.
type span struct {
	queue *queue
	// key is empty for the span of the session's own queue, which is always open.
	key     string
	sub     *subscription // nil once it is closed
	options options       // of sub

	next, end uint64 // the ordinals [next, end); end is 0 while the span is open
	// before and through are what queue.total was when the queue reached next and end.
	before, through uint64
	moved           bool // since it was saved

	// read is the first ordinal that is not in the window yet. serial caches the serial of the entry with the ordinal known.
	read, known, serial uint64
}

// mayOpenSpan reports whether the session has room for another span.
func (s *session) mayOpenSpan(tx *broker.Tx, sub *subscription) bool {
	return len(s.spans) < maxSpans && admit(tx, len(s.id)+len(sub.filter)) == nil
}

// openSpan starts a subscription's span at e, which is the newest entry of its fanout's queue or the next one.
func (s *session) openSpan(tx *broker.Tx, sub *subscription, e *entry) {
	q := sub.fanout.queue
	sub.span = &span{
		queue: q, key: s.numberKey(tagSpan, e.serial), sub: sub, options: sub.options, next: e.slot.Ordinal, before: q.total - e.size(),
	}
	s.addSpan(sub.span)
	s.saveSpan(tx, sub.span)
	sub.beginIdle()
}

// openSpanEarly gives a member of a large fanout its span before there is a message. Otherwise the first message would
// open all of their spans in one step. It leaves half of the session's spans to the filters that get messages.
func (s *session) openSpanEarly(tx *broker.Tx, sub *subscription) {
	f := sub.fanout
	if f == nil || len(f.members) <= largeFanout || !s.durable || sub.QoS == 0 || sub.span != nil {
		return
	} else if len(s.spans) < maxSpans/2 && s.mayOpenSpan(tx, sub) {
		next := f.ownQueue(tx, s.state).stream(tx).Info().Next
		s.openSpan(tx, sub, &entry{slot: core.Slot{Ordinal: next}, serial: s.state.nextSerial(tx)})
	}
}

func (s *session) addSpan(sp *span) {
	sp.read, sp.queue.spans[sp] = sp.next, struct{}{}
	s.spans = append(s.spans, sp)
}

// closeSpan ends the subscription's span, if it has one, before the next entry of its queue.
func (sub *subscription) closeSpan(tx *broker.Tx) {
	if sp := sub.span; sp != nil {
		sub.endIdle()
		sub.span, sp.sub, sp.end, sp.through = nil, nil, sp.queue.stream(tx).Info().Next, sp.queue.total
		sub.session.saveSpan(tx, sp)
	}
}

// saveSpan stores a span in a fanout's queue, or removes it if it is closed and empty.
func (s *session) saveSpan(tx *broker.Tx, sp *span) {
	sp.moved = false
	if sp.end != 0 && sp.next >= sp.end {
		s.removeSpan(tx, sp)
	} else if s.durable {
		var filter string
		if sp.sub != nil {
			filter = sp.sub.given
		}
		putState(tx, sp.key, joinNumbers(filter, sp.queue.number, sp.next, sp.end, sp.before, sp.through, sp.options.packed()))
	}
}

// saveMoved stores the spans that have moved. It must be called in the step that moved them.
func (s *session) saveMoved(tx *broker.Tx) {
	for i := len(s.spans) - 1; i >= 0; i-- {
		if sp := s.spans[i]; sp.moved {
			sp.queue.collectSoon(tx)
			s.saveSpan(tx, sp)
		}
	}
}

func (s *session) removeSpan(tx *broker.Tx, sp *span) {
	s.spans = slices.DeleteFunc(s.spans, func(other *span) bool { return other == sp })
	if s.durable {
		tx.DeleteState(cmp.Or(sp.key, s.key(tagQueue, "")))
	}
	delete(sp.queue.spans, sp)
	sp.queue.released(tx)
}

// pass moves the span past an entry.
func (sp *span) pass(e *entry) {
	sp.next, sp.before, sp.moved = e.slot.Ordinal+1, sp.before+e.size(), sp.key != ""
}

// expiredRun is entries of a fanout's queue that one session has found to be expired. The others need not read them.
type expiredRun struct {
	ordinalRange
	through uint64 // what queue.total was when the queue reached the end of the range
}

// noteExpired records that the span has passed only expired entries since it was at from.
func (sp *span) noteExpired(from uint64) {
	f, run := sp.queue.fanout, &sp.queue.expired
	if f == nil || len(f.members) <= largeFanout {
		return
	} else if from != run.to {
		run.from = from
	}
	run.to, run.through = sp.next, sp.before
}

// skipExpired moves an offline session's span past the entries that are known to be expired, and returns their number.
func (sp *span) skipExpired() (skipped int64) {
	if run := sp.queue.expired; run.from <= sp.next && sp.next < run.to && (sp.end == 0 || run.to <= sp.end) {
		skipped = int64(run.to - sp.next)
		sp.next, sp.read, sp.before, sp.moved = run.to, run.to, run.through, true
	}
	return skipped
}

// size counts the entries that have yet to be sent. For the session's own queue, it also counts those in flight.
func (sp *span) size(tx *broker.Tx) amount {
	if sp.key == "" {
		return sp.queue.size(tx)
	} else if sp.end != 0 {
		return amount{int64(sp.end - sp.next), int64(sp.through - sp.before)}
	}
	return amount{int64(sp.queue.stream(tx).Info().Next - sp.next), int64(sp.queue.total - sp.before)}
}

// unread advances read to the next entry that exists, and reports whether the span has one.
func (sp *span) unread(tx *broker.Tx) bool {
	stream := sp.queue.stream(tx)
	end := cmp.Or(sp.end, stream.Info().Next)
	if sp.read < end {
		sp.read = stream.Seek(sp.read)
	}
	return sp.read < end
}

// copyOptions returns the options for queue.read.
func (sp *span) copyOptions() *options {
	if sp.key == "" {
		return nil
	}
	return &sp.options
}
