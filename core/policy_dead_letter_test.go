package core

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func (r *rig) term(consumer string, ms ...uint64) {
	r.t.Helper()
	held, err := r.tx().Term("s", "g", consumer, idsOf(ms...), "")
	r.must(err)
	expect(r.t, len(held), len(ms))
}

func (r *rig) redrive() Redriven {
	r.t.Helper()
	result, err := r.tx().Redrive("dead", RedriveOptions{End: MaxID()})
	r.must(err)
	return result
}

func TestDeadLetterHasTheEntryAndItsOrigin(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{DeadLetter: "dead"})
	r.read("a", justOne)
	_, err := r.tx().Term("s", "g", "a", idsOf(1), "no such sku")
	r.must(err)
	letter, _, _ := r.tx().At("dead", 1)
	expect(t, fmt.Sprintf("%s", letter.flat()), "[n v _origin_stream s _origin_group g _origin_id 1-0 _deliveries 1 _reason no such sku]")
	_, err = r.tx().Term("s", "g", "a", idsOf(1), strings.Repeat("x", maxReasonSize+1))
	refusedWith(t, err, ErrTooLarge, "1024 bytes")
}

func TestLargestEntriesCanBeDeadLetters(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{DeadLetter: "dead"})
	var all []uint64
	for ms := uint64(1); ms <= 20; ms++ {
		_, err := r.tx().Append("s", fields("", strings.Repeat("v", 1<<20)), AppendOptions{Choice: GivenID, ID: ID{Ms: ms}})
		r.must(err)
		all = append(all, ms)
	}
	r.read("a", ReadOptions{})
	r.seal()
	r.evict()
	r.term("a", all...)
	expect(t, r.group().GivenUp, 4) // beyond what one operation moves
	r.tick(0)
	expect(t, r.group().Pending, 0)
	expect(t, r.loadsInside, 0)
	expect(t, r.redrive().Count+r.redrive().Count, 20)
}

func TestRefusedDeadLetterStaysPending(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{DeadLetter: "dead", AckWait: 100})
	r.tx().Retain("dead", Retention{MaxEntries: 1, RefuseWhenFull: true})
	r.read("a", ReadOptions{})
	_, _ = r.tx().Term("s", "g", "a", idsOf(1, 2), "bad")
	r.seal()
	r.evict()
	r.restart()
	r.tx().Retain("dead", Retention{MaxEntries: 1, RefuseWhenFull: true})
	r.tick(5000)
	expect(t, r.read("a", ReadOptions{Claim: true}), "")
	expect(t, r.group().GivenUp, 1)
	expect(t, r.stalled, 1)
	expect(t, r.letters("dead"), "1*1:bad")
	r.tx().DeleteStream("dead")
	r.tick(retryFull)
	expect(t, r.letters("dead"), "2*1:bad")
	expect(t, r.group().Pending, 0)
}

func TestDeadLetterThatCannotFitHoldsUpNoOther(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{DeadLetter: "dead"})
	r.tx().Retain("dead", Retention{MaxBytes: 1000})
	for ms, size := range []int{2000, 1} {
		_, _ = r.tx().Append("s", fields("n", strings.Repeat("v", size)), AppendOptions{Choice: GivenID, ID: ID{Ms: uint64(ms + 1)}})
	}
	r.read("a", ReadOptions{})
	r.term("a", 1, 2)
	r.tick(0)
	expect(t, r.letters("dead"), "2*1:term")
	r.tx().Retain("dead", Retention{})
	r.tick(retrySkipped)
	expect(t, r.letters("dead"), "2*1:term 1*1:term")
}

func TestRedrivenEntryOutlivesBothStreamsEntries(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{DeadLetter: "dead"})
	r.must(r.tx().CreateGroup("s", "other", GroupOptions{Start: Position{End: true}}))
	r.read("a", ReadOptions{})
	r.term("a", 1, 2)
	r.wakes(func() { expect(t, r.redrive(), Redriven{Count: 2}) })
	expect(t, r.redrive(), Redriven{})
	_, _ = r.tx().Trim("s", TrimOptions{By: ByMaxLen, Refs: DeleteRefs})
	r.tx().DeleteStream("dead")
	r.seal()
	r.evict()
	r.restart()

	expect(t, r.read("b", ReadOptions{}), "1*0 2*0")
	own, _ := r.tx().History("s", "g", "b", ID{}, 1)
	for again, err := range own.All() {
		expect(t, fmt.Sprintf("%s %v", again.flat(), err), "[n v] <nil>")
	}
	other, _ := r.tx().Read("s", "other", "x", ReadOptions{})
	expect(t, other.Len(), 0)
	r.term("b", 1)
	expect(t, r.letters("dead"), "1*2:term")

	r.must(r.tx().DestroyGroup("s", "g"))
	expect(t, r.e.streams["s"].deferred.entries.Len(), 0)
}

func TestRedriveLeavesWhatItCannotHandBack(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{DeadLetter: "dead"})
	r.read("a", ReadOptions{})
	r.term("a", 1, 2)
	_, _ = r.tx().Append("dead", fields("no", "letter"), AppendOptions{})
	_, _ = r.tx().Claim("s", "g", "a", idsOf(1), ClaimOptions{Force: true})
	first, _ := r.tx().Redrive("dead", RedriveOptions{End: MaxID(), Count: 1})
	expect(t, first, Redriven{Skipped: 1, Next: ID{1000, 1}})
	r.e.Checkpoints().Refuse("the disk is full")
	_, err := r.tx().Redrive("dead", RedriveOptions{End: MaxID()})
	refusedWith(t, err, ErrFull, "disk")
	r.e.Checkpoints().Refuse("")
	r.must(r.tx().DestroyGroup("s", "g"))
	expect(t, r.redrive(), Redriven{Skipped: 3})
}

func TestOneOperationLogsABoundedAmountOfDeadLetters(t *testing.T) {
	r, group := newRig(t), strings.Repeat("g", MaxNameSize)
	r.fill(1000)
	r.must(errors.Join(r.tx().CreateGroup("s", group, GroupOptions{}), r.tx().SetPolicy("s", group, Policy{DeadLetter: "dead"})))
	_, _ = r.tx().Read("s", group, "a", ReadOptions{})
	var all []ID
	for ms := range uint64(20_000) {
		all = append(all, ID{Ms: ms})
	}
	_, err := r.tx().Term("s", group, "a", all, strings.Repeat("r", maxReasonSize))
	refusedWith(t, err, ErrTooLarge, "16 MiB")
	_, err = r.tx().Term("s", group, "a", all, "")
	if r.must(err); len(r.seal()) > maxDeadLetterBytes+1<<20 {
		t.Fatalf("it logged %d bytes", len(r.log[0]))
	}
	r.tick(0)
	info, _ := r.tx().Stream("dead")
	expect(t, info.Len, 1000)
}

func TestUnreadableEntryIsPassedOverAndTriedLater(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{DeadLetter: "dead", MaxDeliveries: 1, AckWait: 10})
	r.read("a", justOne)
	r.delay("cold", DelayOptions{Delay: 10})
	r.seal()
	r.evict()
	r.delay("hot", DelayOptions{Delay: 10})
	r.loadErr = errors.New("damaged")
	r.tick(10)
	r.loadErr = nil
	expect(t, r.stalled, 2)
	expect(t, r.values(), "v hot")
	r.tick(retrySkipped)
	expect(t, r.values(), "v hot cold")
	expect(t, r.letters("dead"), "1*1:max_deliveries")
}

func TestFailedEntriesOutliveTheirConsumerAndTheirPolicy(t *testing.T) {
	r := rigWithPolicy(t, 3, Policy{DeadLetter: "dead", MaxDeliveries: 2, AckWait: 10, Backoff: []int64{1000}})
	r.e.Checkpoints().Refuse("the disk is full")
	r.read("a", ReadOptions{Count: 2})
	_, _ = r.tx().Claim("s", "g", "a", idsOf(1), ClaimOptions{})
	r.tick(10)
	expect(t, r.read("a", justOne), "3")
	expect(t, show(r.tx().DeleteConsumer("s", "g", "a")), "1 <nil> ")
	r.must(r.tx().SetPolicy("s", "g", Policy{}))
	r.tick(1000)
	expect(t, r.read("b", ReadOptions{}), "1*2 2*1")
}

func TestRedrivenEntrySharesItsIDWithNoOther(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{DeadLetter: "dead"})
	r.read("a", ReadOptions{})
	r.term("a", 1, 2)
	r.must(r.tx().SetCursor("s", "g", Position{}))
	expect(t, r.redrive(), Redriven{Skipped: 2})
	r.tx().DeleteStream("s")
	r.fill(0)
	expect(t, r.redrive(), Redriven{Count: 2})
	_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Choice: GivenID, ID: ID{Ms: 2}})
	expect(t, err, ErrIDTooSmall)
	r.keyed("next")
	expect(t, r.read("a", ReadOptions{}), "1*0 2*0 3")
}
