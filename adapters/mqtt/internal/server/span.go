package server

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/broker"
)

// fanout is the unshared subscriptions with one filter. A message for several of them is added to one queue,
// and each subscription has a span in that queue.
type fanout struct {
	subscriptions int
	queue         *queue // nil until it is needed

	// Scratch of route: how many recipients the queue can serve, and its index in routing.destinations or -1.
	recipients, destination int
}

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

// openSpan starts a subscription's span at the newest entry of its fanout's queue.
func (s *session) openSpan(tx *broker.Tx, sub *subscription, e *entry) {
	q := sub.fanout.queue
	sub.span = &span{
		queue: q, key: s.numberKey(tagSpan, e.serial), sub: sub, options: sub.options, next: e.slot.Ordinal, before: q.total - e.size(),
	}
	s.addSpan(sub.span)
	s.saveSpan(tx, sub.span)
}

func (s *session) addSpan(sp *span) {
	sp.read, sp.queue.spans[sp] = sp.next, struct{}{}
	s.spans = append(s.spans, sp)
}

// closeSpan ends the subscription's span, if it has one, before the next entry of its queue.
func (sub *subscription) closeSpan(tx *broker.Tx) {
	if sp := sub.span; sp != nil {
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
