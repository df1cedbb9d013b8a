package core

import (
	"errors"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/transfer"
)

// sweptAfterRestart checks what is kept, and again once a restart from a checkpoint has swept the stream.
func (r *rig) sweptAfterRestart(retention Retention, want string) {
	r.t.Helper()
	r.tick(sweepEvery)
	r.expectKept(want)
	r.seal()
	r.evict()
	r.restart()
	r.tx().Retain("s", retention)
	r.tick(sweepEvery)
	r.expectKept(want)
}

func TestPassingAnEntryIsNoAcknowledgement(t *testing.T) {
	atEnd := GroupOptions{Start: Position{End: true}}
	for name, pass := range map[string]func(r *rig) error{
		"a group made at the end": func(r *rig) error {
			return errors.Join(r.tx().DestroyGroup("s", "g"), r.tx().CreateGroup("s", "g", atEnd))
		},
		"a group declared at the end": func(r *rig) error {
			return errors.Join(r.tx().DestroyGroup("s", "g"), r.tx().Declare("s", DeclaredGroup{Name: "g", StartAtEnd: true}))
		},
		"a late group that outlives the first": func(r *rig) error {
			return errors.Join(r.tx().CreateGroup("s", "h", atEnd), r.tx().DestroyGroup("s", "g"), r.tx().CreateGroup("s", "g", atEnd), r.tx().DestroyGroup("s", "h"))
		},
		"a cursor set forward": func(r *rig) error { return r.tx().SetCursor("s", "g", Position{End: true}) },
		"a claim's last ID": func(r *rig) error {
			_, err := r.tx().Claim("s", "g", "c", nil, ClaimOptions{Cursor: ID{Ms: 3}})
			return err
		},
		"a deleted consumer": func(r *rig) error {
			r.read("c", ReadOptions{})
			_, err := r.tx().DeleteConsumer("s", "g", "c")
			return err
		},
		"a term": func(r *rig) error {
			r.read("c", ReadOptions{})
			r.term("c", 1, 2, 3)
			return nil
		},
		"the last delivery": func(r *rig) error {
			r.read("c", ReadOptions{})
			return r.tx().SetPolicy("s", "g", Policy{AckWait: 1, MaxDeliveries: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			retained(t, 3, Retention{DropAcked: true}, func(r *rig, step func()) {
				r.must(pass(r))
				r.tick(sweepEvery)
				r.must(r.add(4))
				r.must(r.add(5))
				step()
				expect(t, r.read("d", justOne), "4")
				r.ack("g", 4)
				expect(t, r.read("d", ReadOptions{NoAck: true}), "5")
				r.sweptAfterRestart(Retention{DropAcked: true}, "1 2 3")

				r.must(r.tx().SetCursor("s", "g", Position{}))
				expect(t, r.read("d", ReadOptions{NoAck: true}), "1 2 3")
				r.sweptAfterRestart(Retention{DropAcked: true}, "")
			})
		})
	}
}

func TestEntryThatAFilterPassedStaysOnceTheFilterIsGone(t *testing.T) {
	retained(t, 2, Retention{DropAcked: true}, func(r *rig, step func()) {
		r.must(r.tx().SetFilter("s", "g", []string{"a"}))
		_, err := r.tx().Append("s", fields(SubjectField, "a"), AppendOptions{Choice: GivenID, ID: ID{Ms: 3}})
		r.must(err)
		step()
		expect(t, r.read("c", ReadOptions{NoAck: true}), "3")
		r.expectKept("1 2")
		r.must(r.tx().SetFilter("s", "g", nil))
		r.sweptAfterRestart(Retention{DropAcked: true}, "1 2")
	})
}

func TestAbandonedEntryOutlastsOtherGroupsAcknowledgements(t *testing.T) {
	retention := Retention{DropAcked: true, KeepUnacked: true, MaxEntries: 2}
	retained(t, 2, retention, func(r *rig, step func()) {
		r.must(r.tx().CreateGroup("s", "h", GroupOptions{}))
		r.read("c", ReadOptions{})
		r.term("c", 1, 2)
		_, err := r.tx().Read("s", "h", "c", ReadOptions{})
		r.must(err)
		r.ack("h", 1, 2)
		r.sweptAfterRestart(retention, "1 2")
		expect(t, r.group().Abandoned, 2)
		r.expectFull(r.add(3), `stream "s" is at its max_entries of 2, and group "g" has not acknowledged its oldest entries`)

		r.ack("g", 1) // however late
		r.expectKept("2")
		step()
		_, err = r.tx().Release("s", "g", idsOf(2), ReleaseOptions{Force: true})
		r.must(err)
		r.ack("g", 2)
		r.expectKept("")
		expect(t, r.group().Abandoned, 0)
	})
}

func TestRedrivenEntryIsNeverDroppedUnacknowledged(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{DeadLetter: "dead"})
	r.tx().Retain("s", Retention{DropAcked: true})
	r.read("a", justOne)
	r.term("a", 1)
	expect(t, r.redrive().Count, 1)
	r.must(r.tx().SetPolicy("s", "g", Policy{}))
	r.read("a", justOne)
	_, err := r.tx().DeleteConsumer("s", "g", "a")
	r.must(err)
	expect(t, r.read("b", justOne), "1*1")
	r.term("b", 1)
	r.tick(retrySkipped)
	expect(t, r.group().GivenUp, 1)
	r.must(r.tx().SetPolicy("s", "g", Policy{DeadLetter: "dead"}))
	r.tick(0)
	expect(t, r.letters("dead"), "1*2:term")
}

func TestEntryAddedBelowTheCursorIsNotAcknowledged(t *testing.T) {
	retained(t, 3, Retention{DropAcked: true}, func(r *rig, step func()) {
		r.read("c", ReadOptions{})
		r.ack("g", 1, 2, 3)
		r.must(r.tx().SetLastID("s", ID{Ms: 1}, LastIDOptions{}))
		r.must(r.add(2))
		step()
		r.sweptAfterRestart(Retention{DropAcked: true}, "2")
	})
}

func TestGroupThatStartsInTheFutureAcknowledgesWhatItReads(t *testing.T) {
	retained(t, 1, Retention{DropAcked: true}, func(r *rig, step func()) {
		r.must(r.tx().SetCursor("s", "g", Position{End: true, Ordinal: 3}))
		r.must(r.add(2))
		r.must(r.add(3))
		step()
		expect(t, r.read("c", ReadOptions{NoAck: true}), "3")
		r.sweptAfterRestart(Retention{DropAcked: true}, "1 2")
	})
}

// Format 1 made a group at the end with these two effects, and did not record what it skipped.
func TestGroupFromFormat1MayHaveSkippedAllBehindItsCursor(t *testing.T) {
	for _, checkpointed := range []bool{false, true} {
		r := newRig(t)
		r.must(r.add(1))
		r.must(r.add(2))
		tx := r.tx()
		tx.moveCursor(setCursor, tx.newGroup(r.e.streams["s"], "g"), ID{Ms: 2}, 0, unknownRead)
		if r.seal(); checkpointed {
			r.evict()
		}
		r.restart()
		r.tx().Retain("s", Retention{DropAcked: true})
		r.sweptAfterRestart(Retention{DropAcked: true}, "1 2")
		r.must(r.add(3))
		expect(t, r.read("c", ReadOptions{NoAck: true}), "3")
		r.sweptAfterRestart(Retention{DropAcked: true}, "1 2")
	}
}

func TestImportedGroupAcknowledgedOnlyWhatItIsKnownToHaveRead(t *testing.T) {
	for name, c := range map[string]struct {
		group transfer.Group
		want  string
	}{
		"it has read":           {transfer.Group{Name: "g", Cursor: transfer.ID{Ms: 1}, Read: 1}, "2"},
		"it was made at $":      {transfer.Group{Name: "g", Cursor: transfer.ID{Ms: 1}, Read: -1}, "1 2"},
		"it is past the stream": {transfer.Group{Name: "g", Cursor: transfer.ID{Ms: 9}, Read: 1}, "1 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			add := transfer.Add{Entries: []transfer.Entry{{ID: transfer.ID{Ms: 1}, Fields: fields("f", "v")}}}
			for _, step := range []transfer.Step{transfer.Begin{Source: "old"}, add, c.group, transfer.Finish{}} {
				r.must(r.tx().Import("s", "t", step))
			}
			r.must(r.add(2))
			r.tx().Retain("s", Retention{DropAcked: true})
			r.sweptAfterRestart(Retention{DropAcked: true}, c.want)
		})
	}
}

// repairedAfter returns an Engine that has r's log so far, then a gap, and then what later changes.
func (r *rig) repairedAfter(later func()) *rig {
	r.seal()
	repaired := newRig(r.t)
	for _, batch := range r.log {
		r.must(repaired.e.Apply(batch))
	}
	later()
	repaired.e.Checkpoints().ReplayAfterGap(slices.Values([][]byte{nil, r.seal()}))
	repaired.now = r.now
	return repaired
}

func TestRepairKeepsWhatAFilterPassed(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	r.must(r.tx().SetFilter("s", "g", []string{"a"}))
	r.addressed("a")
	r.read("c", ReadOptions{})
	r = r.repairedAfter(func() { r.must(r.tx().SetFilter("s", "g", nil)) })
	r.tx().Retain("s", Retention{DropAcked: true})
	r.tick(sweepEvery)
	expect(t, r.length(), 3)
}

func TestAbandonedEntriesAreNotReadAgain(t *testing.T) {
	const n = 5000
	r := newRig(t)
	r.fill(n)
	r.tx().Retain("s", Retention{DropAcked: true, KeepUnacked: true})
	r.read("a", ReadOptions{})
	_, err := r.tx().DeleteConsumer("s", "g", "a")
	r.must(err)
	r.tick(sweepEvery)
	r.seal()
	r.evict()
	before := r.loads
	r.addTrimming(n+1, TrimOptions{By: ByMaxLen, MaxLen: 1})
	r.read("a", ReadOptions{NoAck: true})
	r.tick(sweepEvery)
	expect(t, r.length(), n)
	expect(t, r.loads-before, 0)
}
