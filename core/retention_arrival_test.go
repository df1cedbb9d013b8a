package core

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weirmq/weir/core/internal/wire"
)

const (
	today = 1_800_000_000_000
	hour  = 3_600_000
)

func TestAgeCountsFromArrival(t *testing.T) {
	for _, first := range []uint64{1, today / 1000, today - 2*hour, today * 1000} {
		t.Run(fmt.Sprint("ID ", first), func(t *testing.T) {
			r := newRig(t)
			r.now = today
			r.must(r.add(first))
			r.tick(hour / 2)
			second, err := r.tx().Append("s", fields("n", "v"), AppendOptions{})
			r.must(err)
			r.sweptAfterRestart(Retention{MaxAge: hour}, fmt.Sprint(first, " ", second.Ms))
			r.tick(today + hour - 1 - r.now)
			r.expectKept(fmt.Sprint(first, " ", second.Ms))
			r.tick(sweepEvery)
			r.expectKept(fmt.Sprint(second.Ms))
			r.tick(hour / 2)
			r.expectKept("")
			expect(t, len(r.e.streams["s"].arrivals.list), 0)
		})
	}
}

// Format 1 and imports record no arrivals.
func TestEntriesWithoutAnArrivalGoByIDsThatAreTimes(t *testing.T) {
	for kept, ids := range map[string][]uint64{
		"1 2":                      {1, 2},
		fmt.Sprint(today * 1000):   {today - 2*hour, today * 1000},
		fmt.Sprint(today - hour/4): {today - 2*hour, today - hour/4},
	} {
		r := newRig(t)
		r.now = today
		tx := r.tx()
		s := tx.newStream("s")
		for _, ms := range ids {
			tx.emit(wire.AppendFields(tx.in(s).start(appendEntry, ms, 0), fields("n", "v")))
		}
		tx.Retain("s", Retention{MaxAge: hour})
		r.sweptAfterRestart(Retention{MaxAge: hour}, kept)
		r.tick(hour)
		r.expectKept("")
	}
}

func TestArrivalsTakeBoundedMemoryAndAreNeverEarly(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 1))
	r.now = today
	var times []int64
	for ms := range uint64(40_000) {
		r.now += random.Int64N(1 << random.IntN(26))
		r.must(r.add(ms + 1))
		times = append(times, r.now)
	}
	r.seal()
	r.evict()
	r.restart()
	if n := len(r.e.streams["s"].arrivals.list); n >= maxArrivals {
		t.Fatalf("%d times are recorded", n)
	}
	for i, at := range times {
		if got := r.tx().Arrival("s", Entry{Ordinal: uint64(i + 1)}); got < at || got-at > (r.now-at)/arrivalPrecision {
			t.Fatalf("entry %d came at %d, and at %d is said to have come at %d", i+1, at, r.now, got)
		}
	}
}

func TestIdempotencyRecordAgesFromArrival(t *testing.T) {
	r := newRig(t)
	r.now = today
	r.must(r.add(today * 1000))
	add := func() ID {
		id, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Producer: []byte("p"), Key: []byte("k")})
		r.must(err)
		return id
	}
	first := add()
	r.seal()
	r.evict()
	r.restart()
	expect(t, add(), first)
	r.tick(defaultRecordSeconds * 1000)
	expect(t, first.Less(add()), true)
}

func TestRepairMakesNoEntryOlder(t *testing.T) {
	const hour = 3_600_000
	r := newRig(t)
	r.now = 2 * earliestClock
	r.fill(1)
	r = r.repairedAfter(func() {
		_, err := r.tx().Trim("s", TrimOptions{By: ByMaxLen}) // the stream stops recording times
		r.must(err)
		r.now += 2 * hour
		r.append(AppendOptions{})
	})
	r.tx().Retain("s", Retention{MaxAge: hour})
	r.tick(1)
	expect(t, r.length(), 1)
}
