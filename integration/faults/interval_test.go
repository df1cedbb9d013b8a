package faults

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/powerloss"
)

// lazyMachine syncs its log only when a roll or a checkpoint must.
func lazyMachine(t *testing.T, random *rand.Rand) *machine {
	m := newMachine(t, random)
	m.sync = "1h"
	return m
}

func TestWithASyncIntervalAKillLosesNothing(t *testing.T) {
	t.Parallel()
	m := lazyMachine(t, seeded(t))
	for range 6 * *rounds {
		l := &life{machine: m, requests: 200, ending: ending{crash: kill, after: m.random.IntN(150)}}
		must(t, l.live())
		must(t, m.probe(kill, powerLoss))
	}
}

func TestWithASyncIntervalPowerLossLosesButDoesNotDamage(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	for range *rounds {
		must(t, cutLazily(t, random, false))
	}
}

// With `sync: always`, the log has no need of this sync.
func TestWithASyncIntervalACheckpointMustSyncTheLog(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	for range mostMachines {
		if err := cutLazily(t, random, true); err != nil {
			wantBrokenPromise(t, err)
			return
		}
	}
	t.Error("leaving this sync out broke no promise")
}

// cutLazily cuts the power at the steps of a life's checkpoints, and returns what
// the loss of the latest batches does not explain. That loss can make a request look
// torn, since a client may have read a part of it.
func cutLazily(t *testing.T, random *rand.Rand, omit bool) error {
	beyondLoss := func(v checker.Violation) bool {
		return slices.Contains([]checker.Rule{checker.Changed, checker.Phantom, checker.Duplicate, checker.Disorder, checker.BadReply}, v.Rule)
	}
	l := &life{machine: lazyMachine(t, random), requests: 150, before: func(l *life, s step) error {
		if s.phase == checkpointing && l.random.IntN(3) == 0 {
			var found checker.Violations
			if l.probeAt(s, powerLoss); errors.As(l.broken, &found) && !slices.ContainsFunc(found, beyondLoss) {
				l.broken = nil
			}
		}
		if omit && s == (step{checkpointing, "sync log/N in Sync>sync"}) {
			return powerloss.ErrSkip
		}
		return nil
	}}
	return l.live()
}
