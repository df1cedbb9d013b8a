package core

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func useSmallParts(t *testing.T) {
	was := partItems
	partItems = 1
	t.Cleanup(func() { partItems = was })
}

// idSet is the IDs that pass some test.
type idSet map[ID]bool

func (s idSet) count(pick func(ID) bool) (n int64) {
	for id := range s {
		n += int64(one(pick(id)))
	}
	return n
}

func (s idSet) String() string { return fmt.Sprint(slices.SortedFunc(maps.Keys(s), ID.Compare)) }

// standing sorts the entries of a group by looking at each in turn.
type standing struct{ live, matching, undelivered, pending, abandoned idSet }

func (r *rig) standing(g *group) standing {
	st := standing{idSet{}, idSet{}, idSet{}, idSet{}, idSet{}}
	entries, err := r.tx().Range(g.stream.name, RangeOptions{End: MaxID()})
	r.must(err)
	for e, err := range entries.All() {
		r.must(err)
		matches := g.filter == nil || (*g.filter.test)(e.fields)
		for set, is := range map[*idSet]bool{
			&st.live: true, &st.matching: matches, &st.abandoned: g.abandoned.Has(e.Ordinal),
			&st.undelivered: matches && g.cursor.Less(e.ID) || g.held.Has(e.Ordinal),
		} {
			if is {
				(*set)[e.ID] = true
			}
		}
	}
	for id := range g.pending.From(sorted.Key{}) {
		st.pending[ID(id)] = true
	}
	return st
}

func (st standing) owes(id ID) bool { return st.undelivered[id] || st.pending[id] || st.abandoned[id] }

// twice makes a dry run and then the real one, which must give the same result.
func twice[T any](r *rig, action func(tx *Tx, dryRun bool) (T, error)) T {
	r.t.Helper()
	r.seal()
	predicted, err := action(r.tx(), true)
	r.must(err)
	expect(r.t, len(r.e.batch), 0)
	result, err := action(r.tx(), false)
	r.must(err)
	expect(r.t, show(result), show(predicted))
	return result
}

// TestActionsDoWhatTheyReport takes the states that random operations leave, and compares each action's
// figures and outcome with a count of the entries one by one.
func TestActionsDoWhatTheyReport(t *testing.T) {
	testserver.SkipIfShort(t)
	useSmallParts(t)
	did := map[string]int64{}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 7)), newRig(t)
			for range 60 {
				for range 40 {
					show(randomOperation(random, r)(r.tx())...)
					r.tick(random.Int64N(50))
				}
				if r.seal(); random.IntN(2) == 0 {
					r.evict()
				}
				if s := r.e.streams["s"]; s != nil && len(s.groups) > 0 && !s.importing && s.expiresAt == 0 {
					c := actionCheck{rig: r, g: s.groups[0], at: ID{max(s.last.Ms, 8) - random.Uint64N(9), []uint64{0, 1, math.MaxUint64}[random.IntN(3)]}, did: did}
					c.was = r.standing(c.g)
					[]func(){c.seek, c.seek, c.skip, c.skip, c.purge, c.cut, c.edit}[random.IntN(7)]()
				}
			}
		})
	}
	if len(did) != 9 || slices.Min(slices.Collect(maps.Values(did))) < 20 {
		t.Fatalf("the runs were too tame: %v", did)
	}
}

type actionCheck struct {
	*rig
	g   *group
	was standing
	at  ID
	did map[string]int64
}

func (c *actionCheck) upTo(id ID) bool { return !c.at.Less(id) }

func (c *actionCheck) seek() {
	was, cursor, lost := c.was, c.g.cursor, c.g.trimmedUnread()
	c.at = lower(c.at, c.g.stream.last)
	forward := was.live.count(func(id ID) bool { return c.upTo(id) && cursor.Less(id) }) > 0
	result := twice(c.rig, func(tx *Tx, dryRun bool) (Sought, error) {
		return tx.Seek("s", c.g.name, SeekOptions{After: c.at, DryRun: dryRun})
	})
	now, undelivered, pending := c.standing(c.g), idSet{}, maps.Clone(was.pending)
	for id := range was.live {
		if c.upTo(id) && was.undelivered[id] && !forward || !c.upTo(id) && was.matching[id] {
			undelivered[id] = true
		}
	}
	maps.DeleteFunc(pending, func(id ID, _ bool) bool { return c.upTo(id) && forward || !c.upTo(id) && was.matching[id] })
	expect(c.t, now.undelivered.String(), undelivered.String())
	expect(c.t, now.pending.String(), pending.String())
	// Only a cursor that was set back can leave a pending entry to be delivered anew, or beyond it. The figure does not look those up.
	if !forward {
		expect(c.t, result.Skipped, 0)
		c.did["kept"] += was.undelivered.count(c.upTo) + was.pending.count(c.upTo)
	} else if was.pending.count(func(id ID) bool { return c.upTo(id) && (cursor.Less(id) || was.undelivered[id]) }) == 0 {
		expect(c.t, result.Skipped, was.undelivered.count(c.upTo)+was.pending.count(c.upTo))
	}
	expect(c.t, result.Replayed, was.matching.count(func(id ID) bool { return !c.upTo(id) && !cursor.Less(id) && !was.undelivered[id] }))
	expect(c.t, c.g.trimmedUnread(), lost)
	c.did["skipped"] += result.Skipped
	c.did["replayed"] += result.Replayed
}

func (c *actionCheck) skip() {
	named := idSet{c.at: true, c.g.stream.last: true, {Ms: c.at.Ms - 1}: true}
	result := twice(c.rig, func(tx *Tx, dryRun bool) (Settled, error) {
		return tx.Skip("s", c.g.name, slices.Collect(maps.Keys(named)), dryRun)
	})
	expect(c.t, int64(result.Count), named.count(c.was.owes))
	expect(c.t, result.Count+len(result.NotFound), len(named))
	c.did["skipped undelivered"] += c.was.undelivered.count(func(id ID) bool { return named[id] })
	for _, set := range []idSet{c.was.undelivered, c.was.pending, c.was.abandoned} {
		maps.DeleteFunc(set, func(id ID, _ bool) bool { return named[id] })
	}
	now := c.standing(c.g)
	expect(c.t, fmt.Sprint(now.undelivered, now.pending, now.abandoned), fmt.Sprint(c.was.undelivered, c.was.pending, c.was.abandoned))
}

// removal returns a function that describes the entries that have left the stream since.
func (c *actionCheck) removal() func() (Removal, idSet) {
	needed := idSet{}
	for _, g := range c.g.stream.groups {
		st := c.standing(g)
		for id := range st.live {
			needed[id] = needed[id] || st.owes(id)
		}
	}
	return func() (r Removal, live idSet) {
		live = c.standing(c.g).live
		for id := range c.was.live {
			if !live[id] {
				r = Removal{r.Entries + 1, r.Unacked + int64(one(needed[id])), higher(r.Through, id)}
			}
		}
		return r, live
	}
}

func (c *actionCheck) purge() {
	removal, lost, pending := c.removal(), c.g.trimmedUnread(), int64(0)
	c.at = lower(c.at, c.g.stream.last)
	for _, g := range c.g.stream.groups {
		pending += c.standing(g).pending.count(c.upTo)
	}
	info, _ := c.tx().Stream("s")
	result := twice(c.rig, func(tx *Tx, dryRun bool) (Purged, error) {
		return tx.Purge("s", PurgeOptions{c.at, math.MaxUint64, dryRun})
	})
	removed, live := removal()
	removed.Through = c.at
	expect(c.t, result, Purged{removed, pending, info.Delayed, result.DelayedThrough})
	expect(c.t, removed.Entries, c.was.live.count(c.upTo))
	info, _ = c.tx().Stream("s")
	expect(c.t, live.count(c.upTo)+c.standing(c.g).pending.count(c.upTo)+info.Delayed, 0)
	expect(c.t, int64(c.g.pending.Len()), int64(len(c.was.pending))-c.was.pending.count(c.upTo))
	expect(c.t, c.g.trimmedUnread(), lost)
	c.did["purged"] += result.Entries
	c.did["purged pending"] += result.Pending
}

func (c *actionCheck) cut() {
	removal := c.removal()
	result := twice(c.rig, func(tx *Tx, dryRun bool) (Removal, error) { return tx.Cut("s", CutOptions{c.at, 3, dryRun}) })
	removed, _ := removal()
	expect(c.t, result, removed)
	expect(c.t, result.Entries, max(min(c.was.live.count(c.upTo), int64(len(c.was.live))-3), 0))
	c.did["cut"] += result.Entries
}

func (c *actionCheck) edit() {
	removal, to := c.removal(), randomRetention(3+c.at.Ms%5)
	to.MaxAge /= 10
	result := twice(c.rig, func(tx *Tx, dryRun bool) (Removal, error) {
		return tx.EditStream("s", StreamSettings{Retention: to}, dryRun)
	})
	for more := true; more; more = c.g.stream.sweptTo != 0 {
		c.must(c.tx().sweep(c.g.stream))
	}
	removed, _ := removal()
	removed.Through = ID{}
	expect(c.t, result, removed)
	c.must(c.tx().SetRetention("s", Retention{}))
	c.did["edit removed"] += result.Entries
	c.did["edit removed unacked"] += result.Unacked
}

func (r *rig) pause(paused bool) {
	r.t.Helper()
	changed, err := r.tx().SetPaused("s", "g", paused)
	r.must(err)
	expect(r.t, changed, true)
}

func TestAPauseUsesUpNothing(t *testing.T) {
	r := newRig(t)
	r.fill(4)
	r.must(r.tx().SetPolicy("s", "g", Policy{AckWait: 100, MaxDeliveries: 2, DeadLetter: "dead", ConsumerExpiry: 500}))
	expect(t, r.read("a", ReadOptions{Count: 3}), "1 2 3")
	r.pause(true)
	_, err := r.tx().Nack("s", "g", "a", idsOf(2), NackOptions{})
	r.must(err)
	for _, reopen := range []func(){func() {}, r.restart, func() { r.seal(); r.evict(); r.restart() }} {
		reopen()
		r.tick(10_000)
		claimed, _ := r.tx().Claim("s", "g", "b", idsOf(1, 2, 4), ClaimOptions{Force: true})
		auto, _ := r.tx().AutoClaim("s", "g", "b", AutoClaimOptions{})
		expect(t, r.read("b", ReadOptions{Claim: true})+show(claimed, auto.Claimed), "")
		expect(t, r.e.MayDeliver("s", "g", ReadOptions{}, r.now), false)
		own, _ := r.tx().History("s", "g", "a", ID{}, 0)
		expect(t, own.Len(), 2)
		used, _ := r.tx().LastUsed("s", "g")
		expect(t, show(used, r.group().Paused, r.group().Consumers, r.group().Pending), show(r.now, true, 2, 3))
	}
	acked, _ := r.tx().Ack("s", "g", idsOf(3))
	expect(t, acked, 1)
	r.tick(10_000)
	r.pause(false)
	r.tick(0)
	expect(t, r.group().Consumers, 2)
	expect(t, r.read("b", ReadOptions{}), "1*1 2*1 4")
	r.seal()
	r.evict()
	r.restart()
	expect(t, r.group().Paused, false)
}

func TestAPauseWithADeadline(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	pauseFor := func(ms int64) {
		_, err := r.tx().PauseUntil("s", "g", r.now+ms)
		r.must(err)
	}
	pauseFor(1000)
	until := r.now + 1000
	for _, reopen := range []func(){r.restart, func() { r.seal(); r.evict(); r.restart() }} {
		reopen()
		r.tick(400)
		expect(t, show(r.tx().ResumesAt("s", "g"))+r.read("a", ReadOptions{}), show(until, nil))
	}
	r.tick(200)
	expect(t, r.read("a", ReadOptions{Count: 1}), "1")

	pauseFor(1000)
	r.pause(true) // an operator's pause has no end
	r.tick(5000)
	expect(t, show(r.tx().ResumesAt("s", "g"))+r.read("a", ReadOptions{}), show(0, nil))
	pauseFor(0)
	expect(t, r.read("a", ReadOptions{}), "2")
}

func TestSeekDoesNotAcknowledgeForAWorkQueue(t *testing.T) {
	r := newRig(t)
	r.fill(4)
	r.must(r.tx().SetRetention("s", Retention{DropAcked: true}))
	r.read("a", ReadOptions{})
	result, err := r.tx().Seek("s", "g", SeekOptions{After: ID{Ms: 2}, MaxSkipped: new(int64(2))})
	expect(t, show(result, err), show(Sought{ID{Ms: 2}, 2, 2}, nil))
	r.tick(1000)
	_, err = r.tx().Seek("s", "g", SeekOptions{})
	r.must(err)
	expect(t, r.read("a", ReadOptions{}), "1 2 3 4")
}

func TestARewindSkipsNothing(t *testing.T) {
	r := newRig(t)
	r.fill(6)
	_, err := r.tx().Skip("s", "g", idsOf(5), false)
	r.must(err)
	expect(t, r.read("a", ReadOptions{Count: 1}), "1")
	for _, replayed := range []int64{1, 0} { // a repeated request changes nothing
		result, err := r.tx().Seek("s", "g", SeekOptions{After: ID{Ms: 3}})
		expect(t, show(result, err), show(Sought{ID{Ms: 3}, 0, replayed}, nil))
		r.restart()
	}
	expect(t, r.group().Pending, 1)
	expect(t, r.read("b", ReadOptions{}), "2 3 4 5 6")

	r.must(r.tx().SetCursor("s", "g", Position{})) // between a rewind's dry run and its confirmation
	_, err = r.tx().Seek("s", "g", SeekOptions{After: ID{Ms: 3}, MaxSkipped: new(int64)})
	expect(t, errors.Is(err, ErrInvalid), true)
	expect(t, r.group().Cursor, ID{})
}

func TestASeekKeepsWhatIsDeliveredBetweenItsParts(t *testing.T) {
	useSmallParts(t)
	for _, after := range []ID{{}, MaxID()} {
		r := newRig(t)
		r.fill(6)
		r.read("a", ReadOptions{})
		r.meanwhile = func() {
			var other Tx
			r.e.Begin(&other, r.now)
			r.must(other.SetCursor("s", "g", Position{}))
			_, err := other.Read("s", "g", "b", ReadOptions{})
			r.must(err)
		}
		_, err := r.tx().Seek("s", "g", SeekOptions{After: after})
		r.must(err)
		expect(t, r.group().Pending, 6)
	}
}

// redriveAll gives up the group's next n entries, and redrives them.
func (r *rig) redriveAll(n int) {
	r.must(r.tx().SetPolicy("s", "g", Policy{DeadLetter: "dead"}))
	for first := 1; first <= n; first += maxRedrive {
		var ids []ID
		for ms := first; ms < min(first+maxRedrive, n+1); ms++ {
			ids = append(ids, ID{Ms: uint64(ms)})
		}
		_, err := r.tx().GiveUp("s", "g", ids, "", false)
		r.must(err)
		redriven, err := r.tx().Redrive("dead", RedriveOptions{End: MaxID()})
		expect(r.t, show(redriven.Count, err), show(len(ids), nil))
		r.seal()
	}
}

func TestPurgeKeepsWhatWasRedrivenAfterItsDryRun(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	seen, err := r.tx().Purge("s", PurgeOptions{MaxID(), math.MaxUint64, true})
	r.must(err)
	r.redriveAll(1)
	_, err = r.tx().Purge("s", PurgeOptions{Through: seen.Through, DelayedThrough: seen.DelayedThrough})
	r.must(err)
	expect(t, r.read("a", ReadOptions{}), "1*0")
}

func TestASweepInPartsReturnsForWhatWasFreedBehindIt(t *testing.T) {
	useSmallParts(t)
	r := newRig(t)
	r.fill(10)
	r.read("a", ReadOptions{NoAck: true})
	r.must(r.tx().CreateGroup("s", "slow", GroupOptions{}))
	_, err := r.tx().Read("s", "slow", "a", ReadOptions{Count: 2})
	r.must(err)
	_, err = r.tx().Read("s", "slow", "a", ReadOptions{NoAck: true})
	r.must(errors.Join(err, r.tx().SetRetention("s", Retention{DropAcked: true})))
	r.tick(1)
	r.tick(1)
	expect(t, r.e.streams["s"].entries.Len(), 8)
	r.must(r.tx().DestroyGroup("s", "slow"))
	for range 10 {
		r.tick(ackedSweepDelay)
	}
	expect(t, r.e.streams["s"].entries.Len(), 0)
}

func TestAnErrorNamesTheBadSubject(t *testing.T) {
	_, err := newRig(t).tx().AddStream("new", StreamSettings{Subjects: []string{"good", "a..b"}})
	expect(t, strings.HasPrefix(err.Error(), `subject "a..b": token 2`), true)
}

func TestRemoveConsumerPassesItsEntriesOn(t *testing.T) {
	useSmallParts(t)
	for policy, want := range map[*Policy]string{{}: "1*1 2*1 3*1 4", {MaxDeliveries: 1, DeadLetter: "dead"}: "1*0 2*0 3*0 4"} {
		for _, push := range []bool{false, true} {
			r := newRig(t)
			r.fill(4)
			if r.must(r.tx().SetPolicy("s", "g", *policy)); push {
				r.must(r.tx().Join("s", "g", "a", JoinOptions{}))
			}
			r.read("a", ReadOptions{Count: 3})
			expect(t, twice(r, func(tx *Tx, dryRun bool) (int, error) { return tx.RemoveConsumer("s", "g", "a", dryRun) }), 3)
			_, err := r.tx().RemoveConsumer("s", "g", "a", false)
			expect(t, errors.Is(err, ErrNoConsumer), true)
			expect(t, r.read("b", ReadOptions{}), want)
		}
	}
}

func TestPurgeKeepsWhatCameAfterItsDryRun(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	r.delay("old", DelayOptions{Delay: 200})
	seen, err := r.tx().Purge("s", PurgeOptions{MaxID(), math.MaxUint64, true})
	r.must(err)
	r.delay("new", DelayOptions{Delay: 100})
	_, err = r.tx().Append("s", fields("n", "v"), AppendOptions{Choice: GivenID, ID: ID{Ms: 3}})
	r.must(err)
	result, err := r.tx().Purge("s", PurgeOptions{Through: seen.Through, DelayedThrough: seen.DelayedThrough})
	expect(t, show(result, err), show(seen, nil))
	r.tick(300)
	expect(t, r.read("a", ReadOptions{}), "3 1300")
}

// BenchmarkActions reports the longest hold of the lock on a million entries, of which nine in ten are pending.
func BenchmarkActions(b *testing.B) {
	const n = 1_000_000
	for name, action := range map[string]func(*Tx){
		"seek":          func(tx *Tx) { _, _ = tx.Seek("s", "g", SeekOptions{After: ID{Ms: n / 2}}) },
		"seek redriven": func(tx *Tx) { _, _ = tx.Seek("s", "g", SeekOptions{After: ID{Ms: n / 2}}) },
		"end redriven":  func(tx *Tx) { _, _ = tx.Seek("s", "g", SeekOptions{After: MaxID()}) },
		"drop_acked": func(tx *Tx) {
			_, _ = tx.EditStream("s", StreamSettings{Retention: &Retention{DropAcked: true}}, false)
			for s := tx.find("s"); s.sweepAt != 0; tx.e.blocks.Unlocked(func() {}) {
				_ = tx.sweep(s)
			}
		},
		"purge":           func(tx *Tx) { _, _ = tx.Purge("s", PurgeOptions{Through: MaxID()}) },
		"purge half":      func(tx *Tx) { _, _ = tx.Purge("s", PurgeOptions{Through: ID{Ms: n / 2}}) },
		"cut":             func(tx *Tx) { _, _ = tx.Cut("s", CutOptions{Through: MaxID()}) },
		"edit":            func(tx *Tx) { _, _ = tx.EditStream("s", StreamSettings{Retention: &Retention{MaxEntries: 1}}, false) },
		"skip":            func(tx *Tx) { _, _ = tx.Skip("s", "idle", idsOf(n), false) },
		"remove consumer": func(tx *Tx) { _, _ = tx.RemoveConsumer("s", "g", "a", false) },
	} {
		b.Run(name, func(b *testing.B) {
			var longest time.Duration
			for range b.N {
				b.StopTimer()
				r := newRig(b)
				r.fill(n)
				r.must(errors.Join(r.tx().CreateGroup("s", "idle", GroupOptions{}), r.tx().SetPolicy("s", "g", Policy{AckWait: 1000})))
				if strings.HasSuffix(name, "redriven") {
					r.redriveAll(n)
				}
				_, err := r.tx().Read("s", "g", "a", ReadOptions{Count: n / 10 * 9})
				if r.must(err); name == "drop_acked" { // of every second entry
					r.must(r.tx().DestroyGroup("s", "idle"))
					for ms := uint64(1); ms < n; ms += 2 {
						_, _ = r.tx().Ack("s", "g", []ID{{Ms: ms}})
					}
				}
				r.tick(0)
				b.StartTimer()
				since := time.Now()
				var released func()
				released = func() { longest, since, r.meanwhile = max(longest, time.Since(since)), time.Now(), released }
				r.meanwhile = released
				action(r.tx())
				released()
			}
			b.ReportMetric(float64(longest.Microseconds())/1000, "longest-hold-ms")
		})
	}
}
