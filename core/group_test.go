package core

import (
	"errors"
	"strings"
	"testing"
)

func TestLeaversEntriesGoFirstToTheNextReader(t *testing.T) {
	r := newRig(t)
	r.fill(6)
	r.must(r.tx().Join("s", "g", "push", JoinOptions{}))
	expect(t, r.read("push", ReadOptions{Count: 3}), "1 2 3")
	expect(t, r.read("pull", ReadOptions{Count: 1}), "4")
	_, err := r.tx().Delete("s", []ID{{2, 0}}, KeepRefs)
	r.must(err)
	r.tx().Leave("s", "g", "push", Failed)
	r.tx().Leave("s", "g", "pull", Failed) // is no push member, and keeps its entry
	r.restart()
	expect(t, r.read("next", ReadOptions{Count: 3}), "1*1 3*1 5")
	expect(t, r.read("next", ReadOptions{}), "6")
	expect(t, r.group().Pending, 5)
}

func TestRestartMakesPushMembersEntriesDue(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	r.must(r.tx().Join("s", "g", "push", JoinOptions{Transient: true}))
	r.read("push", ReadOptions{Count: 1})
	r.read("pull", ReadOptions{Count: 1})
	r.restart()
	r.e.LeaveAll(r.tx())
	expect(t, r.group().Consumers, 2)
	expect(t, r.read("pull", ReadOptions{}), "1*1")
	expect(t, r.group().Consumers, 1) // the transient one went with its last entry
}

func TestRenamedStreamHasNoMembers(t *testing.T) {
	r := newRig(t)
	r.fill(1)
	r.must(r.tx().Join("s", "g", "push", JoinOptions{}))
	r.read("push", ReadOptions{})
	r.must(r.tx().Rename("s", "t"))
	r.must(r.tx().Rename("t", "s"))
	expect(t, r.read("next", ReadOptions{}), "1*1")
}

func TestAbsentReaderTakesNothing(t *testing.T) {
	r := newRig(t)
	r.fill(1)
	r.seal()
	expect(t, r.read("a", ReadOptions{Retry: true, Present: func() bool { return false }}), "")
	expect(t, len(r.seal()), 0)
}

func TestClaimSaysWhenItCouldSucceed(t *testing.T) {
	r, claim := newRig(t), ReadOptions{Claim: true, MinIdle: 500}
	r.fill(1)
	r.read("a", ReadOptions{})
	r.now += 499
	d, _ := r.tx().Read("s", "g", "b", claim)
	expect(t, d.Len(), 0)
	expect(t, d.ClaimableAt, r.now+1)
	r.now++
	expect(t, r.read("b", claim), "1*1")
}

func TestHeldEntriesAreLagAndUnacknowledged(t *testing.T) {
	r := newRig(t)
	r.fill(4)
	r.read("a", ReadOptions{NoAck: true})
	g := r.e.streams["s"].groups[0]
	r.tx().inGroup(g).do(holdEntries, 2, 3)
	r.restart()
	expect(t, r.group().Lag, 2)
	expect(t, show(r.tx().Delete("s", []ID{{2, 0}}, OnlyAcked)), show([]Outcome{StillNeeded}, nil))
	expect(t, show(r.tx().Trim("s", TrimOptions{By: ByMaxLen, Refs: OnlyAcked})), "2 <nil> ")
	expect(t, show(r.tx().Trim("s", TrimOptions{By: ByMaxLen, MaxLen: 1})), "1 <nil> ")
	expect(t, r.group().Lag, 1)
	r.must(r.tx().SetCursor("s", "g", Position{}))
	expect(t, r.group().Lag, 1) // counted once
}

func TestLargeDeliveryIsASmallEffect(t *testing.T) {
	r := newRig(t)
	r.fill(0)
	for range 1000 {
		r.append(AppendOptions{})
	}
	r.seal()
	r.read("a", ReadOptions{})
	if size := len(r.seal()); r.group().Pending != 1000 || size > 64 {
		t.Errorf("delivering %d entries logged %d bytes", r.group().Pending, size)
	}
}

func TestEntryClaimedForAPushMemberIsSentToIt(t *testing.T) {
	r := newRig(t)
	r.fill(1)
	r.read("slow", ReadOptions{})
	r.must(r.tx().Join("s", "g", "push", JoinOptions{}))
	_, err := r.tx().Claim("s", "g", "push", []ID{{1, 0}}, ClaimOptions{Uncounted: true})
	r.must(err)
	expect(t, show(r.tx().Outstanding("s", "g", "push")), "0 <nil> ")
	expect(t, r.read("push", ReadOptions{}), "1*1")
}

func TestEffectsDoNotRepeatNames(t *testing.T) {
	r, ids := newRig(t), []ID{{1, 0}, {2, 0}, {3, 0}}
	r.fill(3)
	for _, letter := range []string{"a", "b"} {
		name := strings.Repeat(letter, MaxNameSize)
		r.must(r.tx().CreateGroup("s", name, GroupOptions{}))
		_, err := r.tx().Read("s", name, name, ReadOptions{})
		r.must(err)
	}
	r.seal()
	_, err := r.tx().Delete("s", ids, DeleteRefs)
	if size := len(r.seal()); err != nil || size > 100 {
		t.Errorf("logged %d bytes, %v", size, err)
	}
}

func TestFullBatchRefusesMore(t *testing.T) {
	r := newRig(t)
	r.e.batch = make([]byte, maxBatch)
	_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{})
	expect(t, errors.Is(err, ErrFull), true)
}
