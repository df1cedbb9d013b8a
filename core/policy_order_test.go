package core

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weirmq/weir/core/internal/keyqueue"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// keyed appends an entry for each key, with the next whole ID. "" is no key.
func (r *rig) keyed(keys ...string) {
	r.t.Helper()
	for _, key := range keys {
		entry := fields("k", key)
		if key == "" {
			entry = fields("n", "v")
		}
		_, err := r.tx().Append("s", entry, AppendOptions{Choice: GivenID, ID: ID{Ms: r.e.streams["s"].last.Ms + 1}})
		r.must(err)
	}
}

func (r *rig) settle(ms ...uint64) {
	r.t.Helper()
	n, err := r.tx().Ack("s", "g", idsOf(ms...))
	r.must(err)
	expect(r.t, n, len(ms))
}

func TestOneEntryOfEachKeyIsOut(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{OrderBy: "k"})
	r.keyed("a", "a", "b", "", "", "a", "b", "c")
	expect(t, r.read("x", ReadOptions{}), "1 3 4 5 8")
	if g := r.group(); g.Lag != 3 || g.Held != 3 || g.EntriesRead != 8 {
		t.Fatalf("got %+v", g)
	}
	r.wakes(func() { r.settle(1) })
	_, _ = r.tx().Delete("s", idsOf(2), KeepRefs)
	expect(t, r.read("y", ReadOptions{}), "6")
	claimed, _ := r.tx().Claim("s", "g", "y", idsOf(7), ClaimOptions{Force: true})
	expect(t, claimed.Len(), 0)

	r.must(r.tx().SetPolicy("s", "g", Policy{}))
	r.keyed("a")
	expect(t, r.read("y", ReadOptions{}), "7 9")
}

func TestOrderBySubjectFallsBackOnTheStreamsName(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{OrderBy: SubjectField})
	for i, subject := range []string{"s", "t"} {
		_, _ = r.tx().Append("s", fields(SubjectField, subject), AppendOptions{Choice: GivenID, ID: ID{Ms: uint64(3 + i)}})
	}
	expect(t, r.read("x", ReadOptions{}), "1 4")
}

func TestOrderTakesOverEntriesThatArePending(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{})
	r.keyed("a", "a", "a", "b")
	expect(t, r.read("x", ReadOptions{Count: 2}), "1 2")
	r.must(r.tx().SetPolicy("s", "g", Policy{OrderBy: "k"}))
	r.seal()
	r.evict()
	expect(t, r.read("y", ReadOptions{}), "")
	r.wakes(func() { r.tick(0) })
	_, _ = r.tx().Nack("s", "g", "x", idsOf(1, 2), NackOptions{})
	expect(t, r.read("y", ReadOptions{}), "1*1 4")
	r.wakes(func() { r.settle(1) })
	expect(t, r.read("y", ReadOptions{}), "2*1")
	r.settle(2)
	expect(t, r.read("y", ReadOptions{}), "3")
}

func TestTrimmedPendingEntryKeepsItsKeyAcrossARestart(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{OrderBy: "k", AckWait: 100})
	r.keyed("a", "a")
	expect(t, r.read("x", ReadOptions{}), "1")
	_, _ = r.tx().Delete("s", idsOf(1), KeepRefs)
	r.seal()
	r.evict()
	r.restart()
	expect(t, r.read("x", ReadOptions{}), "")
	r.wakes(func() { r.tick(100) })
	expect(t, r.read("x", ReadOptions{}), "2")
}

func TestStuckKeyNeitherBlocksOthersNorFillsMemory(t *testing.T) {
	const stuck = 100_000
	for name, opts := range map[string]ReadOptions{"at once": {Count: 1}, "blocked": {Count: 1, Retry: true}} {
		t.Run(name, func(t *testing.T) {
			r := rigWithPolicy(t, 0, Policy{OrderBy: "k"})
			for range stuck {
				r.keyed("stuck")
			}
			expect(t, r.read("x", justOne), "1")
			for round := range uint64(2) {
				r.keyed("other")
				r.seal()
				r.evict()
				r.restart()
				if opts.Retry {
					expect(t, r.read("y", opts), "")
					r.wakes(func() { r.tick(0) })
				}
				r.loadsInside = 0
				d, err := r.tx().Read("s", "g", "y", opts)
				expect(t, show(d.Len(), r.loadsInside, err), "1 0 <nil> ")
				r.settle(stuck + 1 + round)
			}
			expect(t, r.group().Held, stuck-1)
			expect(t, r.e.streams["s"].groups[0].keyQueues.Size(), keyqueue.MaxLen)
			if size := len(r.seal()); size > 200 {
				t.Fatalf("passing them logged %d bytes", size)
			}
		})
	}
}

// TestBacklogIsWorkedOffInOrder makes key queues overflow and be refilled, with keys of very
// different rates.
func TestBacklogIsWorkedOffInOrder(t *testing.T) {
	testserver.SkipIfShort(t)
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 2))
		r, left := rigWithPolicy(t, 0, Policy{OrderBy: "k"}), map[string][]uint64{}
		const entries = 20_000
		for ms := uint64(1); ms <= entries; ms++ {
			key := fmt.Sprint(random.IntN(1 + random.IntN(20)))
			r.keyed(key)
			left[key] = append(left[key], ms)
		}
		var out []Entry
		for done := 0; done < entries; {
			d, err := r.tx().Read("s", "g", "x", ReadOptions{Count: 1 + random.Int64N(30)})
			r.must(err)
			for entry, err := range d.New.All() {
				r.must(err)
				out = append(out, entry)
			}
			if len(out) == 0 {
				t.Fatalf("seed %d: nothing comes after %d entries", seed, done)
			}
			for range 1 + random.IntN(len(out)) {
				i := random.IntN(len(out))
				key, _ := out[i].Field("k")
				expect(t, out[i].ID.Ms, left[string(key)][0])
				r.settle(out[i].ID.Ms)
				left[string(key)], out[i] = left[string(key)][1:], out[len(out)-1]
				out, done = out[:len(out)-1], done+1
			}
			if size := r.e.streams["s"].groups[0].keyQueues.Size(); size > 20*keyqueue.MaxLen {
				t.Fatalf("seed %d: the key queues have %d entries", seed, size)
			}
			if random.IntN(500) == 0 {
				r.restart()
			}
		}
		expect(t, r.group().Lag, 0)
	}
}

func TestReaderIsWokenWhenTheLastEntryWithoutAKeyIsSettled(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{})
	r.read("x", justOne)
	r.must(r.tx().SetPolicy("s", "g", Policy{OrderBy: "k"}))
	expect(t, r.read("y", ReadOptions{Retry: true}), "")
	r.settle(1)
	r.wakes(func() { r.tick(0) })
}
