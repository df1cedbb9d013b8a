package core

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// release frees dead files as the broker does on a full disk, and returns how
// many. waiting may be nil.
func (r *rig) release(waiting *checkpoint.Plan) int {
	source := r.e.Checkpoints()
	dead := source.Dead()
	for _, file := range dead {
		r.must(source.Detach(file)())
	}
	isDead := func(f checkpoint.File) bool { return slices.Contains(dead, f.Number) }
	if r.manifest.Files = slices.DeleteFunc(r.manifest.Files, isDead); waiting != nil {
		waiting.Files = slices.DeleteFunc(waiting.Files, isDead)
	}
	source.Release(dead)
	for _, file := range source.Unused() {
		delete(r.files, file)
	}
	return len(dead)
}

func TestFilesFreedWithoutACheckpointAreNeverMissed(t *testing.T) {
	released := 0
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 4))
		hot, r := newRig(t), newRig(t)
		var waiting *checkpoint.Plan
		var finish func()
		for range 1000 {
			operation := randomOperation(random, hot)
			expect(t, show(operation(r.tx())...), show(operation(hot.tx())...))
			r.seal()
			switch roll := random.IntN(100); {
			case roll < 20 && waiting == nil:
				waiting, finish = r.startPlan(someFiles(random, r))
			case roll < 20:
				finish()
				waiting = nil
			case roll < 50:
				released += r.release(waiting)
			case roll < 53:
				waiting = nil
				maps.DeleteFunc(r.files, func(number uint64, _ map[int64][]byte) bool {
					return !slices.ContainsFunc(r.manifest.Files, func(f checkpoint.File) bool { return f.Number == number })
				})
				r.restart()
				expect(t, len(r.e.Checkpoints().Missing()), 0)
				expect(t, r.dump(), hot.dump())
			}
		}
	}
	if released < 50 {
		t.Fatalf("only %d files were freed", released)
	}
}
