package core

import (
	"fmt"
	"strings"
	"testing"
)

// origins shows the fields of the letters in the stream dead, after the stream and group.
func (r *rig) origins() string {
	var got []string
	entries, _ := r.tx().Range("dead", RangeOptions{End: MaxID()})
	for entry, err := range entries.All() {
		r.must(err)
		expect(r.t, entry.Len(), len(originNames))
		id, _ := entry.Field("_origin_id")
		reason, _ := entry.Field("_reason")
		got = append(got, fmt.Sprintf("%s:%s", id, reason))
	}
	return strings.Join(got, " ")
}

func (r *rig) addTrimming(ms uint64, trim TrimOptions) {
	r.t.Helper()
	_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Choice: GivenID, ID: ID{Ms: ms}, Trim: trim})
	r.must(err)
}

func TestRemovedPendingEntryLeavesADeadLetter(t *testing.T) {
	removals := map[string]func(r *rig) string{
		"an append's trim": func(r *rig) string { r.addTrimming(4, TrimOptions{By: ByMaxLen, MaxLen: 1}); return "trimmed" },
		"a trim": func(r *rig) string {
			_, _ = r.tx().Trim("s", TrimOptions{By: ByMinID, MinID: ID{Ms: 9}})
			return "trimmed"
		},
		"retention": func(r *rig) string { r.tx().Retain("s", Retention{MaxAge: 1}); r.tick(1); return "trimmed" },
		"a delete":  func(r *rig) string { _, _ = r.tx().Delete("s", idsOf(1, 2, 3), KeepRefs); return "deleted" },
	}
	failures := map[string]func(r *rig){
		"a time-out": func(r *rig) { r.tick(100) },
		"a nack":     func(r *rig) { _, _ = r.tx().Nack("s", "g", "p", idsOf(1, 3), NackOptions{}) },
		"leaving":    func(r *rig) { r.tx().Leave("s", "g", "p", Unattempted) },
		"a claim":    func(r *rig) { _, _ = r.tx().Claim("s", "g", "q", idsOf(1, 3), ClaimOptions{}) },
		"autoclaim":  func(r *rig) { _, _ = r.tx().AutoClaim("s", "g", "q", AutoClaimOptions{}) },
	}
	for removal, remove := range removals {
		for failure, fail := range failures {
			t.Run(removal+" and "+failure, func(t *testing.T) {
				r := rigWithPolicy(t, 3, Policy{AckWait: 100, Backoff: []int64{5000}, DeadLetter: "dead"})
				r.must(r.tx().Join("s", "g", "p", JoinOptions{}))
				r.read("p", ReadOptions{})
				reason := remove(r)
				r.seal()
				r.evict()
				r.restart()
				r.ack("g", 2) // its worker was in time
				fail(r)
				r.tick(0)
				expect(t, r.origins(), fmt.Sprintf("1-0:%s 3-0:%s", reason, reason))
				expect(t, r.group().Pending, 0)
				expect(t, r.redrive().Skipped, 2)
			})
		}
	}
}

func TestRemovedEntryThatNobodyHoldsIsGivenUpAtOnce(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{Backoff: []int64{5000}, DeadLetter: "dead"})
	r.read("a", ReadOptions{})
	_, _ = r.tx().Nack("s", "g", "a", idsOf(1), NackOptions{})
	r.addTrimming(3, TrimOptions{By: ByMaxLen, MaxLen: 2})
	r.tick(0)
	expect(t, r.origins(), "1-0:trimmed")
	r.addTrimming(4, TrimOptions{By: ByMaxLen, MaxLen: 2, Refs: DeleteRefs})
	r.tick(0)
	expect(t, r.origins(), "1-0:trimmed 2-0:trimmed")
}

func TestRemovedEntryTakesNoRoomUnderMaxPending(t *testing.T) {
	for _, deadLetter := range []string{"", "dead"} {
		r := rigWithPolicy(t, 1, Policy{MaxPending: 1, AckWait: 30_000, DeadLetter: deadLetter})
		r.tx().Retain("s", Retention{MaxEntries: 2})
		expect(t, r.read("a", justOne), "1")
		for ms := range uint64(4) {
			r.must(r.add(ms + 2))
		}
		expect(t, r.read("a", ReadOptions{}), "4")
		expect(t, r.read("a", ReadOptions{}), "")
		r.wakes(func() { r.ack("g", 4) })
	}
}

func TestKeepUnackedHoldsAgainstAProducersTrim(t *testing.T) {
	for _, trim := range []TrimOptions{{By: ByMaxLen}, {By: ByMinID, MinID: ID{Ms: 99}}, {By: ByMinID, MinID: ID{Ms: 99}, Refs: DeleteRefs}} {
		retained(t, 4, Retention{KeepUnacked: true}, func(r *rig, step func()) {
			r.read("c", ReadOptions{Count: 3})
			r.ack("g", 1, 3)
			step()
			r.addTrimming(5, trim)
			r.expectKept("2 3 4 5")
			expect(t, r.group().Pending, 1)
			r.ack("g", 2)
			step()
			r.addTrimming(6, trim)
			r.expectKept("4 5 6")
			expect(t, r.group().TrimmedUnread, 0)
		})
	}
}

func TestEntriesTrimmedUnreadAreCountedForEachGroup(t *testing.T) {
	retained(t, 0, Retention{MaxEntries: 6}, func(r *rig, step func()) {
		for _, name := range []string{"filtered", "ordered"} {
			r.must(r.tx().CreateGroup("s", name, GroupOptions{}))
		}
		r.must(r.tx().SetFilter("s", "filtered", []string{"b"}))
		r.must(r.tx().SetPolicy("s", "ordered", Policy{OrderBy: SubjectField}))
		for _, subject := range strings.Fields("a a b a b a") {
			_, err := r.tx().Append("s", fields(SubjectField, subject), AppendOptions{})
			r.must(err)
		}
		r.must(r.tx().CreateGroup("s", "late", GroupOptions{Start: Position{End: true}}))
		r.read("c", justOne)
		_, err := r.tx().Read("s", "ordered", "c", ReadOptions{}) // the first a and b
		r.must(err)
		step()
		r.restart()
		r.tx().Retain("s", Retention{MaxEntries: 6})
		r.must(r.add(2000))
		r.addTrimming(2001, TrimOptions{By: ByMaxLen, MaxLen: 5})
		_, err = r.tx().Trim("s", TrimOptions{By: ByMaxLen, MaxLen: 1})
		r.must(err)
		step()
		r.restart()
		groups, err := r.tx().Groups("s")
		r.must(err)
		var got []string
		for _, g := range groups {
			got = append(got, fmt.Sprint(g.Name, " ", g.TrimmedUnread))
		}
		expect(t, strings.Join(got, ", "), "filtered 2, g 6, late 1, ordered 5")
	})
}

func TestDeadLetterSaysWhatRemovedItsEntry(t *testing.T) {
	r := rigWithPolicy(t, 5, Policy{AckWait: 100, DeadLetter: "dead"})
	r.read("a", ReadOptions{Count: 4})
	_, err := r.tx().Delete("s", idsOf(2, 5), KeepRefs)
	r.must(err)
	r.addTrimming(6, TrimOptions{By: ByMinID, MinID: ID{Ms: 4}})
	r.seal()
	r.evict()
	r.restart()
	_, err = r.tx().Delete("s", idsOf(4), DeleteRefs)
	r.must(err)
	r.tick(0)
	expect(t, r.origins(), "4-0:deleted")
	r.tick(100)
	expect(t, r.origins(), "4-0:deleted 1-0:trimmed 2-0:deleted 3-0:trimmed")
}

func TestOneGroupsDeleteLeavesADeadLetterForAnother(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{DeadLetter: "dead"})
	r.must(r.tx().CreateGroup("s", "h", GroupOptions{}))
	r.read("a", justOne)
	_, err := r.tx().Read("s", "h", "a", justOne)
	r.must(err)
	_, err = r.tx().AckAndDelete("s", "h", idsOf(1), DeleteRefs)
	r.must(err)
	r.tick(0)
	expect(t, r.origins(), "1-0:deleted")
}

func TestTrimLogsNoMoreForManyGroupsThatAreBehind(t *testing.T) {
	const groups, appends = 200, 2000
	r := newRig(t)
	r.fill(10)
	r.read("a", ReadOptions{Count: 3})
	for i := range groups {
		r.must(r.tx().CreateGroup("s", fmt.Sprint("idle", i), GroupOptions{}))
	}
	for ms := range uint64(appends) {
		r.seal()
		r.addTrimming(ms+11, TrimOptions{By: ByMaxLen, MaxLen: 10})
		if ms == appends/2 {
			r.seal()
			r.evict()
		}
	}
	if size := len(r.seal()); size > 64 {
		t.Fatalf("one append logged %d bytes", size)
	}
	for range 2 {
		idle, err := r.tx().Group("s", "idle7")
		r.must(err)
		expect(t, idle.TrimmedUnread, appends)
		expect(t, r.group().TrimmedUnread, appends-3)
		r.evict()
		r.restart()
	}
}
