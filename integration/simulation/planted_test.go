package simulation

import (
	"errors"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal"
)

// defect is a planted fault: a way in which every disk of a run lies about its syncs. Zero is none.
type defect int

const (
	// skipsLogSyncs reports each sync of the log as done, and does nothing.
	skipsLogSyncs defect = iota + 1
	// cachesWrites stores its writes in order, but up to a second after it has reported them as synced.
	cachesWrites
)

// The node's other files show that its log has lost entries.
func TestADiskThatSkipsSyncsIsFound(t *testing.T) {
	search(t, skipsLogSyncs, func(err error) bool { return errors.Is(err, wal.ErrDamaged) })
}

// Each directory is sound after a power cut, so it takes the clients' history to show the loss.
func TestADiskThatCachesWritesIsFound(t *testing.T) {
	testserver.SkipIfShort(t)
	search(t, cachesWrites, func(err error) bool {
		violations, _ := errors.AsType[checker.Violations](err)
		return slices.ContainsFunc(violations, func(v checker.Violation) bool {
			return v.Rule == checker.Lost || v.Rule == checker.NotLinearizable
		})
	})
}

// search fails unless some seed ends in the expected failure.
func search(t *testing.T, planted defect, expected func(error) bool) {
	t.Parallel()
	const mostSeeds = 50
	for seed := range uint64(mostSeeds) {
		p := newPlan(1 + seed)
		p.defect = planted
		if _, err := simulate(t, p); expected(err) {
			t.Logf("seed %d: %v", p.seed, err)
			return
		}
	}
	t.Fatalf("none of %d seeds found it", mostSeeds)
}
