package bridge

import (
	"strings"

	"github.com/weirmq/weir/broker"
)

// The counters of INFO storage, each after the adapter's type.
const (
	// droppedCounter is for messages over a limit that somebody set, and entries past max_age.
	droppedCounter  = "dropped_messages"
	setAsideCounter = "set_aside_entries"
	// lostCounter is for messages that are known to have been lost before they were stored.
	lostCounter = "lost_messages"
	// gapCounter is for occasions on which messages were lost, or may have been.
	gapCounter = "gaps"
)

// count adds to one of the broker's counters. It may not be called inside a Tx.
func (l *Log) count(counter string, n int64) {
	if l.b != nil {
		name := strings.ReplaceAll(l.typ, "-", "_") + "_" + counter
		_, _ = l.b.Submit(func(tx *broker.Tx) { tx.Count(name, n) }) // a stopped broker has no counters
	}
}

// Gap warns and counts that in routes to some streams have missed messages, or may have.
// lost is how many, or 0 if that cannot be known. The event is as for Count. Gap may not
// be called inside a Tx.
func (l *Log) Gap(streams []string, lost int64, event string, attrs ...any) {
	for _, stream := range streams {
		l.watched.add(RouteState{Stream: stream, Gaps: 1, Lost: lost})
	}
	if l.count(gapCounter, 1); lost > 0 {
		l.count(lostCounter, lost)
		attrs = append(attrs, "lost", lost)
	}
	l.Count(event, append(attrs, "stream", strings.Join(streams, ","))...)
}

// leftOut warns and counts that a route has passed over a message. It may not be called inside a Tx.
func (l *Log) leftOut(counter, stream, group, event string, attrs ...any) {
	l.watched.add(RouteState{Stream: stream, Group: group, Dropped: 1})
	l.count(counter, 1)
	l.Count(event, append(attrs, "stream", stream)...)
}
