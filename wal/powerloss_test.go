package wal

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var (
	crashSeed = flag.Uint64("seed", 0, "first seed of TestPowerLoss; 0 picks one at random")
	crashRuns = flag.Uint64("runs", 60, "number of seeds that TestPowerLoss tries")
)

func TestPowerLoss(t *testing.T) {
	t.Parallel()
	first := *crashSeed
	if first == 0 {
		first = rand.Uint64() >> 1
	}
	t.Logf("seed %d", first)
	for seed := first; seed < first+*crashRuns; seed++ {
		if err := runCrashes(t, crashPlan{seed: seed}); err != nil {
			t.Fatalf("%v\nrepeat with: go test ./wal -run 'TestPowerLoss$' -seed %d -runs 1", err, seed)
		}
	}
}

// This proves both that the simulation can fail and that no sync is needless.
// It finds the syncs by their call stacks, so a new one is covered unasked.
func TestPowerLossNoticesEachMissingSync(t *testing.T) {
	t.Parallel()
	const wantSites, maxSeeds = 18, 500
	sites := map[string]bool{}
	for seed := uint64(1); seed <= maxSeeds && (seed <= 10 || len(sites) < wantSites); seed++ {
		must(t, runCrashes(t, crashPlan{seed: seed, target: func() bool { sites[syncSite()] = true; return false }}))
	}
	if len(sites) < wantSites {
		t.Errorf("reached %d syncs, want %d", len(sites), wantSites)
	}
	for _, site := range slices.Sorted(maps.Keys(sites)) {
		t.Run(site, func(t *testing.T) {
			t.Parallel()
			for seed := uint64(1); seed <= maxSeeds; seed++ {
				plan := crashPlan{seed: seed, target: func() bool { return syncSite() == site }, omit: true}
				if err := runCrashes(t, plan); err != nil {
					t.Logf("seed %d: %v", seed, err)
					plan.omit = false
					must(t, runCrashes(t, plan))
					return
				}
			}
			t.Error("leaving this sync out broke no promise")
		})
	}
}

// syncSite names the chain of calls by which the wrapper reached a sync.
func syncSite() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	var chain []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.Contains(frame.Function, "weirmq/weir/") && !strings.Contains(frame.Function, "internal/testkit/powerloss") &&
			!strings.HasSuffix(frame.File, "_test.go") {
			folder, file := path.Split(frame.File)
			chain = append(chain, fmt.Sprintf("%s.%s:%d", path.Base(folder), file, frame.Line))
		}
	}
	slices.Reverse(chain)
	return strings.Join(chain, ">")
}
