package core

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// rigWithPolicy returns a rig whose group g has a policy and the entries 1-0 to n-0.
func rigWithPolicy(t *testing.T, n uint64, p Policy) *rig {
	r := newRig(t)
	r.fill(n)
	r.must(r.tx().SetPolicy("s", "g", p))
	return r
}

func idsOf(ms ...uint64) (ids []ID) {
	for _, n := range ms {
		ids = append(ids, ID{Ms: n})
	}
	return ids
}

// letters shows the dead letters of a stream as ms*deliveries:reason.
func (r *rig) letters(stream string) string {
	var got []string
	entries, _ := r.tx().Range(stream, RangeOptions{End: MaxID()})
	for entry, err := range entries.All() {
		r.must(err)
		_, o, _ := entry.DeadLetter()
		got = append(got, fmt.Sprintf("%d*%d:%s", o.ID.Ms, o.Deliveries, o.Reason))
	}
	return strings.Join(got, " ")
}

// wakes checks that an action tells blocked readers.
func (r *rig) wakes(action func()) {
	r.t.Helper()
	r.woken = 0
	if action(); r.woken == 0 {
		r.t.Fatal("no blocked reader would have been woken")
	}
}

func refusedWith(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %v with %q", err, kind, text)
	}
}

var justOne = ReadOptions{Count: 1}

func TestBackoffFollowsAckWait(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{AckWait: 100, Backoff: []int64{10, 50}})
	expect(t, r.read("a", justOne), "1")
	for count, wait := range []int64{110, 150, 150} {
		r.tick(wait - 1)
		r.restart()
		expect(t, r.read("a", justOne), "")
		r.wakes(func() { r.tick(1) })
		expect(t, r.read("a", justOne), fmt.Sprintf("1*%d", count+1))
	}
}

func TestTimedOutEntryGoesToAnotherAvailableConsumer(t *testing.T) {
	for name, arrive := range map[string]func(*rig){
		"connected": func(r *rig) { r.must(r.tx().Join("s", "g", "b", JoinOptions{})) },
		"blocked":   func(r *rig) { r.read("b", justOne); r.blocked = "b" },
		"polling":   func(r *rig) { r.tick(60); r.read("b", justOne) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rigWithPolicy(t, 2, Policy{AckWait: 100})
			expect(t, r.read("a", ReadOptions{}), "1 2")
			arrive(r)
			r.wakes(func() { r.tick(1100 - r.now) })
			r.seal()
			r.evict()
			r.restart()
			expect(t, r.read("a", justOne), "")
			expect(t, r.read("b", justOne), "1*1")
			r.settle(1)
			r.wakes(func() { r.tick(100) }) // b has had its chance
			expect(t, r.read("a", justOne), "2*1")
		})
	}
	r := rigWithPolicy(t, 1, Policy{AckWait: 100})
	r.read("a", justOne)
	r.read("gone", justOne)
	r.tick(100)
	expect(t, r.read("a", justOne), "1*1")
}

func TestNoWayOfReadingExceedsMaxDeliveries(t *testing.T) {
	for name, again := range map[string]func(*Tx) int{
		"history": func(tx *Tx) int { own, _ := tx.History("s", "g", "a", ID{}, 0); return own.Len() },
		"claim":   func(tx *Tx) int { own, _ := tx.Claim("s", "g", "b", idsOf(1), ClaimOptions{}); return own.Len() },
		"auto":    func(tx *Tx) int { own, _ := tx.AutoClaim("s", "g", "b", AutoClaimOptions{}); return own.Claimed.Len() },
		"read":    func(tx *Tx) int { d, _ := tx.Read("s", "g", "b", ReadOptions{Claim: true}); return d.Len() },
	} {
		t.Run(name, func(t *testing.T) {
			r := rigWithPolicy(t, 1, Policy{MaxDeliveries: 2, DeadLetter: "dead"})
			r.read("a", justOne)
			expect(t, again(r.tx()), 1)
			expect(t, again(r.tx()), 0)
			r.tick(0)
			expect(t, r.letters("dead"), "1*2:max_deliveries")
			expect(t, r.group().Pending, 0)
		})
	}
}

func TestClaimsLeaveAWaitingEntryAlone(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{Backoff: []int64{500}})
	r.read("a", justOne)
	expect(t, show(r.tx().Nack("s", "g", "a", idsOf(1), NackOptions{})), "[1-0] <nil> ")
	r.tick(100)
	expect(t, r.read("b", ReadOptions{Claim: true}), "")
	claimed, _ := r.tx().AutoClaim("s", "g", "b", AutoClaimOptions{MinIdle: 1})
	expect(t, claimed.Claimed.Len(), 0)
	claimed, _ = r.tx().AutoClaim("s", "g", "b", AutoClaimOptions{})
	expect(t, claimed.Claimed.Len(), 1)
}

func TestReleaseUnderAPolicy(t *testing.T) {
	r := rigWithPolicy(t, 3, Policy{Backoff: []int64{50}, DeadLetter: "dead"})
	r.read("a", ReadOptions{})
	for i, blame := range []Blame{Failed, Unattempted, Fatal} {
		expect(t, show(r.tx().Release("s", "g", idsOf(uint64(i+1), uint64(i+1), 9), ReleaseOptions{Blame: blame})), "1 <nil> ")
	}
	expect(t, r.letters("dead"), "3*1:fatal")
	expect(t, r.read("b", ReadOptions{}), "2*0")
	r.tick(50)
	expect(t, r.read("b", ReadOptions{}), "1*1")
}

func TestNackAndTermNeedNoPolicy(t *testing.T) {
	r := rigWithPolicy(t, 2, Policy{})
	r.read("a", ReadOptions{})
	_, _ = r.tx().Nack("s", "g", "a", idsOf(1), NackOptions{Delay: new(int64(20))})
	_, _ = r.tx().Term("s", "g", "a", idsOf(2), "")
	expect(t, r.abandoned, 1)
	r.restart()
	r.tick(20)
	expect(t, r.read("b", ReadOptions{}), "1*1")
	expect(t, r.group().Pending, 1)
}

func TestMaxPendingStopsOnlyNewEntries(t *testing.T) {
	r := rigWithPolicy(t, 5, Policy{MaxPending: 2, AckWait: 100})
	expect(t, r.read("a", ReadOptions{}), "1 2")
	r.tick(100)
	expect(t, r.read("a", ReadOptions{}), "1*1 2*1")
	r.wakes(func() { _, _ = r.tx().Ack("s", "g", idsOf(1)) })
	expect(t, r.read("a", ReadOptions{}), "3")
}

func TestIdleConsumerExpires(t *testing.T) {
	r := rigWithPolicy(t, 10_000, Policy{ConsumerExpiry: 1000, MaxDeliveries: 2, DeadLetter: "dead"})
	expect(t, r.read("blocked", justOne), "1")
	r.blocked = "blocked"
	r.must(r.tx().Join("s", "g", "push", JoinOptions{}))
	r.read("idle", ReadOptions{})
	_, _ = r.tx().Claim("s", "g", "idle", idsOf(2), ClaimOptions{})
	r.tick(0)
	r.tick(999)
	r.read("busy", justOne)
	expect(t, r.group().Consumers, 4)
	r.wakes(func() { r.tick(1) })
	expect(t, r.letters("dead"), "2*2:max_deliveries")
	if g := r.group(); g.Consumers != 3 || g.Due != 9998 {
		t.Fatalf("got %+v", g)
	}
	expect(t, r.read("busy", justOne), "3*1")

	r.tick(5000)
	r.tx().Leave("s", "g", "push", Unattempted)
	r.tick(999)
	expect(t, r.group().Consumers, 2) // its idle time starts when it leaves
}

func TestPolicyThatMakesNoSenseIsRefused(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{DeadLetter: "t"})
	r.must(r.tx().CreateGroup("t", "g", GroupOptions{MakeStream: true}))
	r.must(r.tx().SetPolicy("t", "g", Policy{DeadLetter: "u"}))
	r.must(r.tx().CreateGroup("u", "g", GroupOptions{MakeStream: true}))
	before := r.dump()
	for text, p := range map[string]Policy{
		`loop: "u" to "u"`: {DeadLetter: "u"}, `loop: "u" to "s" to "t" to "u"`: {DeadLetter: "s"},
		"ack_wait cannot be negative": {AckWait: -1}, "backoff cannot be negative": {Backoff: []int64{1, -1}},
		"consumer_expiry may be at most": {ConsumerExpiry: MaxWait + 1}, "max_pending cannot be negative": {MaxPending: -1},
		"100 steps": {Backoff: make([]int64, 101)},
	} {
		refusedWith(t, r.tx().SetPolicy("u", "g", p), ErrInvalid, text)
	}
	refusedWith(t, r.tx().Rename("s", "t"), ErrInvalid, "loop")
	refusedWith(t, r.tx().Rename("s", "u"), ErrInvalid, "loop")
	refusedWith(t, r.configure(ConfiguredStream{Name: "new"}, configuredWith("u", Policy{DeadLetter: "s"})), ErrInvalid, "loop")
	expect(t, r.dump(), before)
}

func configuredWith(stream string, p Policy) ConfiguredStream {
	return ConfiguredStream{Name: stream, Groups: []ConfiguredGroup{{DeclaredGroup{Name: "g"}, p}}}
}

func TestConfiguredAndRunTimeSettings(t *testing.T) {
	r := newRig(t)
	configure := func(ackWait, maxEntries int64) {
		c := configuredWith("s", Policy{AckWait: ackWait})
		c.Retention.MaxEntries = maxEntries
		r.must(r.configure(c))
	}
	are := func(stream string, ackWait, maxEntries int64) {
		t.Helper()
		p, _ := r.tx().Policy(stream, "g")
		kept, _ := r.tx().Retention(stream)
		expect(t, [2]int64{p.AckWait, kept.MaxEntries}, [2]int64{ackWait, maxEntries})
	}
	set := func(ackWait, maxEntries int64) {
		r.must(errors.Join(r.tx().SetPolicy("s", "g", Policy{AckWait: ackWait}), r.tx().SetRetention("s", Retention{MaxEntries: maxEntries})))
		r.seal()
		r.evict()
	}
	configure(1, 1)
	r.tx().DeleteStream("s")
	are("s", 1, 1) // they belong to the name
	r.must(r.tx().Rename("s", "t"))
	are("s", 1, 1)
	are("t", 0, 0)

	set(2, 2)
	are("s", 2, 2)
	configure(1, 1)
	are("s", 1, 1)
	r.seal()
	r.evict()
	r.restart()
	configure(0, 0)
	are("s", 0, 0) // what came from a configuration goes with it

	set(3, 3)
	r.restart()
	configure(0, 0)
	are("s", 3, 3)
	r.must(r.tx().Rename("s", "t"))
	are("t", 3, 3) // these belong to the stream
}

func TestReadDiscardsABoundedNumberOfDeletedEntries(t *testing.T) {
	r := rigWithPolicy(t, maxDiscarded+2, Policy{})
	r.read("a", ReadOptions{})
	_, _ = r.tx().Trim("s", TrimOptions{By: ByMaxLen, MaxLen: 1})
	r.must(r.tx().SetPolicy("s", "g", Policy{AckWait: 10})) // which has not seen them go
	r.tick(10)
	expect(t, r.read("a", justOne), "")
	expect(t, r.group().Pending, 2)
	r.wakes(func() { r.tick(0) })
	expect(t, r.read("a", justOne), fmt.Sprint(maxDiscarded+2, "*1"))
}

func TestTakingOverAMemberCanGiveUpAllItsEntries(t *testing.T) {
	r := rigWithPolicy(t, 1, Policy{MaxDeliveries: 1, DeadLetter: "dead"})
	r.must(r.tx().Join("s", "g", "p", JoinOptions{Transient: true}))
	r.read("p", justOne)
	r.must(r.tx().Join("s", "g", "p", JoinOptions{}))
	r.tick(0)
	expect(t, r.letters("dead"), "1*1:max_deliveries")
	expect(t, show(r.tx().Outstanding("s", "g", "p")), "0 <nil> ")
}
