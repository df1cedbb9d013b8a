package faults

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
)

var errDisk = errors.New("the disk has failed this operation")

// The disk works again at once, so a broker that carried on would be able to.
func TestFailureOfEachStep(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	for range *rounds {
		failEachStep(t, random)
	}
}

func failEachStep(t *testing.T, random *rand.Rand) {
	m, failed := newMachine(t, random), coverage{}
	for n := 0; len(failed.missing()) > 0; n++ {
		if n == mostLives {
			t.Fatalf("never came to %q", failed.missing())
		}
		if !slices.ContainsFunc(failed.missing(), comesAgain) {
			m = newMachine(t, random)
		}
		f := failure{failed: failed}
		err := m.nextLife(n, f.strike).live()
		if f.at == (step{}) {
			must(t, err)
			continue
		}
		if !errors.Is(err, errDisk) {
			t.Fatalf("%s failed, and the broker ended with %v", f.at, err)
		}
		// A checkpoint fails beside the log, which may finish a batch meanwhile.
		if acked := m.history.Count(f.moment, checker.Append, checker.Acknowledged); acked > 0 && f.at.phase == committing {
			t.Fatalf("%s failed, and %d later appends were acknowledged", f.at, acked)
		}
		if err := errors.Join(m.probe(powerLoss), m.probe(kill, powerLoss)); err != nil {
			t.Fatalf("%s failed: %v", f.at, err)
		}
	}
	t.Logf("%d failures", len(failed))
}

// comesAgain reports whether a site is for more than a new data directory.
func comesAgain(site string) bool {
	return !strings.HasSuffix(site, "Recover>create") && !strings.Contains(site, "prepare")
}

// failure fails one step of a life, of those that have not failed before.
type failure struct {
	failed coverage
	at     step
	moment checker.Mark
}

func (f *failure) strike(l *life, s step) error {
	switch {
	case f.at != (step{}):
		return nil
	case f.failed.hasSite(s.site) && (f.failed[s] > 0 || !slices.Contains(phaseSteps, s)):
		return nil
	case strings.HasSuffix(s.site, "write>remove"): // the next start deletes what this leaves
		return nil
	case (s.phase == committing || s.phase == checkpointing) && comesAgain(s.site) && l.random.IntN(4) > 0:
		return nil
	}
	f.failed[s]++
	f.at, f.moment, l.ending = s, l.history.Now(), ending{}
	return errDisk
}
