package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// event is something that a run counts, to show that its faults had an effect.
type event string

const (
	acknowledgedAppends event = "acknowledged appends"
	unansweredAppends   event = "unanswered appends"
	answeredReads       event = "answered reads"
	leaderChanges       event = "changes of leader"
	memberChanges       event = "changes of members"
	copiesInstalled     event = "copies installed"
	catchUpCopies       event = "copies installed over old data"
	crashes             event = "crashes"
	crashesInCopy       event = "crashes during a copy"
	diskHandOvers       event = "hand-overs for a bad disk"
)

var (
	// usualEvents happen in every run, and rareEvents in some.
	usualEvents = []event{acknowledgedAppends, answeredReads, leaderChanges, memberChanges, copiesInstalled}
	rareEvents  = []event{unansweredAppends, catchUpCopies, crashes, crashesInCopy, diskHandOvers}
)

type tally map[event]int

// journal is the record of one run. It is safe for concurrent use.
type journal struct {
	began time.Time

	mu      sync.Mutex // guards the fields below
	lines   []string
	counts  tally
	leaders map[uint64]string // by term
	term    uint64            // the latest in leaders
	err     error
}

func newJournal() *journal {
	return &journal{began: time.Now(), counts: tally{}, leaders: map[uint64]string{}}
}

func (j *journal) String() string { return strings.Join(j.lines, "\n") }

func (j *journal) note(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf("%8.3fs ", time.Since(j.began).Seconds())+fmt.Sprintf(format, args...))
}

func (j *journal) count(e event, n int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts[e] += n
}

func (j *journal) resetCounts() {
	j.mu.Lock()
	defer j.mu.Unlock()
	clear(j.counts)
}

func (j *journal) counted(e event) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.counts[e]
}

// fail keeps the first failure.
func (j *journal) fail(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = fmt.Errorf(format, args...)
	}
}

func (j *journal) failure() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// sawLeader takes a node's word for who leads a term, which all nodes must agree on.
func (j *journal) sawLeader(leader string, term uint64) {
	j.mu.Lock()
	other, known := j.leaders[term]
	j.leaders[term] = leader
	if term > j.term {
		if j.term > 0 && j.leaders[j.term] != leader {
			j.counts[leaderChanges]++
		}
		j.term = term
	}
	j.mu.Unlock()
	if !known {
		j.note("  %s leads term %d", leader, term)
	} else if other != leader {
		j.fail("both %s and %s have led term %d", other, leader, term)
	}
}

// logHandler reads a process's log.
type logHandler struct{ *process }

func (h logHandler) Enabled(context.Context, slog.Level) bool { return !h.dead.Load() }
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler       { return h }
func (h logHandler) WithGroup(string) slog.Handler            { return h }

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	j, line, values := h.journal, r.Message, map[string]slog.Value{}
	for attr := range r.Attrs {
		line += " " + attr.String()
		values[attr.Key] = attr.Value
	}
	if *showLogs || r.Level >= slog.LevelError {
		j.note("    %s: %s", h.node.name, line)
	}
	switch {
	case r.Message == "the cluster has a leader":
		j.sawLeader(values["leader"].String(), values["term"].Uint64())
	case r.Message == "installed a copy of the leader's data":
		j.count(copiesInstalled, 1)
		if h.node.hasData.Swap(true) {
			j.count(catchUpCopies, 1)
		}
	case r.Message == "founded a cluster":
		h.node.hasData.Store(true)
	case strings.HasPrefix(r.Message, "handing leadership over, because this node's disk"):
		j.count(diskHandOvers, 1)
	}
	return nil
}
