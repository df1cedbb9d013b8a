package faults

import "testing"

func TestPowerLossAtEachStep(t *testing.T) {
	t.Parallel()
	probeEachStep(t, 200, powerLoss)
}

// What a start shows to a client may be what the killed broker had not yet synced.
func TestKillAtEachStepThenReadThenPowerLoss(t *testing.T) {
	t.Parallel()
	probeEachStep(t, 0, kill, powerLoss)
}

// probeEachStep tries the crashes ahead of each of a machine's first steps, and
// then ahead of each step the first time that it comes and ever more seldom after.
func probeEachStep(t *testing.T, first int, crashes ...crash) {
	random := seeded(t)
	for range *rounds {
		seen, probes := coverage{}, 0
		tour(t, random, func(l *life, s step) error {
			if seen[s]++; probes < first || l.random.IntN(seen[s]) == 0 {
				probes++
				l.probeAt(s, crashes...)
			}
			return nil
		}, seen.missing)
		t.Logf("%d crashes at %d different steps", probes, len(seen))
		if unlisted := seen.unlistedSyncs(); len(unlisted) > 0 {
			t.Fatalf("add to neededSyncs, or with a reason to unseenSyncs: %q", unlisted)
		}
	}
}
