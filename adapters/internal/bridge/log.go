package bridge

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// reportEvery is how often something that keeps happening is logged.
	reportEvery = time.Minute
	// burst is how many times an event is logged at once after a quiet period.
	burst = 5
	// longestText bounds what a client's topic or subject adds to a line.
	longestText = 256
)

// The counters of INFO storage. Each name follows the adapter's type.
const (
	droppedCounter  = "dropped_messages" // over a limit that somebody set, or past max_age
	setAsideCounter = "set_aside_entries"
	lostCounter     = "lost_messages" // known to have been lost before they were stored
	gapCounter      = "gaps"          // occasions on which messages were lost, or may have been
)

// Log has one bridge's logger, State and counters. It is safe for concurrent use. Its methods may write to the log,
// so do not call them inside a Tx.
type Log struct {
	*slog.Logger
	status       status
	addToCounter func(counter string, n int64)

	mu      sync.Mutex // guards tallies and what they point to
	tallies map[string]*tally
}

type tally struct {
	total     int64
	allowance int   // lines left in this period
	unlogged  []any // attributes of the latest occurrence, if it was not logged
}

func newLog(logger *slog.Logger, name string) *Log {
	return &Log{Logger: logger.With("bridge", name), addToCounter: func(string, int64) {}, tallies: map[string]*tally{}}
}

// WarnCounted logs an event with its total so far. The event must be one of a fixed set of texts. An event that keeps
// happening gets one line a minute while Maintain runs, with the attributes of its latest occurrence.
func (l *Log) WarnCounted(event string, attrs ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tallies[event]
	if t == nil {
		t = &tally{allowance: burst}
		l.tallies[event] = t
	}
	t.total++
	t.unlogged = append(t.unlogged[:0], attrs...)
	t.unlogged = append(t.unlogged, "total", t.total)
	if t.allowance > 0 {
		t.allowance--
		l.write(event, t)
	}
}

func (l *Log) write(event string, t *tally) {
	attrs := slices.Clone(t.unlogged)
	for i, attr := range attrs {
		if text, ok := attr.(string); ok && len(text) > longestText {
			attrs[i] = text[:longestText] + "..."
		}
	}
	t.unlogged = nil
	l.Warn(event, attrs...)
}

// Flush logs the totals that have risen since they were last logged, and starts
// a new period.
func (l *Log) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for event, t := range l.tallies {
		if t.unlogged != nil {
			l.write(event, t)
		} else {
			t.allowance = burst
		}
	}
}

// Gap logs and counts that the in routes to some streams have missed messages, or may have. lost is how many, or 0 if
// that is unknown. The event is as for WarnCounted.
func (l *Log) Gap(streams []string, lost int64, event string, attrs ...any) {
	for _, stream := range streams {
		l.status.add(RouteState{Stream: stream, Gaps: 1, Lost: lost})
	}
	l.addToCounter(gapCounter, 1)
	if lost > 0 {
		l.addToCounter(lostCounter, lost)
		attrs = append(attrs, "lost", lost)
	}
	l.WarnCounted(event, append(attrs, "stream", strings.Join(streams, ","))...)
}

// dropped logs and counts that a route has dropped, skipped or set aside a message.
func (l *Log) dropped(counter, stream, group, event string, attrs ...any) {
	l.status.add(RouteState{Stream: stream, Group: group, Dropped: 1})
	l.addToCounter(counter, 1)
	l.WarnCounted(event, append(attrs, "stream", stream)...)
}
