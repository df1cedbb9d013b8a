package faults

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
)

// manySmall is the number of small block files that a checkpoint compacts. With
// more than that, a compaction is under way or about to be.
const manySmall = 32

// A signal cannot be aimed, so this kills until what is left shows that each kind
// of work has been cut short.
func TestSIGKILL(t *testing.T) {
	t.Parallel()
	random, w := seeded(t), buildWeir(t)
	history := checker.New(checker.Options{Seed: random.Uint64()})

	// killUnderLoad starts weir, verifies it, and kills it while clients are sending.
	killUnderLoad := func(memory int64, appends int, what string, condition func() bool) {
		w.start(memory)
		addr, ended := w.addr(), make(chan error, 1)
		must(t, history.Verify(addr))
		go func() { ended <- history.Run(t.Context(), addr, checker.Load{}) }()
		w.killWhen(what, func() bool {
			return history.Count(0, checker.Append, checker.Acknowledged) >= appends && condition()
		})
		<-ended
	}
	always := func() bool { return true }
	unfinished := func() bool { return len(w.files("MANIFEST*.new")) > 0 }
	compactionDue := func() bool { return len(w.files("blocks/*")) > manySmall }

	attempts := map[phase]func() (hit bool){
		checkpointing: func() bool {
			killUnderLoad(1<<10, 1+random.IntN(50), "a checkpoint", unfinished)
			return unfinished()
		},
		compacting: func() bool {
			killUnderLoad(1<<10, 1, "a compaction", compactionDue)
			return compactionDue()
		},
		// The log that much memory leaves takes many checkpoints to replay in little.
		recovering: func() bool {
			killUnderLoad(1<<20, 100+random.IntN(100), "a long log", always)
			before := w.manifest()
			w.start(1 << 10)
			w.killWhen("a checkpoint in recovery", func() bool { return w.manifest() != before })
			return !strings.Contains(w.Output(), ready)
		},
	}
	for range 3 * *rounds {
		for _, p := range []phase{checkpointing, compacting, recovering} {
			for n := 1; !attempts[p](); n++ {
				if n == mostLives {
					t.Fatalf("no kill came during a %s", p)
				}
			}
		}
	}
	w.start(1 << 10)
	must(t, history.Verify(w.addr()))
	if status := w.Stop(); status != 0 {
		t.Errorf("weir exited with status %d", status)
	}
}
