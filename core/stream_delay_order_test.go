package core

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// delayAtRandom stores n entries in runs of 1,000, and cancels some. It returns the values in the order in which they are due.
func (r *rig) delayAtRandom(n int) (values []string) {
	random := rand.New(rand.NewPCG(4, 0))
	var tickets []ID
	for i := range n {
		tickets = append(tickets, r.delay(fmt.Sprintf("%0200d", i+1), DelayOptions{Delay: 1 + random.Int64N(1000)}))
		if i%10 == 9 {
			at := random.IntN(len(tickets))
			expect(r.t, show(r.tx().CancelDelayed("s", tickets[at:at+1])), "1 <nil> ")
			tickets = slices.Delete(tickets, at, at+1)
		}
		if i%1000 == 999 {
			r.seal()
			r.evict()
		}
	}
	slices.SortStableFunc(tickets, func(a, b ID) int { return cmp.Compare(a.Ms, b.Ms) })
	for _, ticket := range tickets {
		values = append(values, fmt.Sprintf("%0200d", ticket.Seq))
	}
	return values
}

func TestDelayedEntriesAreReadBlockByBlock(t *testing.T) {
	r := newRig(t)
	want := r.delayAtRandom(3500)
	r.cacheSize = 5 * 32 << 10 // a block of each run, out of more than 20
	r.restart()
	blocks := r.e.streams["s"].deferred.entries.Blocks()
	r.tick(1000)
	if r.loads > 2*blocks {
		t.Fatalf("%d blocks took %d loads", blocks, r.loads)
	}
	expect(t, r.values(), strings.Join(want, " "))
	expect(t, r.e.streams["s"].deferred.entries.Len(), 0)
}

func TestLongRunOfDelaysIsSortedAsItArrives(t *testing.T) {
	r := newRig(t)
	const n = 10
	for i := range int64(n) {
		r.delay(strings.Repeat(fmt.Sprint(i), 1_000_000), DelayOptions{Delay: n - i})
	}
	expect(t, len(r.e.streams["s"].deferred.unsorted.tickets), 1)
	r.tick(n)
	for i, value := range strings.Fields(r.values()) {
		expect(t, value == strings.Repeat(fmt.Sprint(n-1-i), 1_000_000), true)
	}
	expect(t, r.e.streams["s"].entries.Len(), n)
}

func TestRepairDropsTheTicketsOfTheBlockThatItLost(t *testing.T) {
	r := newRig(t)
	const size = 20_000 // a block each
	r.delay(strings.Repeat("b", size), DelayOptions{Delay: 2})
	r.delay(strings.Repeat("a", size), DelayOptions{Delay: 1})
	r.seal()
	r.evict()
	delete(r.files[1], checkpoint.FileHeaderSize)
	expect(t, show(r.e.Checkpoints().GiveUpBlocks([]uint64{1})), "[{s 1  }] <nil> ")
	r.tick(1)
	expect(t, r.values(), "")
	r.tick(1)
	expect(t, r.values(), strings.Repeat("b", size))
}

func TestDelaysMayChangeWhileTheirScheduleIsSaved(t *testing.T) {
	r := newRig(t)
	want := r.delayAtRandom(900)
	pauses := 0
	r.e.Checkpoints().PlanAhead(nil, 0, 1, func() {
		if pauses++; pauses < 20 {
			r.delay(fmt.Sprint(pauses), DelayOptions{At: 3000 - int64(pauses)})
			want = slices.Insert(want, 810, fmt.Sprint(pauses))
			r.tick(10)
		}
	})
	r.seal()
	r.evict()
	r.restart()
	r.tick(3000)
	expect(t, pauses > 3, true)
	expect(t, r.values(), strings.Join(want, " "))
}
