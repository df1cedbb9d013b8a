package wal

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var outageSeeds = flag.Uint64("outages", 1, "number of power cuts to try at each step of a checkpoint or a repair")

// outage cuts the power before every step of some work, each time on a copy of
// the disk, and checks what is left.
type outage struct {
	t      *testing.T
	random *rand.Rand
	// survey cuts nothing, and only fills sites with the store's syncs.
	survey bool
	sites  map[string]bool
	// omit is a sync to leave out. Nothing is checked until it has been.
	omit    string
	omitted bool
	// broken is the first promise that a cut broke.
	broken error
}

// scenario does some work under an outage.
type scenario func(*outage)

// promise returns an error if the disk that a cut has left is not as it must be.
type promise func(*powerloss.Disk) error

// during runs work on d, and holds a cut before each of its steps to kept.
func (o *outage) during(d *powerloss.Disk, kept promise, work func()) {
	d.SetBefore(func(op powerloss.Op) error {
		for range o.cutsBefore(op) {
			o.cut(d, fmt.Sprintf("before %s %s", op.Kind, op.Path), kept)
		}
		if op.Kind != powerloss.Sync && op.Kind != powerloss.SyncDir {
			return nil
		}
		site := syncSite()
		if strings.Contains(op.Path, ".twin") {
			site += ">twin"
		}
		if o.survey && strings.Contains(site, ">store.") {
			o.sites[site] = true
		}
		if site == o.omit {
			o.omitted = true
			return powerloss.ErrSkip
		}
		return nil
	})
	defer d.SetBefore(nil)
	work()
}

// cutsBefore hunts for the effect of an omitted sync where the most is at stake.
func (o *outage) cutsBefore(op powerloss.Op) int {
	switch {
	case o.omit == "":
		return 1
	case op.Kind == powerloss.SyncDir:
		return 3
	}
	return 0
}

// cut holds one power cut to kept.
func (o *outage) cut(d *powerloss.Disk, when string, kept promise) {
	if o.survey || o.broken != nil || o.omit != "" && !o.omitted {
		return
	}
	root := testserver.Scratch(o.t)
	defer os.RemoveAll(root)
	left, err := d.CutPower(root, o.random)
	must(o.t, err)
	if err := kept(left); err != nil {
		o.broken = fmt.Errorf("power cut %s: %w", when, err)
	}
}

// finish holds several cuts to kept, since only they test what the work's return promises.
func (o *outage) finish(d *powerloss.Disk, kept promise) {
	for range 6 {
		o.cut(d, "at the end", kept)
	}
}

func wantNoBrokenPromise(t *testing.T, scenarios map[string]scenario) {
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *outageSeeds {
				o := &outage{t: t, random: seeded(seed)}
				if run(o); o.broken != nil {
					t.Fatalf("seed %d: %v", seed, o.broken)
				}
			}
		})
	}
}

// wantEachSyncNeeded leaves out each sync of the store that the named scenarios
// reach, and wants a broken promise from one of them.
func wantEachSyncNeeded(t *testing.T, wantSites int, scenarios map[string]scenario, names ...string) {
	reachedBy := map[string][]scenario{}
	for _, name := range names {
		o := &outage{t: t, survey: true, sites: map[string]bool{}}
		scenarios[name](o)
		for site := range o.sites {
			reachedBy[site] = append(reachedBy[site], scenarios[name])
		}
	}
	if len(reachedBy) != wantSites {
		t.Errorf("reached %d syncs, want %d", len(reachedBy), wantSites)
	}
	for _, site := range slices.Sorted(maps.Keys(reachedBy)) {
		t.Run(site, func(t *testing.T) {
			t.Parallel()
			for seed := range 100 {
				o := &outage{t: t, random: seeded(uint64(seed)), omit: site}
				if reachedBy[site][seed%len(reachedBy[site])](o); o.broken != nil {
					t.Logf("seed %d: %v", seed, o.broken)
					return
				}
			}
			t.Error("leaving this sync out broke no promise")
		})
	}
}
