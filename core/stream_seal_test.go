package core

import (
	"errors"
	"fmt"
	"testing"
)

// fromLogAndCheckpoint calls check on the live state, after a replay of the log, and after a checkpoint.
func (r *rig) fromLogAndCheckpoint(check func()) {
	check()
	r.seal()
	r.restart()
	check()
	r.seal()
	r.evict()
	r.restart()
	check()
}

func TestASealedStreamKeepsItsEntries(t *testing.T) {
	r := newRig(t)
	r.fill(3)
	r.must(r.tx().SetRetention("s", Retention{MaxAge: 1000, DropAcked: true}))
	ticket, err := r.tx().Delay("s", fields("a", "b"), DelayOptions{Delay: 500})
	r.must(err)
	expect(t, errors.Is(r.tx().SealStream("s"), ErrInvalid), true)
	_, err = r.tx().CancelDelayed("s", []ID{ticket})
	r.must(err)
	r.must(r.tx().SealStream("s"))
	expect(t, r.read("c", ReadOptions{}) != "", true)

	r.fromLogAndCheckpoint(func() {
		second := func(_ any, err error) error { return err }
		for i, err := range []error{
			second(r.tx().Append("s", fields("a", "b"), AppendOptions{})),
			second(r.tx().AppendAll("s", [][][]byte{fields("a", "b")})),
			second(r.tx().Delay("s", fields("a", "b"), DelayOptions{Delay: 1})),
			second(r.tx().Delete("s", idsOf(2), DeleteRefs)),
			second(r.tx().AckAndDelete("s", "g", idsOf(2), DeleteRefs)),
			second(r.tx().Trim("s", TrimOptions{By: ByMaxLen})),
			second(r.tx().Cut("s", CutOptions{Through: MaxID()})),
			second(r.tx().Purge("s", PurgeOptions{Through: MaxID()})),
			second(r.tx().EditStream("s", StreamSettings{Retention: &Retention{MaxEntries: 1}}, false)),
			r.tx().SetRetention("s", Retention{MaxEntries: 1}),
		} {
			if !errors.Is(err, ErrSealed) || !errors.Is(err, ErrInvalid) {
				t.Fatalf("operation %d gave %v", i, err)
			}
		}
		_, err := r.tx().Ack("s", "g", idsOf(1))
		r.must(err)
		r.tx().Retain("s", Retention{MaxEntries: 1})
		r.tick(5000)
		info, _ := r.tx().Stream("s")
		expect(t, fmt.Sprint(info.Sealed, info.Len, r.group().Pending), "true 3 2")
	})
	expect(t, r.tx().DeleteStream("s"), true)
	r.fill(1)
}

func TestAStreamStartsAtItsFirstOrdinal(t *testing.T) {
	r := newRig(t)
	r.must(r.tx().CreateStream("s"))
	for _, first := range []uint64{0, MaxFirstOrdinal + 1} {
		expect(t, errors.Is(r.tx().SetFirstOrdinal("s", first), ErrInvalid), true)
	}
	r.must(r.tx().SetFirstOrdinal("s", MaxFirstOrdinal))
	r.fromLogAndCheckpoint(func() {
		info, _ := r.tx().Stream("s")
		expect(t, info.NextOrdinal, MaxFirstOrdinal)
	})
	r.fill(3)
	r.fromLogAndCheckpoint(func() {
		expect(t, errors.Is(r.tx().SetFirstOrdinal("s", 5), ErrInvalid), true)
		entry, _, err := r.tx().At("s", MaxFirstOrdinal+1)
		expect(t, fmt.Sprint(entry.ID, err, r.group().Lag), "2-0 <nil> 3")
	})
}

func TestASealedStreamKeepsItsDeadLetters(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{DeadLetter: "dead"})
	r.read("a", justOne)
	r.term("a", 1)
	r.must(r.tx().SealStream("dead"))
	_, err := r.tx().Redrive("dead", RedriveOptions{End: MaxID()})
	info, _ := r.tx().Stream("dead")
	expect(t, fmt.Sprint(errors.Is(err, ErrSealed), info.Len), "true 1")
}
