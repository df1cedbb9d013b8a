package shard

import (
	"container/list"
	"slices"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

// streamWaits has the waiters on one stream name, in queues by what wakes them.
type streamWaits struct {
	name    string
	waiters list.List // all of them
	readers map[Reader]int

	watchers [core.ChangedStream + 1]*waitQueue // by WaitOptions.On
	poppers  *waitQueue
	groups   map[string][]*waitQueue
	// A new entry wakes the queues in unfiltered, and those in filtered whose filters match its subject. A queue is
	// in unfiltered only while it has idle waiters.
	unfiltered list.List
	filtered   subject.Trie[*waitQueue]
	matched    []*waitQueue // scratch
	newest     position     // of the latest entry that was appended, or zero

	// These last until the waiters are served.
	changed  bool // it is in waits.changed
	appended bool
	woken    []*waitQueue
}

// position is where an entry is in its stream.
type position struct {
	id      core.ID
	ordinal uint64
}

// queueKind says what a queue's waiters wait for.
type queueKind uint8

const (
	// watchers wait for any change of some level. All of them get a turn.
	watchers queueKind = iota
	// groupReaders compete for a group's entries. They get turns until the group has nothing left to deliver.
	groupReaders
	// follower is one Tail or View, which waits for new entries.
	follower
	// poppers compete for the members of a sorted set. They get turns until it has none.
	poppers
)

// queueKey is the same for waiters that share a queue.
type queueKey struct {
	kind         queueKind
	on           core.Change
	group        string
	noAck, claim bool
	minIdle      int64
}

// waitQueue has waiters on one stream that the same changes wake.
type waitQueue struct {
	queueKey
	stream *streamWaits
	alone  bool      // no second waiter may join it
	size   int       // of its waiters, parked or not
	idle   list.List // those that are not parked, by ticket

	filters     []string      // of the subjects that wake it; nil for all
	knowsFilter bool          // filters are its group's
	unfiltered  *list.Element // in streamWaits.unfiltered, or nil
	unmatched   unmatchedRange

	woken  bool          // it is in streamWaits.woken
	cursor *list.Element // while it is being served: the waiter that is next
	ticket uint64        // that waiter's
	probe  bool          // that waiter gets a turn only if the group or sorted set has more
}

// unmatchedRange is a run of appended entries of which none matches a follower's filters.
type unmatchedRange struct {
	from    uint64 // the first ordinal, or 0 if no run is known
	through position
	ended   bool // a match has followed; until then the run reaches to the newest entry
}

// join returns the queue for a new waiter.
func (sw *streamWaits) join(opts *WaitOptions) *waitQueue {
	var q *waitQueue
	switch {
	case opts.follows:
		q = &waitQueue{queueKey: queueKey{kind: follower}, stream: sw}
	case opts.Pops:
		if q = sw.poppers; q == nil {
			q = &waitQueue{queueKey: queueKey{kind: poppers}, stream: sw}
			sw.poppers = q
		}
	case opts.Reader != nil:
		q = sw.groupQueue(queueKey{kind: groupReaders, group: opts.Reader.Group, noAck: opts.NoAck, claim: opts.Claim, minIdle: opts.MinIdle}, opts.alone)
	default:
		if q = sw.watchers[opts.On]; q == nil {
			q = &waitQueue{queueKey: queueKey{kind: watchers, on: opts.On}, stream: sw}
			sw.watchers[opts.On] = q
		}
	}
	q.size++
	return q
}

func (sw *streamWaits) groupQueue(key queueKey, alone bool) *waitQueue {
	for _, q := range sw.groups[key.group] {
		if q.queueKey == key && !alone && !q.alone {
			return q
		}
	}
	if sw.groups == nil {
		sw.groups = map[string][]*waitQueue{}
	}
	q := &waitQueue{queueKey: key, stream: sw, alone: alone}
	sw.groups[key.group] = append(sw.groups[key.group], q)
	return q
}

// leave undoes join, for a waiter that has been parked.
func (sw *streamWaits) leave(q *waitQueue) {
	if q.size--; q.size > 0 {
		return
	}
	switch q.setFilters(nil); q.kind {
	case watchers:
		sw.watchers[q.on] = nil
	case groupReaders:
		sw.groups[q.group] = slices.DeleteFunc(sw.groups[q.group], func(other *waitQueue) bool { return other == q })
		if len(sw.groups[q.group]) == 0 {
			delete(sw.groups, q.group)
		}
	case poppers:
		sw.poppers = nil
	case follower:
	}
}

func (sw *streamWaits) countReader(r *Reader, delta int) {
	if r == nil {
		return
	} else if sw.readers == nil {
		sw.readers = map[Reader]int{}
	}
	sw.readers[*r] += delta
	if sw.readers[*r] == 0 {
		delete(sw.readers, *r)
	}
}

func (q *waitQueue) addIdle(w *Waiter) *list.Element {
	element := q.idle.PushBack(w)
	q.updateUnfiltered()
	return element
}

func (q *waitQueue) removeIdle(element *list.Element) {
	if q.cursor == element {
		q.cursor = element.Next()
	}
	q.idle.Remove(element)
	q.updateUnfiltered()
}

func (q *waitQueue) updateUnfiltered() {
	belongs := q.kind != watchers && q.kind != poppers && q.filters == nil && q.idle.Len() > 0
	if belongs && q.unfiltered == nil {
		q.unfiltered = q.stream.unfiltered.PushBack(q)
	} else if !belongs && q.unfiltered != nil {
		q.stream.unfiltered.Remove(q.unfiltered)
		q.unfiltered = nil
	}
}

func (q *waitQueue) setFilters(filters []string) {
	if slices.Equal(filters, q.filters) {
		return
	}
	for _, filter := range q.filters {
		q.stream.filtered.Remove(filter, q)
	}
	for _, filter := range filters {
		q.stream.filtered.Add(filter, q)
	}
	q.filters, q.unmatched = filters, unmatchedRange{}
	q.updateUnfiltered()
}

// follow says which subjects wake a follower from now on. next is the ordinal of the stream's next entry. If the
// follower had read as far as scannedTo at its last call, follow returns the last entry that it can pass over
// without reading, or else zero.
func (q *waitQueue) follow(filters []string, scannedTo, next uint64) (skipThrough position) {
	if q.size == 0 { // its Feed was stopped during this turn
		return position{}
	} else if q.setFilters(filters); filters == nil {
		return position{}
	}
	run := q.unmatched
	if q.unmatched = (unmatchedRange{from: next}); !run.ended {
		run.through = q.stream.newest
	}
	if run.from == 0 || scannedTo < run.from || run.through.ordinal < scannedTo {
		return position{}
	}
	return run.through
}
