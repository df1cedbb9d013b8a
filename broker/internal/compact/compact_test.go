package compact

import (
	"fmt"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const mib = 1 << 20

// files makes files of 32 MiB with that many MiB in use.
func files(live ...int64) (all []checkpoint.File) {
	for i, n := range live {
		all = append(all, checkpoint.File{Number: uint64(i + 1), Size: 32 * mib, Live: n * mib})
	}
	return all
}

func TestPlan(t *testing.T) {
	usual := Limits{Worth: 32 * mib, Copy: 32 * mib}
	for name, c := range map[string]struct {
		before, now []checkpoint.File
		limits      Limits
		want        string // the files to move, the MiB left for merging, and whether it is due
	}{
		"files that are half full stay":     {files(32, 16), files(32, 16), usual, "[] 32 false"},
		"a dead file needs no copy":         {files(32, 32), files(0, 32), usual, "[] 32 true"},
		"the emptiest go first":             {files(9, 32, 2), files(9, 32, 2), usual, "[3 1] 21 true"},
		"a small gain waits for company":    {files(9, 32), files(9, 32), usual, "[1] 23 false"},
		"a shrinking file is left to die":   {files(9, 3), files(8, 3), usual, "[2] 29 false"},
		"many shrinking files are copied":   {files(9, 7, 5), files(8, 6, 4), usual, "[3 2 1] 14 true"},
		"a round copies a bounded amount":   {files(15, 15, 15), files(15, 15, 15), usual, "[1 2] 2 true"},
		"a round reads a bounded amount":    {files(1, 1, 1, 1, 1, 1, 1, 1, 1), files(1, 1, 1, 1, 1, 1, 1, 1, 1), usual, "[1 2 3 4 5 6 7 8] 24 true"},
		"without room there is nothing due": {files(9), files(9), Limits{Worth: 1, Copy: mib}, "[] 1 false"},
	} {
		var p Planner
		p.Look(c.before)
		p.Look(c.now)
		round := p.Plan(c.now, c.limits)
		if got := fmt.Sprint(round.Move, round.Merge/mib, round.Due); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestManySmallFilesAreJoined(t *testing.T) {
	var p Planner
	var small []checkpoint.File
	for n := 1; n <= manySmall; n++ {
		small = append(small, checkpoint.File{Number: uint64(n), Size: 1000, Live: 968})
		if moved := len(p.Plan(small, Limits{Worth: mib, Copy: mib}).Move); moved != n/manySmall*manySmall {
			t.Fatalf("of %d small files, %d move", n, moved)
		}
	}
}

func TestStepThatMovedNothingIsRepeatedOnlyAfterARemoval(t *testing.T) {
	var p Planner
	for i, step := range []struct {
		live int64
		due  bool
	}{{20, true}, {20, false}, {12, true}, {12, false}} {
		if round := p.Reclaim(files(step.live), mib); round.Due != step.due {
			t.Errorf("step %d: got %+v", i, round)
		}
	}
}
