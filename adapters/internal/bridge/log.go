package bridge

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/broker"
)

const (
	// reportEvery is how often something that keeps happening is logged.
	reportEvery = time.Minute
	// burst is how many times an event is logged at once after a quiet period.
	burst = 5
	// longestText bounds what a client's topic or subject adds to a line.
	longestText = 256
)

// Log is one bridge's logger, and keeps its State. It is safe for concurrent use.
type Log struct {
	*slog.Logger
	watched watched
	// b has the counters of the adapter type typ. Enrol sets both.
	b   *broker.Broker
	typ string

	mu      sync.Mutex // guards tallies and what they point to
	tallies map[string]*tally
}

type tally struct {
	total     int64
	allowance int   // lines left in this period
	unlogged  []any // attributes of the latest occurrence, if it was not logged
}

// NewLog returns a Log whose lines carry the bridge's name.
func NewLog(logger *slog.Logger, name string) *Log {
	return &Log{Logger: logger.With("bridge", name), tallies: map[string]*tally{}}
}

// Count counts an event, which must be one of a fixed set of texts, and warns of
// it with the total so far. An event that keeps happening gets a line a minute
// while Keep runs, with the attributes of its latest occurrence.
func (l *Log) Count(event string, attrs ...any) {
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

func (l *Log) flushUntil(ctx context.Context) {
	for tick := time.Tick(reportEvery); ; {
		select {
		case <-tick:
			l.Flush()
		case <-ctx.Done():
			return
		}
	}
}
