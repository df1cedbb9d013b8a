// Package faults runs the checker against a whole broker whose process, disk or
// power fails.
package faults

import (
	"flag"
	"math/rand/v2"
	"testing"
)

var (
	firstSeed = flag.Uint64("faults.seed", 0, "seed of each test; 0 picks one at random")
	rounds    = flag.Int("faults.rounds", 1, "how many times over each test does its work")
)

// seeded returns the source of all of a test's choices. It is safe for one
// goroutine at a time.
func seeded(t *testing.T) *rand.Rand {
	seed := *firstSeed
	if seed == 0 {
		seed = rand.Uint64() >> 1
	}
	t.Logf("-faults.seed %d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
