package core

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIsolatedAppendDoesNotBuildALargeIndex(t *testing.T) {
	useSmallParts(t)
	r := newRig(t)
	r.put("s", keyNames(2000)...)
	r.checkpoint()
	rollUp := func() error {
		tx := r.tx()
		tx.Isolate()
		_, err := tx.Append("s", fields(SubjectField, "k.0"), AppendOptions{Lifetime: Lifetime{Rollup: RollupSubject}})
		return err
	}
	expect(t, errors.Is(rollUp(), ErrFull), true)
	expect(t, r.loadsInside, 0)
	r.tick(0)
	r.must(rollUp())
	expect(t, show(r.tx().SubjectCounts("s", "k.0", 0, 1)), "[{k.0 1}] 1 <nil> ")
}

func TestLowerIndexLimitAppliesAtStart(t *testing.T) {
	r := newRig(t)
	r.tx().Retain("s", Retention{MaxPerSubject: 1})
	r.put("s", keyNames(500)...)
	r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1}))
	r.put("asked", keyNames(500)...)
	r.must(r.tx().IndexSubjects("asked"))
	r.tick(0)
	r.checkpoint()
	r.restart()
	r.e.opts.MaxIndexMemory = 10_000
	r.tick(0)
	expect(t, show(r.indexed("s"), r.indexed("asked")), "true false ")
	r.put("s", "k.1")
}

func TestIndexForQueriesDoesNotSlowALargeChange(t *testing.T) {
	useSmallParts(t)
	for name, change := range map[string]func(*Tx) error{
		"s": func(tx *Tx) error { _, err := tx.Trim("s", TrimOptions{By: ByMaxLen, MaxLen: 1}); return err },
		"t": func(tx *Tx) error { return tx.Rename("s", "t") },
	} {
		for _, needed := range []bool{false, true} {
			r := newRig(t)
			r.fill(1000)
			r.must(r.tx().IndexSubjects("s"))
			r.tick(0)
			if needed {
				r.must(r.tryPut("s", "a", Lifetime{TTL: 100}))
			}
			r.checkpoint()
			r.must(change(r.tx()))
			r.checkpoint()
			r.restart()
			expect(t, r.indexed(name), needed)
		}
	}
}

func TestLastOfEachWithManyFiltersLetsOthersRun(t *testing.T) {
	r := newRig(t)
	r.put("s", keyNames(int(partItems))...)
	r.must(r.tx().IndexSubjects("s"))
	r.tick(0)
	turns := 0
	var other func()
	other = func() { turns, r.meanwhile = turns+1, other }
	r.meanwhile = other
	_, err := r.tx().LastOfEach("s", slices.Repeat([]string{"k.*"}, 12), 0)
	r.must(err)
	expect(t, turns >= 3, true)
}

func TestIndexChangesWhileACheckpointPauses(t *testing.T) {
	for _, change := range []func(*rig){
		func(r *rig) { r.tx().DeleteStream("s") },
		func(r *rig) { r.tx().in(r.e.streams["s"]).do(dropIndex) },
		func(r *rig) {
			r.tx().in(r.e.streams["s"]).do(dropIndex)
			r.must(r.tx().IndexSubjects("s"))
			r.tick(0)
		},
		func(r *rig) {
			_, err := r.tx().Trim("s", TrimOptions{By: ByMaxLen})
			r.must(err)
		},
	} {
		for pauseAt := range 3 {
			r := newRig(t)
			r.put("s", keyNames(1500)...)
			r.must(r.tx().IndexSubjects("s"))
			r.tick(0)
			r.checkpoint()
			r.put("s", keyNames(2500)...)
			r.seal()
			pauses := 0
			r.e.Checkpoints().PlanAhead(nil, 0, workPerIndexPage, func() {
				if pauses++; pauses == pauseAt+1 {
					change(r)
					r.put("s", "k.1", "new")
					r.seal()
				}
			})
			expect(t, pauses > pauseAt, true)
			r.checkpoint()
			want := r.tx().IndexUsage().Memory
			r.restart()
			expect(t, r.tx().IndexUsage().Memory, want)
			r.checkQueries(rand.New(rand.NewPCG(1, 0)), "s")
		}
	}
}

func TestNoMarkerAloneMakesNoIndex(t *testing.T) {
	r := newRig(t)
	r.must(r.tryPut("s", "a", Lifetime{NoMarker: true}))
	r.must(r.tryPut("s", "a", Lifetime{NoMarker: true}))
	expect(t, r.tx().IndexUsage().Memory, 0)

	r.must(r.tx().SetRetention("s", Retention{MaxAge: 100}))
	r.must(r.tx().SetExpiryMarker("s", fields("marker", "1"), 1000))
	r.tick(0)
	r.must(r.tryPut("s", "b", Lifetime{NoMarker: true}))
	r.tick(200)
	expect(t, r.subjects(), "a@4")
}
