// Package audit writes administrative changes to the broker's log. It imports no other package of Weir's.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	// mostQueued is how many lines may wait for a log that is slow. Further ones are only counted.
	mostQueued = 1 << 17
	// A user's change that is repeated more than mostRepeats times in a period gets one line for the rest of that
	// period. Some programs trim or delete after every entry.
	mostRepeats = 20
	period      = 10 * time.Second
	// longestValue is the most characters of a name or setting in a line.
	longestValue = 1000
)

// Change is something that a client has done.
type Change struct {
	Kind
	From net.Addr
	// Details are names and values, as for slog. They are formatted later, so they must not change.
	Details []any
}

// Kind is what repeats of a Change have in common. Stream and Group may be empty.
type Kind struct{ User, Stream, Group, Action string }

// Log writes changes in the background, so that a slow log delays no client. It is safe for concurrent use.
type Log struct {
	logger *slog.Logger

	mu      sync.Mutex
	queue   []Change
	dropped int
	recent  map[Kind]*repeats // in this period; nil while no period is running
	timer   *time.Timer       // ends the period
	writing bool
	idle    sync.Cond // signalled when writing ends
}

type repeats struct {
	logged, omitted int
	latest          Change
}

// New returns a Log that writes to logger.
func New(logger *slog.Logger) *Log {
	l := &Log{logger: logger}
	l.idle.L = &l.mu
	return l
}

// Add logs what one request did. Neighbouring changes to the same stream or group share a line.
func (l *Log) Add(changes ...Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent == nil {
		l.recent, l.timer = map[Kind]*repeats{}, time.AfterFunc(period, l.endPeriod)
	}
	for len(changes) > 0 {
		c := changes[0]
		for changes = changes[1:]; len(changes) > 0 && changes[0].Stream == c.Stream && changes[0].Group == c.Group; changes = changes[1:] {
			if next := changes[0]; !strings.Contains(c.Action, next.Action) {
				c.Action, c.Details = c.Action+", "+next.Action, append(c.Details, next.Details...)
			} else if len(next.Details) > 0 {
				break // a repeat has figures of its own
			}
		}
		l.add(c)
	}
}

func (l *Log) add(c Change) {
	r := l.recent[c.Kind]
	if r == nil {
		if r = new(repeats); len(l.recent) < mostQueued {
			l.recent[c.Kind] = r
		}
	}
	if r.logged < mostRepeats {
		r.logged++
		l.enqueue(c)
	} else {
		r.omitted, r.latest = r.omitted+1, c
	}
}

func (l *Log) enqueue(c Change) {
	if len(l.queue) == mostQueued {
		l.dropped++
		return
	}
	if l.queue = append(l.queue, c); !l.writing {
		l.writing = true
		go l.write()
	}
}

// endPeriod logs the repeats that were omitted. While they go on, they get one line in each period.
func (l *Log) endPeriod() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for kind, r := range l.recent {
		if r.omitted == 0 {
			delete(l.recent, kind)
			continue
		}
		r.latest.Details = append(r.latest.Details, "times", r.omitted)
		l.enqueue(r.latest)
		r.omitted = 0
	}
	if len(l.recent) == 0 {
		l.recent = nil
	} else {
		l.timer.Reset(period)
	}
}

// Flush returns once everything that was added has been written.
func (l *Log) Flush() {
	l.endPeriod()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	for l.recent = nil; l.writing; {
		l.idle.Wait()
	}
}

func (l *Log) write() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) > 0 {
		queue, dropped := l.queue, l.dropped
		l.queue, l.dropped = nil, 0
		l.mu.Unlock()
		for _, c := range queue {
			l.logger.LogAttrs(context.Background(), slog.LevelInfo, "administrative change", c.attrs()...)
		}
		if dropped > 0 {
			l.logger.Warn("administrative changes came faster than the log took them, and were left out", "changes", dropped)
		}
		l.mu.Lock()
	}
	l.writing = false
	l.idle.Broadcast()
}

func (c *Change) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("user", c.User), slog.String("address", c.From.String()), slog.String("action", c.Action)}
	var named []any
	if c.Stream != "" {
		named = append(named, "stream", c.Stream)
	}
	if c.Group != "" {
		named = append(named, "group", c.Group)
	}
	for _, attr := range slog.Group("", append(named, c.Details...)...).Value.Group() {
		if kind := attr.Value.Kind(); kind == slog.KindAny || kind == slog.KindString {
			attr.Value = slog.StringValue(fmt.Sprintf("%.*s", longestValue, attr.Value))
		}
		attrs = append(attrs, attr)
	}
	return attrs
}
