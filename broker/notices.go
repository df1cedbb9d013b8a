package broker

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// reportEvery is the least time between two reports.
const reportEvery = 10 * time.Second

// notices is what the engine has done or failed to do without anybody to tell. It
// is guarded by Broker.mu.
type notices struct {
	dropped, abandoned int64
	unreported         map[notice]int64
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

func (ns *notices) abandon(stream, group string) {
	ns.abandoned++
	ns.add(notice{stream, "a group without a dead_letter gave up entries", "group", group, "entries"}, 1)
}

func (ns *notices) stall(stream string, reason error) {
	ns.add(notice{stream, "an entry is kept until it can be appended", "cause", reason.Error(), "attempts"}, 1)
}

// report logs the notices since it last did, and reports whether there were any.
func (b *Broker) report() bool {
	b.mu.Lock()
	counts := b.notices.unreported
	b.notices.unreported = nil
	b.mu.Unlock()
	for _, n := range slices.SortedFunc(maps.Keys(counts), func(a, b notice) int { return cmp.Compare(a.stream, b.stream) }) {
		attrs := []any{"stream", n.stream, n.unit, counts[n]}
		if n.key != "" {
			attrs = append(attrs, n.key, n.value)
		}
		b.logger.Warn(n.text, attrs...)
	}
	return len(counts) > 0
}
