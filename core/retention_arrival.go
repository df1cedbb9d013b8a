package core

// An entry's age counts from its arrival. A generated ID contains the arrival time, but an ID
// that a client chose may not. From the first such entry on, the stream records arrival times
// separately.

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

const (
	// maxIDAhead is how far an ID's time may be ahead of the clock and still serve as the arrival.
	maxIDAhead = 1000
	// earliestClock is in 2001. An ID below it is a counter or a number of seconds, not a time.
	earliestClock = 1_000_000_000_000
	// latestClock is in 2286. An ID above it is in a finer unit than milliseconds.
	latestClock = 10 * earliestClock
	// maxArrivals is how many times a stream records before it merges neighbours. Merging
	// makes an entry look younger by at most 1/arrivalPrecision of its age, and never older.
	maxArrivals      = 2048
	arrivalPrecision = 32
)

// arrival records that a range of entries arrived no later than time. The range starts at
// ordinal and ends where the next arrival starts.
type arrival struct {
	ordinal uint64
	time    int64
}

// arrivals is sorted by both ordinal and time. Entries before the first arrival take their
// times from their IDs.
type arrivals struct {
	list    []arrival
	unsaved bool // derived
}

// Arrival returns when an entry was added to its stream, in Unix milliseconds. The answer
// is never too early. For an ID that a client chose it can be late by 3% of the entry's age.
func (tx *Tx) Arrival(stream string, e Entry) int64 {
	return cmp.Or(tx.arrivalOf(tx.find(stream), e.Ordinal, e.ID), tx.now)
}

// arrivalOf is Arrival, but returns 0 if the time is unknown. s may be nil.
func (tx *Tx) arrivalOf(s *stream, ordinal uint64, id ID) int64 {
	if s != nil && ordinal < redrivenBit {
		if at, ok := s.arrivals.of(ordinal); ok {
			return at
		}
	}
	if tx.isTime(id) {
		return int64(id.Ms)
	}
	return 0
}

// isTime reports whether an ID is plausible as its entry's arrival time.
func (tx *Tx) isTime(id ID) bool {
	return id.Ms <= uint64(tx.now+maxIDAhead) && (id.Ms >= earliestClock || tx.now < earliestClock)
}

func (a *arrivals) of(ordinal uint64) (time int64, recorded bool) {
	i := sort.Search(len(a.list), func(i int) bool { return a.list[i].ordinal > ordinal })
	if i == 0 {
		return 0, false
	}
	return a.list[i-1].time, true
}

// first returns the ordinal from which times are recorded.
func (a *arrivals) first() uint64 {
	if len(a.list) == 0 {
		return block.End
	}
	return a.list[0].ordinal
}

// noteArrival records the arrival time of the entry that is about to be appended, unless its
// ID or the latest arrival already gives that time.
func (tx *Tx) noteArrival(s *stream, id ID) {
	list := s.arrivals.list
	if len(list) == 0 && (id.Ms < uint64(tx.now) || id.Ms > uint64(tx.now+maxIDAhead)) || len(list) > 0 && list[len(list)-1].time < tx.now {
		tx.in(s).do(arrive, 0, uint64(tx.now))
	}
}

// undated returns the ordinal of the first entry that has no recorded arrival and whose ID is
// not a time, or 0. Imports and storage format 1 leave such entries.
func (tx *Tx) undated(s *stream) uint64 {
	from, end := s.entries.First(), min(s.arrivals.first(), s.entries.Next())
	if from >= end {
		return 0
	}
	if oldest, _ := s.entries.At(&tx.pager, from, block.WithoutFields); tx.isTime(ID(oldest.ID)) {
		from = s.after(&tx.pager, ID{uint64(tx.now + maxIDAhead), math.MaxUint64})
	}
	if s.entries.Count(from, end) == 0 {
		return 0
	}
	return from
}

// arrivedAfter returns the ordinal at which the entries that arrived after time start.
func (s *stream) arrivedAfter(p *block.Pager, time int64) uint64 {
	list := s.arrivals.list
	switch i := sort.Search(len(list), func(i int) bool { return list[i].time > time }); i {
	case 0:
		return min(s.after(p, ID{uint64(time), math.MaxUint64}), s.arrivals.first())
	case len(list):
		return s.entries.Next()
	default:
		return list[i].ordinal
	}
}

func (e *Engine) arrive(r *wire.Reader) {
	a, ordinal, time := &e.at.stream.arrivals, r.Number(), r.Int()
	switch n := len(a.list); {
	case ordinal == 0 && (n == 0 || a.list[n-1].time < time):
		a.list = append(a.list, arrival{e.at.stream.entries.Next(), time})
	case ordinal == 0 || ordinal >= a.first():
		return
	case n == 0:
		a.list = []arrival{{ordinal, time}}
	default:
		a.list = slices.Insert(a.list, 0, arrival{ordinal, min(time, a.list[0].time)})
	}
	if a.unsaved = true; len(a.list) >= maxArrivals {
		a.merge(time)
	}
}

// merge joins neighbouring arrivals whose times are close compared with their age. The joined
// arrival gets the later time.
func (a *arrivals) merge(now int64) {
	kept := a.list[:2]
	for _, next := range a.list[2:] {
		if n := len(kept); next.time-kept[n-2].time <= (now-next.time)/arrivalPrecision {
			kept[n-1].time = next.time
		} else {
			kept = append(kept, next)
		}
	}
	a.list = kept
}

// forget drops the times of the entries that have left the front of the stream.
func (a *arrivals) forget(entries *block.List) {
	for len(a.list) > 1 && a.list[1].ordinal <= entries.First() {
		a.list, a.unsaved = a.list[1:], true
	}
	if a.list != nil && entries.Len() == 0 {
		a.list, a.unsaved = nil, true
	}
}

// appendTo appends each arrival's ordinal and time, as differences from the previous arrival.
func (a *arrivals) appendTo(dst []byte) []byte {
	var before arrival
	for _, next := range a.list {
		dst, before = wire.AppendNumbers(dst, next.ordinal-before.ordinal, uint64(next.time-before.time)), next
	}
	return dst
}

func (a *arrivals) restore(r *wire.Reader) {
	for at := (arrival{}); len(r.Rest) > 0; {
		at = arrival{at.ordinal + r.Number(), at.time + r.Int()}
		a.list = append(a.list, at)
	}
}
