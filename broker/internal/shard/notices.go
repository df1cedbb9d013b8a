package shard

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// reportEvery is the least time between two reports.
const reportEvery = 10 * time.Second

// notices collects the events that no client is told of, for the log and the counters. It
// is guarded by Shard.mu.
type notices struct {
	dropped, abandoned int64
	unreported         map[notice]int64

	losses map[string]*loss // not yet reported, by text

	countersMu sync.Mutex // guards counters, in place of Shard.mu
	counters   map[string]int64
}

type loss struct {
	count  int64
	latest []any
}

// Count adds n, which may be 0, to one of an adapter's counters. Its name is in
// snake_case, and starts with the adapter's type.
func (tx *Tx) Count(counter string, n int64) { tx.s.Count(counter, n) }

// Count is Tx.Count without the shard's lock. It may be called inside a Tx too.
func (s *Shard) Count(counter string, n int64) {
	s.notices.countersMu.Lock()
	defer s.notices.countersMu.Unlock()
	s.notices.counters[counter] += n
}

// Counters returns what Count and Lost have counted since the broker started.
func (tx *Tx) Counters() map[string]int64 {
	tx.s.notices.countersMu.Lock()
	defer tx.s.notices.countersMu.Unlock()
	return maps.Clone(tx.s.notices.counters)
}

// Lost counts a message that an adapter has given up when there was no client to tell. text must be a
// constant. It is logged at most every 10 s, with the number of messages and the latest attrs.
func (tx *Tx) Lost(counter, text string, attrs ...any) { tx.LostMany(1, counter, text, attrs...) }

// LostMany is Lost for n messages, of which there is at least one.
func (tx *Tx) LostMany(n int64, counter, text string, attrs ...any) {
	ns := &tx.s.notices
	tx.Count(counter, n)
	if ns.losses == nil {
		ns.losses = map[string]*loss{}
	}
	if ns.losses[text] == nil {
		ns.losses[text] = new(loss)
	}
	ns.losses[text].count += n
	ns.losses[text].latest = attrs
}

// notice is a line of the log, and the name of what it counts.
type notice struct{ stream, text, key, value, unit string }

func (ns *notices) add(n notice, count int64) {
	if ns.unreported == nil {
		ns.unreported = map[notice]int64{}
	}
	ns.unreported[n] += count
}

func (ns *notices) drop(stream string, entries int64) {
	ns.dropped += entries
	ns.add(notice{stream: stream, text: "retention dropped entries that a group had not acknowledged", unit: "entries"}, entries)
}

func (ns *notices) trimUnread(stream, group string, entries int64) {
	ns.add(notice{stream, "entries were trimmed before a group had read them", "group", group, "entries"}, entries)
}

func (ns *notices) abandon(stream, group string) {
	ns.abandoned++
	ns.add(notice{stream, "a group without a dead_letter gave up entries, which stay in the stream", "group", group, "entries"}, 1)
}

func (ns *notices) stall(stream string, reason error) {
	ns.add(notice{stream, "an entry is kept until it can be appended", "cause", reason.Error(), "attempts"}, 1)
}

func (ns *notices) hinderIndex(stream string, reason error) {
	ns.add(notice{stream, "there is no room for the work of an index by subject", "cause", reason.Error(), "times"}, 1)
}

// report logs the notices that have not been logged yet, and reports whether there were any.
func (s *Shard) report() bool {
	s.mu.Lock()
	s.engine.ReportTrimmedUnread()
	counts, losses := s.notices.unreported, s.notices.losses
	s.notices.unreported, s.notices.losses = nil, nil
	s.mu.Unlock()
	for _, text := range slices.Sorted(maps.Keys(losses)) {
		s.logger.Warn(text, "messages", losses[text].count, slog.Group("latest", losses[text].latest...))
	}
	for _, n := range slices.SortedFunc(maps.Keys(counts), func(a, b notice) int { return cmp.Compare(a.stream, b.stream) }) {
		attrs := []any{"stream", n.stream, n.unit, counts[n]}
		if n.key != "" {
			attrs = append(attrs, n.key, n.value)
		}
		s.logger.Warn(n.text, attrs...)
	}
	return len(counts)+len(losses) > 0
}
