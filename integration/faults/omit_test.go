package faults

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/wal"
)

// mostMachines is far more than any omission takes to show.
const mostMachines = 150

// This proves that the other tests can fail. They are its control: they cut the
// power at the same steps with no sync left out.
func TestEachOmittedSyncIsCaught(t *testing.T) {
	t.Parallel()
	for _, site := range slices.Sorted(maps.Keys(neededSyncs)) {
		t.Run(site, func(t *testing.T) {
			t.Parallel()
			random := seeded(t)
			for n := range mostMachines {
				if err := liveWithout(t, random, site, neededSyncs[site]); err != nil {
					wantBrokenPromise(t, err)
					t.Logf("machine %d: %.300v", n, err)
					return
				}
			}
			t.Error("leaving this sync out broke no promise")
		})
	}
}

// This holds unseenSyncs to their reasons.
func TestUnseenSyncsAreNotMissed(t *testing.T) {
	t.Parallel()
	omitted := coverage{}
	tour(t, seeded(t), func(l *life, s step) error {
		if l.random.IntN(12) == 0 {
			l.probeAt(s, powerLoss)
		}
		if unseenSyncs[s.site] == "" {
			return nil
		}
		omitted[s]++
		return powerloss.ErrSkip
	}, func() []string { return slices.DeleteFunc(slices.Sorted(maps.Keys(unseenSyncs)), omitted.hasSite) })
}

// liveWithout runs a new machine that never makes one sync, with a crash first
// unless that is the zero ending.
func liveWithout(t *testing.T, random *rand.Rand, site string, first ending) error {
	m := newMachine(t, random)
	if first != (ending{}) {
		first.after = 30
		must(t, (&life{machine: m, requests: 200, ending: first}).live())
	}
	l := &life{machine: m, requests: 60, before: omitting(func(s step) bool { return s.site == site })}
	if err := l.live(); err != nil {
		return err
	}
	return m.probe(powerLoss)
}

// omitting leaves out some syncs. After each, it cuts the power at the next few
// steps of the same phase, and at the first commits if that is recovery, before
// another sync can make up for it.
func omitting(omit func(step) bool) hook {
	const stepsAfter, cutsEach = 8, 3
	left := map[phase]int{}
	return func(l *life, s step) error {
		if left[s.phase] > 0 {
			left[s.phase]--
			for i := 0; i < cutsEach && l.broken == nil; i++ {
				l.probeAt(s, powerLoss)
			}
		}
		if s.isSync() && omit(s) {
			if left[s.phase] = stepsAfter; s.phase == recovering {
				left[committing] = stepsAfter
			}
			return powerloss.ErrSkip
		}
		return nil
	}
}

func wantBrokenPromise(t *testing.T, err error) {
	t.Helper()
	if !errors.As(err, new(checker.Violations)) && !errors.Is(err, wal.ErrDamaged) {
		t.Fatalf("neither the checker nor a start refused the data: %v", err)
	}
}
