package core

import (
	"errors"
	"testing"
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
	r := governed(t, 1, Policy{DeadLetter: "dead"})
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
