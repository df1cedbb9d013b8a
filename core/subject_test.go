package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func (r *rig) tryPut(stream, subject string, life Lifetime) error {
	_, err := r.tx().Append(stream, fields(SubjectField, subject, "v", strings.Repeat("v", 100)), AppendOptions{Lifetime: life})
	return err
}

func (r *rig) put(stream string, subjects ...string) {
	r.t.Helper()
	for _, subject := range subjects {
		r.must(r.tryPut(stream, subject, Lifetime{}))
	}
}

func keyNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("k.", i))
	}
	return names
}

// subjects lists the stream s, as subject@ordinal.
func (r *rig) subjects() string {
	var all []string
	for _, e := range r.scan("s") {
		all = append(all, fmt.Sprint(e.subject, "@", e.ordinal))
	}
	return strings.Join(all, " ")
}

func (r *rig) indexed(stream string) bool {
	info, err := r.tx().Stream(stream)
	r.must(err)
	return info.Indexed
}

func (r *rig) checkpoint() {
	r.seal()
	r.evict()
}

func TestOverwritesAndQueriesReadNoBlock(t *testing.T) {
	r := newRig(t)
	r.fill(0)
	r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1}))
	r.put("s", keyNames(2000)...)
	r.checkpoint()
	r.restart()
	r.put("s", "k.7", "k.1500")
	r.must(r.tryPut("s", "k.900", Lifetime{Rollup: RollupSubject}))
	expect(t, show(r.tx().LastOrdinal("s", []string{"*.8"})), "9 <nil> ")
	expect(t, show(r.tx().PurgeSubject("s", "*.9", 0, 0)), "1 <nil> ")
	expect(t, show(r.tx().SubjectCounts("s", "k.*", 1, 1)), "[{k.1 1}] 1999 <nil> ")
	r.must(r.tx().SetFilter("s", "g", []string{"k.5", "*.7"}))
	expect(t, r.group().Lag, 2)
	expect(t, r.group().TrimmedUnread, 4)
	expect(t, r.loads, 0)
}

func TestIndexIsBuiltInPartsWhileTheStreamChanges(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 0))
	for range 3 * partItems {
		r.put("s", randomSubject(random))
	}
	r.checkpoint()
	expect(t, r.tx().IndexUsage().Memory, 0)
	turns := 0
	var other func()
	other = func() {
		defer func(n int) { r.loadsInside = n }(r.loadsInside) // the rig counts a checkpoint's reads too
		r.put("s", randomSubject(random))
		_, err := r.tx().Trim("s", TrimOptions{By: ByMaxLen, Limit: 7})
		r.must(err)
		if turns++; turns%3 == 0 {
			r.checkpoint()
		}
		if !r.indexed("s") {
			r.meanwhile = other
		}
	}
	r.meanwhile = other
	_, _, err := r.tx().SubjectCounts("s", "", 0, 1)
	if r.must(err); turns < 3 || turns > 100 || r.loadsInside > 0 {
		t.Fatalf("others had %d turns, and waited for %d blocks", turns, r.loadsInside)
	}
	r.meanwhile = nil
	r.restart()
	expect(t, r.indexed("s"), true)
	r.checkQueries(random, "s")
}

func TestLimitOnALongStreamIsReachedInTheBackground(t *testing.T) {
	useSmallParts(t)
	r := newRig(t)
	for range 600 {
		r.put("s", "a", "b")
	}
	r.checkpoint()
	r.tx().Retain("s", Retention{MaxPerSubject: 2})
	r.put("s", "a")
	expect(t, r.loads, 0)
	r.checkpoint() // of an index that is not complete
	r.restart()
	r.tx().Retain("s", Retention{MaxPerSubject: 2})
	r.tick(0)
	expect(t, r.subjects(), "b@1198 a@1199 b@1200 a@1201")
}

func TestLoweredLimitWaitsForAcknowledgements(t *testing.T) {
	r := newRig(t)
	r.fill(0)
	r.put("s", "a", "a", "a")
	r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1, KeepUnacked: true}))
	r.tick(0)
	expect(t, r.tryPut("s", "a", Lifetime{}).Error(), `subject "a" of stream "s" is at its max_per_subject of 1, and group "g" has not acknowledged its oldest entry`)
	expect(t, errors.Is(r.tryPut("s", "b", Lifetime{Rollup: RollupAll}), ErrFull), true)
	r.read("c", ReadOptions{Count: 1, NoAck: true})
	r.tick(2 * sweepEvery)
	expect(t, r.subjects(), "a@2 a@3")
}

func TestReplacedPendingEntryLeavesADeadLetter(t *testing.T) {
	r := newRig(t)
	r.fill(0)
	r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1}))
	r.must(r.tx().SetPolicy("s", "g", Policy{AckWait: 100, DeadLetter: "dead"}))
	r.put("s", "a")
	r.read("c", ReadOptions{})
	r.put("s", "a")
	r.tick(100)
	letter, err := r.tx().Last("dead", nil)
	r.must(err)
	reason, _ := letter.Field("_reason")
	expect(t, string(reason), "trimmed")
	expect(t, r.dropped, 1)
}

func TestFullStreamTakesWhatReplaces(t *testing.T) {
	r := newRig(t)
	r.put("s", "a", "b")
	r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1, MaxBytes: r.e.streams["s"].entries.Bytes(), RefuseWhenFull: true}))
	expect(t, errors.Is(r.tryPut("s", "c", Lifetime{}), ErrFull), true)
	r.must(r.tx().SetExpiryMarker("s", fields("longer", strings.Repeat("m", 110)), 50))
	r.must(r.tryPut("s", "a", Lifetime{TTL: 10}))
	r.tick(10)
	expect(t, r.subjects(), "b@2 a@4")
	r.tick(50)
	expect(t, r.subjects(), "b@2")
}

func TestAppendAllIsRefusedWholeForOneSubject(t *testing.T) {
	batch := [][][]byte{fields(SubjectField, "b"), fields(SubjectField, "a"), fields(SubjectField, "a")}
	for _, retention := range []Retention{{MaxPerSubject: 2, RefusePerSubject: true}, {MaxPerSubject: 2, KeepUnacked: true}} {
		r := newRig(t)
		r.fill(0)
		r.must(r.tx().SetRetention("s", retention))
		r.put("s", "a")
		_, err := r.tx().AppendAll("s", batch)
		expect(t, errors.Is(err, ErrSubjectFull), true)
		expect(t, r.subjects(), "a@1")
		r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1, MaxEntries: 2, RefuseWhenFull: true}))
		_, err = r.tx().AppendAll("s", batch)
		r.must(err)
		expect(t, r.subjects(), "b@2 a@4")
	}
}

func TestLargeRollupEndsAfterARestart(t *testing.T) {
	useSmallParts(t)
	r := newRig(t)
	r.put("s", slices.Repeat([]string{"a"}, 1000)...)
	r.put("s", "b")
	r.must(r.tryPut("s", "a", Lifetime{Rollup: RollupSubject}))
	r.put("s", "a")
	r.checkpoint()
	r.restart()
	r.tick(0)
	expect(t, r.subjects(), "b@1001 a@1002 a@1003")
}

func TestIndexMemoryLimit(t *testing.T) {
	r := newRig(t)
	r.e.opts.MaxIndexMemory = 100_000
	r.put("asked", keyNames(500)...)
	r.must(r.tx().IndexSubjects("asked"))
	r.tick(0)
	r.checkpoint()
	expect(t, r.indexed("asked"), true)

	r.tx().Retain("s", Retention{MaxPerSubject: 2})
	r.put("s", keyNames(700)...)
	expect(t, r.indexed("asked"), false)
	expect(t, show(r.tx().LastOrdinal("asked", []string{"k.4"})), "5 <nil> ")
	expect(t, show(r.tx().PurgeSubject("asked", "k.4", 0, 0)), "1 <nil> ")
	_, _, err := r.tx().SubjectCounts("asked", "", 0, 1)
	expect(t, errors.Is(err, ErrIndexFull), true)

	names := keyNames(1000)
	refused := slices.IndexFunc(names[700:], func(name string) bool { err = r.tryPut("s", name, Lifetime{}); return err != nil })
	expect(t, refused > 0, true)
	expect(t, err.Error(), `the indexes by subject are at their max_index_memory of 100000 bytes, so stream "s" takes no new subjects`)
	refused = slices.IndexFunc(names, func(name string) bool { err = r.tryPut("s", name, Lifetime{}); return err != nil })
	expect(t, refused > 100 && strings.HasSuffix(err.Error(), "takes only entries that replace others"), true)
	r.put("s", "k.0")
	r.put("asked", "new")

	r.tx().DeleteStream("s")
	r.checkpoint()
	r.restart()
	expect(t, r.tx().IndexUsage().Memory, 0)
}

func TestRenameMovesEntriesWithoutASubject(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	r.put("s", "s", "t")
	r.must(r.tx().IndexSubjects("s"))
	r.tick(0)
	r.checkpoint()
	for _, step := range [][3]string{{"s", "t", "[{s 1} {t 3}] 2"}, {"t", "u", "[{s 1} {t 1} {u 2}] 3"}, {"u", "v", "[{s 1} {t 1} {v 2}] 3"}} {
		r.must(r.tx().Rename(step[0], step[1]))
		expect(t, show(r.tx().SubjectCounts(step[1], "", 0, 9)), step[2]+" <nil> ")
	}
	r.checkpoint()
	r.restart()
	expect(t, show(r.tx().SubjectCounts("v", "", 0, 9)), "[{s 1} {t 1} {v 2}] 3 <nil> ")
}

func TestGroupStartsAtLastOfEach(t *testing.T) {
	r := newRig(t)
	r.fill(0)
	for _, subject := range []string{"a.1", "a.2", "b", "a.1", "a.3", "a.3"} {
		r.now++
		r.put("s", subject)
	}
	latest, err := r.tx().LastOfEach("s", []string{"a.*"}, 0)
	r.must(err)
	r.now++
	r.put("s", "a.2")
	r.must(r.tx().SetFilter("s", "g", []string{"a.*"}))
	r.must(r.tx().StartAtLastOfEach("s", "g", latest))
	expect(t, r.read("c", ReadOptions{Count: 1}), "1002")
	r.restart()
	expect(t, r.group().Lag, 3)
	expect(t, r.read("c", ReadOptions{}), "1004 1006 1007")
}

func TestViewPromisesNoEntryThatHasGone(t *testing.T) {
	r := newRig(t)
	r.put("s", "a", "b", "c")
	latest, err := r.tx().LastOfEach("s", nil, 0)
	r.must(err)
	view, err := r.tx().NewLastView(latest)
	r.must(err)
	expect(t, show(r.tx().PurgeSubject("s", "c", 0, 0)), "1 <nil> ")
	var lags []int64
	_, err = r.tx().ReadView(view, ReadOptions{Count: 2}, func(c Candidate) bool { lags = append(lags, c.Lag); return true })
	expect(t, show(lags, err), "[1 0] <nil> ")
}

func TestIndexFollowsARepair(t *testing.T) {
	r := newRig(t)
	r.must(r.tx().CreateStream("s"))
	r.must(r.tx().IndexSubjects("s"))
	r.put("s", "a", "b")
	r.checkpoint()
	r.put("s", "b")
	clear(r.files)
	r.seal()
	_, err := r.e.Checkpoints().GiveUpBlocks([]uint64{1})
	r.must(err)
	r.log = append(r.log, nil)
	r.evict()
	r.restart()
	expect(t, show(r.tx().SubjectCounts("s", "", 0, 9)), "[{b 1}] 1 <nil> ")
}

func TestCheckpointsOfAnIndexFollowTheChange(t *testing.T) {
	r, names := newRig(t), keyNames(20_000)
	r.tx().Retain("s", Retention{MaxPerSubject: 1})
	r.put("s", names...)
	r.checkpoint()
	for i := 0; i < len(names); i += 500 {
		r.put("s", names[i])
	}
	r.seal()
	plan, finish := r.startPlan(nil)
	defer finish()
	pages := 0
	for section := range plan.Sections.Sorted() {
		if len(section.Key) == 18 && section.Key[9] == tagIndexPage {
			pages++
		}
	}
	expect(t, pages, 1)
}

func TestHalfEmptyBlocksOfAnIndexedStreamAreRepacked(t *testing.T) {
	r, names := newRig(t), keyNames(2000)
	r.tx().Retain("s", Retention{MaxPerSubject: 1})
	r.put("s", names...)
	r.checkpoint()
	for i := range names {
		if i%5 < 3 {
			r.put("s", names[i])
		}
	}
	want := r.subjects()
	expect(t, r.e.Checkpoints().RepackSparse(1<<20, 0)(nil), true)
	r.checkpoint()
	_, kept := r.files[1]
	expect(t, kept, false)
	r.restart()
	expect(t, r.subjects(), want)
}
