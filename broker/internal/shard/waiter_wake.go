package shard

// The engine reports changes in the middle of a step. The functions in this file note which queues and waiters each
// change concerns. They get their turns at the end of the step, in waiter_serve.go.

import (
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/core"
)

func (ws *waits) markChanged(sw *streamWaits) {
	if !sw.changed {
		sw.changed, ws.changed = true, append(ws.changed, sw)
	}
}

// wake has a queue served at the end of the step.
func (ws *waits) wake(q *waitQueue) {
	if !q.woken && q.idle.Len() > 0 {
		q.woken, q.stream.woken = true, append(q.stream.woken, q)
		ws.markChanged(q.stream)
	}
}

// wakeWatchers is core.Options.Changed.
func (ws *waits) wakeWatchers(stream string, how core.Change) {
	if sw := ws.streams[stream]; sw != nil {
		for _, q := range sw.watchers[:how+1] {
			if q != nil {
				ws.wake(q)
			}
		}
	}
}

// wakeForValue is core.Options.ValueChanged.
func (ws *waits) wakeForValue(key string) {
	ws.wakeWatchers(key, core.ChangedStream)
	if sw := ws.streams[key]; sw != nil && sw.poppers != nil {
		ws.wake(sw.poppers)
	}
}

// readerWaker implements [core.Readers].
type readerWaker struct {
	*waits
	members map[memberKey]*Member
}

func (r readerWaker) Appended(stream string, entry core.Entry) {
	sw := r.streams[stream]
	if sw == nil {
		return
	}
	sw.appended = true
	if r.markChanged(sw); !sw.filtered.Empty() {
		sw.matched = sw.filtered.AppendMatches(sw.matched[:0], pubsub.SubjectOf(stream, entry))
		for _, q := range sw.matched {
			if r.wake(q); !q.unmatched.ended {
				q.unmatched.through, q.unmatched.ended = sw.newest, true
			}
		}
		clear(sw.matched)
	}
	sw.newest = position{entry.ID, entry.Ordinal}
}

func (r readerWaker) StreamReplaced(stream string) {
	if sw := r.streams[stream]; sw != nil {
		sw.newest = position{}
		r.restart(sw, func(q *waitQueue) bool { return q.kind != watchers && q.kind != poppers })
	}
}

func (r readerWaker) GroupReplaced(stream, group string) {
	if sw := r.streams[stream]; sw != nil && sw.groups[group] != nil {
		r.restart(sw, func(q *waitQueue) bool { return q.kind == groupReaders && q.group == group })
	}
}

// restart makes some queues forget their filters, and gives all their waiters a turn.
func (ws *waits) restart(sw *streamWaits, pick func(*waitQueue) bool) {
	for element := sw.waiters.Front(); element != nil; element = element.Next() {
		w := element.Value.(*Waiter)
		for _, p := range w.places {
			if q := p.queue; q.stream == sw && pick(q) {
				q.setFilters(nil)
				q.knowsFilter, ws.next = false, append(ws.next, w)
			}
		}
	}
}

func (r readerWaker) GroupChanged(stream, group string, how core.Change) {
	if sw := r.streams[stream]; sw != nil {
		for _, q := range sw.groups[group] {
			if how >= core.ChangedGroup || q.claim {
				r.wake(q)
			}
		}
	}
}

// MemberFreed puts a member that had no room behind the group's idle readers, so that it cannot overtake them.
func (r readerWaker) MemberFreed(stream, group, consumer string) {
	if m := r.members[memberKey{stream, group, consumer}]; m != nil && m.feed != nil && m.feed.waiter.parked() && !m.feed.paused() {
		r.unpark(m.feed.waiter)
		r.wake(m.feed.queue)
	}
}

func (r readerWaker) MemberRemoved(stream, group, consumer string) {
	if m := r.members[memberKey{stream, group, consumer}]; m != nil && m.feed != nil {
		r.next = append(r.next, m.feed.waiter)
	}
}
