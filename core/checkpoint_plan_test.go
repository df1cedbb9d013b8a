package core

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// TestChangesDuringAPlanAreInTheCheckpoint runs operations at every pause, and restarts from the checkpoint alone.
func TestChangesDuringAPlanAreInTheCheckpoint(t *testing.T) {
	for seed := range uint64(6) {
		random, r, pauses := rand.New(rand.NewPCG(seed, 9)), newRig(t), 0
		operate := func() {
			show(randomOperation(random, r)(r.tx())...)
			if random.IntN(200) == 0 {
				r.tx().DeleteStream("s")
			}
			r.tick(random.Int64N(30))
		}
		for round := range 30 {
			for range 20 {
				operate()
			}
			move := someFiles(random, r)
			r.e.Checkpoints().PlanAhead(move, r.merge, 1, func() {
				pauses++
				operate()
				operate()
			})
			r.seal()
			r.evict(move...)
			if want := r.dump(); round%3 == 0 {
				r.restart()
				expect(t, r.dump(), want)
			}
		}
		if pauses < 100 {
			t.Fatalf("there were only %d pauses", pauses)
		}
	}
}

func TestLargePlanIsMadeBetweenOtherOperations(t *testing.T) {
	const streams, entries, workPerPause = 600, 6000, 40
	r := newRig(t)
	r.fill(entries)
	r.read("a", ReadOptions{})
	add := func(i int) {
		_, err := r.tx().Append(fmt.Sprint("t", i%streams), fields("n", "v"), AppendOptions{})
		r.must(err)
	}
	for i := range streams {
		add(i)
	}
	pauses, last := 0, 0
	r.e.Checkpoints().PlanAhead(nil, r.merge, workPerPause, func() {
		if work := r.e.saver.work; work-last > 2*workPerPause {
			t.Fatalf("%d sections were saved without a pause", work-last)
		}
		pauses, last = pauses+1, r.e.saver.work
		add(2 * pauses)
		add(2*pauses + 1)
		_, err := r.tx().Ack("s", "g", idsOf(uint64(pauses*7919%entries)))
		r.must(err)
	})
	if len(r.e.unsaved) > 10 {
		t.Fatalf("%d streams were left for the end of the plan", len(r.e.unsaved))
	}
	r.seal()
	r.evict()
	want := r.dump()
	r.restart()
	expect(t, r.dump(), want)
}

func TestFileIsShortenedThoughItsFrontIsTrimmedDuringThePlan(t *testing.T) {
	r := newRig(t)
	for _, letter := range "abcd" { // a block each
		_, err := r.tx().Append("s", fields("n", strings.Repeat(string(letter), 20_000)), AppendOptions{})
		r.must(err)
	}
	r.seal()
	r.evict()
	source, lastBlock := r.e.Checkpoints(), slices.Max(slices.Collect(maps.Keys(r.files[1])))
	source.Shorten(1, lastBlock)
	source.PlanAhead([]uint64{1}, 0, 1, func() {
		_, err := r.tx().Trim("s", TrimOptions{By: ByMaxLen, MaxLen: 3})
		r.must(err)
	})
	r.seal()
	r.evict(1)
	expect(t, r.manifest.Files[0].Size, lastBlock)
	want := r.values()
	r.restart()
	expect(t, r.values() == want && len(want) == 3*20_000+2, true)
}
