package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// randomOperation returns one operation, made up with a look at r, that can be
// run on any rig. It returns results for show.
func randomOperation(random *rand.Rand, r *rig) func(*Tx) []any {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	s, g, c, other := pick("s", "s", "s", "t"), pick("g", "g", "h"), pick("a", "b", "c"), pick("s", "t")
	var last ID
	if stream := r.e.streams[s]; stream != nil {
		last = stream.last
	}
	near := func() ID { return ID{max(last.Ms, 12) - random.Uint64N(13), random.Uint64N(3)} }
	ids := []ID{near(), near(), near(), near()}
	n, flag, refs := random.Int64N(8), random.IntN(3) == 0, Refs(random.IntN(3))
	trim := TrimOptions{By: TrimBy(1 + random.IntN(2)), MaxLen: 4 * n, MinID: ids[0], Limit: random.Int64N(3) * 4, Refs: refs}
	add := AppendOptions{Choice: GenerateSeq, ID: ID{Ms: last.Ms + random.Uint64N(2)}}
	if random.IntN(8) == 0 {
		add.Trim = trim
	}
	if random.IntN(8) == 0 {
		add.Producer, add.Key = []byte(c), []byte(pick("", "1", "2"))
	}
	value := strings.Repeat("v", random.IntN(2)*random.IntN(12_000))
	all := func(results ...any) []any { return results }
	// No two groups share a dead-letter stream or make one, since the order of their timers is not fixed.
	held, key, dead := ids, pick("1", "2", "3", "4"), "none"
	if stream := r.e.streams[s]; stream != nil {
		dead = fmt.Sprint("dead-", stream.number, g)
		if group := stream.groups.get(g); group != nil {
			for id := range group.pending.From(sorted.Key{}) {
				held = append(held, ID(id))
			}
		}
	}
	policy := []Policy{
		{}, {AckWait: 300, MaxDeliveries: 2, DeadLetter: dead}, {OrderBy: "k", MaxPending: 6, DeadLetter: dead},
		{AckWait: 200, Backoff: []int64{0, 150}, MaxDeliveries: 4, DeadLetter: dead, OrderBy: "k"}, {MaxDeliveries: 3, OrderBy: SubjectField},
	}[random.IntN(5)]

	setPolicy := func(tx *Tx) []any { return all(tx.SetPolicy(s, g, policy), tx.CreateStream(dead)) }

	operations := []func(*Tx) []any{
		func(tx *Tx) []any { return all(tx.Trim(s, trim)) },
		func(tx *Tx) []any { return all(tx.Delete(s, ids, refs)) },
		func(tx *Tx) []any { return all(tx.AckAndDelete(s, g, ids, refs)) },
		func(tx *Tx) []any { return all(tx.Ack(s, g, ids)) },
		func(tx *Tx) []any { return all(tx.Release(s, g, ids, ReleaseOptions{Blame: Blame(refs), Force: flag})) },
		func(tx *Tx) []any { return all(tx.Claim(s, g, c, ids, ClaimOptions{MinIdle: n, Force: flag})) },
		func(tx *Tx) []any { return all(tx.AutoClaim(s, g, c, AutoClaimOptions{MinIdle: 3, Count: n})) },
		func(tx *Tx) []any { return all(tx.History(s, g, c, ids[0], n)) },
		func(tx *Tx) []any { return all(tx.Read(s, g, c, ReadOptions{Count: n, NoAck: flag})) },
		func(tx *Tx) []any { return all(tx.Read(s, g, c, ReadOptions{Count: n, Claim: flag, MinIdle: 500})) },
		func(tx *Tx) []any {
			return all(tx.Range(s, RangeOptions{Start: ids[0], End: ids[1], Count: n, Reverse: flag}))
		},
		func(tx *Tx) []any { return all(tx.Groups(s)) },
		func(tx *Tx) []any { return all(tx.CreateGroup(s, g, GroupOptions{Start: Position{End: flag}})) },
		func(tx *Tx) []any { return all(tx.SetCursor(s, g, Position{After: ids[0]})) },
		func(tx *Tx) []any { return all(tx.SetLastID(s, ids[0], LastIDOptions{MaxDeletedID: ID{0, 1}})) },
		func(tx *Tx) []any { return all(tx.Join(s, g, c, JoinOptions{Transient: flag})) },
		func(tx *Tx) []any { tx.Leave(s, g, c, Blame(refs)); return nil },
		func(tx *Tx) []any { return all(tx.Nack(s, g, c, held, NackOptions{})) },
		func(tx *Tx) []any { return all(tx.Extend(s, g, c, held)) },
		func(tx *Tx) []any { return all(tx.Hidden(s).Append([]byte(value))) },
		func(tx *Tx) []any {
			values, err := tx.Hidden(s).Read(uint64(n), n+1, 1<<30)
			if len(values) > 0 && flag {
				tx.Hidden(s).Remove(values[len(values)/2].Slot)
			}
			return all(values, err)
		},
		func(tx *Tx) []any { return all(tx.Term(s, g, c, held, other)) },
		func(tx *Tx) []any { return all(tx.Redrive(dead, RedriveOptions{End: MaxID(), Count: n})) },
		func(tx *Tx) []any {
			return all(tx.Delay(s, fields("f", value), DelayOptions{Delay: n * 100, Producer: add.Producer, Key: add.Key}))
		},
	}
	rare := []func(*Tx) []any{
		func(tx *Tx) []any { return all(tx.DeleteConsumer(s, g, c)) },
		func(tx *Tx) []any { return all(tx.DestroyGroup(s, g)) },
		func(tx *Tx) []any { return all(tx.Rename(s, other)) },
		func(tx *Tx) []any { return all(tx.Expire(s, tx.Now()+n*2000)) },
		func(tx *Tx) []any { return all(tx.Persist(s)) },
		setPolicy, setPolicy,
		func(tx *Tx) []any { return all(tx.SetRetention(dead, Retention{MaxEntries: 100 * n})) },
		func(tx *Tx) []any { return all(tx.SetIdempotency(s, Idempotency{Seconds: n, Keys: 2})) },
		func(tx *Tx) []any { return all(tx.SetState(c, g)) },
		func(tx *Tx) []any { return all(tx.SetFilter(s, g, []string{"k." + key, "k.1", other}[:n%4])) },
		func(tx *Tx) []any { return all(tx.SetFilter(s, g, []string{"k." + key})) },
		func(tx *Tx) []any { tx.Hidden(s).Drop(); return nil },
		func(tx *Tx) []any { tx.DeleteState(c); return nil },
		func(tx *Tx) []any { return randomImport(tx, "t", g, c, n) },
	}
	actions := []func(*Tx) []any{
		func(tx *Tx) []any { return all(tx.SetPaused(s, g, n < 2)) },
		func(tx *Tx) []any { return all(tx.Seek(s, g, SeekOptions{After: ids[0], DryRun: flag})) },
		func(tx *Tx) []any { return all(tx.Skip(s, g, ids, flag)) },
		func(tx *Tx) []any { return all(tx.GiveUp(s, g, ids, "", flag)) },
		func(tx *Tx) []any { return all(tx.RemoveConsumer(s, g, c, flag)) },
		func(tx *Tx) []any { return all(tx.Cut(s, CutOptions{Through: ids[0], MaxLen: 4 * n, DryRun: flag})) },
		func(tx *Tx) []any {
			return all(tx.Purge(s, PurgeOptions{Through: ids[0], DelayedThrough: uint64(8 * n), DryRun: n > 2}))
		},
	}
	switch roll := random.IntN(104); {
	case roll >= 100:
		return actions[random.IntN(len(actions))]
	case roll < 3:
		return rare[random.IntN(len(rare))]
	case roll < 30:
		return func(tx *Tx) []any {
			return all(tx.Append(s, fields("f", value, "k", key, SubjectField, "k."+key), add))
		}
	case roll < 45:
		return func(tx *Tx) []any { return all(tx.Append(s, fields("f", value, "k", key), add)) }
	}
	return operations[random.IntN(len(operations))]
}

// randomRetention is one of the kinds of limit, or none.
func randomRetention(seed uint64) *Retention {
	return &[]Retention{
		{}, {}, {}, {MaxEntries: 12}, {MaxBytes: 40_000, KeepUnacked: true}, {DropAcked: true},
		{MaxEntries: 15, RefuseWhenFull: true, DropAcked: true}, {MaxAge: 9000, KeepUnacked: true},
	}[seed%8]
}

// someFiles picks block files for a checkpoint to empty.
func someFiles(random *rand.Rand, r *rig) (move []uint64) {
	for _, f := range r.manifest.Files {
		if random.IntN(20) == 0 {
			move = append(move, f.Number)
		}
	}
	return move
}

// TestColdAndReplayedEnginesAgree runs the same operations on an Engine that
// keeps everything in memory, one whose blocks are always cold or on their way
// to a file, and one that is rebuilt from checkpoint and log again and again. A
// fourth only applies the first's batches.
func TestColdAndReplayedEnginesAgree(t *testing.T) {
	testserver.SkipIfShort(t)
	useSmallParts(t)
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			hot, cold, replayed, follower := newRig(t), newRig(t), newRig(t), newRig(t)
			retain := func(r *rig) { r.tx().Retain("s", *randomRetention(seed)) }
			retain(hot)
			retain(cold)
			retain(replayed)
			finish, limited := func() {}, randomRetention(seed).excess(1<<40, 1<<40).any()
			for step := range 1500 {
				operation, pause := randomOperation(random, hot), random.Int64N(50)
				var want string
				for _, r := range []*rig{hot, cold, replayed} {
					r.loadsInside = 0
					r.tick(pause)
					results := operation(r.tx())
					// An append's own trim comes after the room that a limit makes, and may load then.
					if _, appended := append(results, nil)[0].(ID); r.loadsInside > 0 && (!appended || !limited) {
						t.Fatalf("step %d loaded a block inside the lock", step)
					}
					if got := show(results...); r == hot {
						want = got
					} else if got != want {
						t.Fatalf("step %d: got %.300s, want %.300s", step, got, want)
					}
				}
				if step%100 == 99 {
					for _, r := range []*rig{hot, cold, replayed} {
						retain(r) // a restart sweeps at once, so the other engines must too
						for _, s := range r.e.streams {
							if r.e.planSweep(s, 1); s.deferred != nil {
								s.deferred.appends = appendQueue{} // and tries a full stream again
								r.e.reschedule(s.deferred)
							}
						}
					}
				}
				follower.now = hot.now
				follower.log = append(follower.log, hot.seal())
				follower.must(follower.e.Apply(follower.log[step]))
				cold.seal()
				replayed.seal()
				if seed%3 == 0 || step%7 == 0 {
					finish()
					_, finish = cold.startPlan(someFiles(random, cold))
					follower.evict()
				}
				if random.IntN(40) == 0 {
					replayed.evict(someFiles(random, replayed)...)
				}
				if step%100 == 99 {
					replayed.restart()
					retain(replayed)
				}
			}
			finish()
			for _, r := range []*rig{cold, replayed, follower} {
				expect(t, r.dump(), hot.dump())
				r.restart()
				expect(t, r.dump(), hot.dump())
			}
			expect(t, cold.dropped, hot.dropped)
			if cold.loads == 0 {
				t.Fatal("no block was ever cold")
			}
		})
	}
}

// TestOthersMayRunWhileBlocksLoad runs other operations and timed work during every block
// load, including the loads of transactions and of timed work.
func TestOthersMayRunWhileBlocksLoad(t *testing.T) {
	testserver.SkipIfShort(t)
	useSmallParts(t)
	for seed := range uint64(24) {
		random, r := rand.New(rand.NewPCG(seed, 3)), newRig(t)
		for range 1000 {
			r.meanwhile = func() {
				for range 3 {
					show(randomOperation(random, r)(r.tx())...)
				}
				r.tick(0)
			}
			tx, operations := r.tx(), []func(*Tx) []any{randomOperation(random, r), randomOperation(random, r)}[random.IntN(2):]
			if len(operations) > 1 {
				tx.Prefetch(len(operations), func(i int) { operations[i](tx) })
			}
			for _, operation := range operations {
				show(operation(tx)...)
			}
			r.tick(random.Int64N(80))
			if r.meanwhile = nil; random.IntN(3) == 0 {
				r.seal()
				r.evict()
			}
		}
		want := r.dump()
		r.restart()
		expect(t, r.dump(), want)
	}
}

func TestUnreadableBlockChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	r, damage, refused := newRig(t), errors.New("damaged"), 0
	for range 3000 {
		operation := randomOperation(random, r)
		r.evict()
		r.loadErr = damage
		results := operation(r.tx())
		r.loadErr = nil
		if len(results) > 0 && results[len(results)-1] == any(damage) {
			refused++
			expect(t, len(r.e.batch), 0)
			operation(r.tx())
		}
		r.seal()
	}
	if refused < 100 {
		t.Fatalf("only %d operations met the damage", refused)
	}
}

func FuzzApply(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20 {
		r := newRig(f)
		r.fill(5)
		for range 30 {
			randomOperation(random, r)(r.tx())
		}
		if batch := r.seal(); len(batch) < 20_000 {
			f.Add(batch)
		}
	}
	r := newRig(f)
	r.fill(0)
	r.must(r.tx().SetPolicy("s", "g", Policy{OrderBy: "k", Backoff: []int64{1}, DeadLetter: "dead"}))
	r.keyed("a", "a", "b")
	r.read("a", ReadOptions{})
	r.term("a", 1)
	r.redrive()
	_, _ = r.tx().Nack("s", "g", "a", idsOf(3), NackOptions{})
	r.delay("v", DelayOptions{Producer: []byte("p")})
	r.tick(1)
	f.Add(r.seal())
	f.Fuzz(func(t *testing.T, batch []byte) {
		a, b := newRig(t), newRig(t)
		if a.e.Apply(batch) == nil {
			b.must(b.e.Apply(batch))
			expect(t, a.dump(), b.dump())
		}
	})
}
