package diagnosis

import (
	"fmt"
	"testing"

	"github.com/weirmq/weir/core"
)

func TestSamplesKeepToTheirBudgetAndExpire(t *testing.T) {
	const streams, start = 10_000, 24 * hour
	var h History
	h.Start(start, 0)
	h.EndRound(start)
	capacity := func() (samples int) {
		for s := range h.active {
			samples += cap(s.older)
		}
		return samples
	}
	for round := int64(1); round <= 40; round++ {
		now := start + round*second
		for i := range uint64(min(round*round*20, streams)) {
			h.Record(now, fmt.Sprint(i), core.StreamProgress{Number: i + 1, Appended: round}, []core.GroupProgress{{Number: 1, Lag: round}})
		}
		if h.EndRound(now); capacity() > sampleBudget*5/4 {
			t.Fatalf("round %d has room for %d samples", round, capacity())
		}
	}
	later := int64(start + 2*hour)
	h.EndRound(later)
	if whole := h.Whole(later); len(h.active) > 0 || len(whole) != 2 || whole[0].Lag != 40*streams {
		t.Errorf("an hour later, %d series have samples, and the whole has %v", len(h.active), whole)
	}
}

func TestNotingAReadOrAMessageAllocatesNothing(t *testing.T) {
	var readers Readers
	var unheard Unheard
	connections, name := [2]chan struct{}{make(chan struct{}), make(chan struct{})}, []byte("orders")
	if n := testing.AllocsPerRun(100, func() {
		for _, closed := range connections {
			readers.Read(1, string(name), "g", "w", "resp", closed)
		}
		unheard.Add(1, string(name))
	}); n > 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestCommandsSurviveAShell(t *testing.T) {
	for name, want := range map[string]string{
		"orders.eu": "weir redrive orders.eu",
		"a $(b)":    "weir redrive 'a $(b)'",
		"--yes":     "weir redrive -- --yes",
		"":          "weir redrive ''",
		"a\x1b[2J":  "",
		"\xff":      "",
	} {
		if got := command("redrive", name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
