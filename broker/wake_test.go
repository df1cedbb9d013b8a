package broker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

const crowdSize = 50

// crowd records what a number of Feeds on the stream s do.
type crowd struct {
	t     *testing.T
	b     *adaptertest.Broker
	turns int
	got   []string // consumer:data, in order
	held  []core.ID
	ended int
}

func inCrowd(t *testing.T, test func(*crowd)) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) { test(&crowd{t: t, b: b}) })
}

func (c *crowd) feed(tx *broker.Tx, name string, source broker.Source) *broker.Feed {
	return tx.StartFeed(broker.FeedOptions{Source: source, Deliver: func(_ *broker.Tx, batch broker.Batch) {
		if c.turns++; batch.Err != nil {
			c.ended++
		}
		if batch.Gap != (core.ID{}) {
			c.got = append(c.got, name+":gap")
		}
		for _, e := range batch.Entries {
			data, _ := e.Field("data")
			c.got, c.held = append(c.got, name+":"+string(data)), append(c.held, e.ID)
		}
	}})
}

// each runs start crowdSize times, and forgets the turns that follow.
func (c *crowd) each(start func(tx *broker.Tx, name string) error) {
	c.b.Must(func(tx *broker.Tx) (err error) {
		for i := 0; i < crowdSize && err == nil; i++ {
			err = start(tx, fmt.Sprint(i))
		}
		return err
	})
	synctest.Wait()
	c.turns = 0
}

// join adds a member with a window of one.
func (c *crowd) join(tx *broker.Tx, group, name string) (*broker.Member, error) {
	m, err := tx.AddMember(broker.MemberOptions{Stream: "s", Group: group, Consumer: name, Window: 1})
	if err == nil {
		c.feed(tx, name, m)
	}
	return m, err
}

func (c *crowd) joinAll() (members []*broker.Member) {
	c.each(func(tx *broker.Tx, name string) error {
		m, err := c.join(tx, "g", name)
		members = append(members, m)
		return err
	})
	return members
}

// after checks who gets what because of a change, and that it takes few turns.
func (c *crowd) after(change func(*broker.Tx) error, got string, mostTurns int) {
	c.t.Helper()
	c.turns, c.got = 0, nil
	c.b.Must(change)
	synctest.Wait()
	if expect(c.t, fmt.Sprint(c.got), got); c.turns > mostTurns {
		c.t.Fatalf("there were %d turns, want at most %d", c.turns, mostTurns)
	}
}

func (c *crowd) ack(i int) func(*broker.Tx) error {
	return func(tx *broker.Tx) error {
		_, err := tx.Ack("s", "g", c.held[i:i+1])
		return err
	}
}

func addOn(subjects ...string) func(*broker.Tx) error {
	return func(tx *broker.Tx) (err error) {
		for i := 0; i < len(subjects) && err == nil; i++ {
			on := []byte(subjects[i])
			_, err = tx.Append("s", [][]byte{[]byte(core.SubjectField), on, []byte("data"), on}, core.AppendOptions{})
		}
		return err
	}
}

func TestAChangeWakesOnlyAsManyMembersAsItHasEntries(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		members := c.joinAll()
		c.after(add("s", "a"), "[0:a]", 2)
		c.after(add("s", "b", "c"), "[1:b 2:c]", 4)
		c.after(c.ack(0), "[]", 1)
		c.after(func(tx *broker.Tx) error {
			_, err := tx.Nack("s", "g", "1", c.held[1:2], core.NackOptions{})
			return err
		}, "[3:b]", 2)
		c.after(func(tx *broker.Tx) error { tx.RemoveMember(members[2], core.Failed); return nil }, "[4:c]", 3)
		c.after(func(tx *broker.Tx) error { _, err := c.join(tx, "g", "late"); return err }, "[]", 1)
		c.after(func(tx *broker.Tx) error { return tx.CreateGroup("s", "other", core.GroupOptions{}) }, "[]", 0)
		c.after(func(tx *broker.Tx) error { return tx.SetPolicy("s", "g", core.Policy{AckWait: 1000}) }, "[]", 1)
		c.b.Must(func(*broker.Tx) error { c.turns = 0; return nil }) // in a Tx, because timers run next
		time.Sleep(1500 * time.Millisecond)
		c.b.Must(func(*broker.Tx) error {
			expect(t, fmt.Sprint(len(c.got), c.turns < 8), "2 true")
			return nil
		})
	})
}

func TestFullMembersAreLeftAloneUntilTheyHaveRoomOrEnd(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		c.joinAll()
		c.each(func(tx *broker.Tx, name string) error { return add("s", name)(tx) })
		c.after(add("s", "a", "b"), "[]", 0)
		c.after(c.ack(7), "[7:a]", 2)
		c.after(func(tx *broker.Tx) error {
			_, err := tx.Claim("s", "g", "thief", c.held[8:9], core.ClaimOptions{})
			return err
		}, "[8:b]", 2)
		c.after(func(tx *broker.Tx) error { _, err := tx.DeleteConsumer("s", "g", "9"); return err }, "[]", 1)
		expect(t, c.ended, 1)
		c.after(func(tx *broker.Tx) error { return tx.DestroyGroup("s", "g") }, "[]", 2*crowdSize)
		expect(t, c.ended, crowdSize)
	})
}

func TestAMemberThatGetsRoomDoesNotOvertakeIdleOnes(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		c.b.Must(func(tx *broker.Tx) error { return tx.SetPolicy("s", "g", core.Policy{MaxPending: 1}) })
		c.joinAll()
		c.after(add("s", "a", "b"), "[0:a]", 2)
		c.after(c.ack(0), "[1:b]", 3)

		// The limit does not hold back a reader that needs no acknowledgements.
		c.after(func(tx *broker.Tx) error {
			c.feed(tx, "free", broker.GroupSource{Stream: "s", Reader: broker.Reader{Group: "g", Consumer: "free"}, NoAck: true})
			return nil
		}, "[]", 1)
		c.after(add("s", "c"), "[free:c]", 3)
	})
}

func TestAnEntryWakesOnlyTheFiltersThatMatch(t *testing.T) {
	starts := map[string]func(c *crowd, tx *broker.Tx, name string) error{
		"groups": func(c *crowd, tx *broker.Tx, name string) error {
			err := errors.Join(tx.CreateGroup("s", name, core.GroupOptions{}), tx.SetFilter("s", name, []string{"s." + name}))
			c.feed(tx, name, broker.GroupSource{Stream: "s", Reader: broker.Reader{Group: name, Consumer: "c"}})
			return err
		},
		"views": func(c *crowd, tx *broker.Tx, name string) error {
			view, err := tx.NewView("s", 1, []string{"s." + name})
			c.feed(tx, name, broker.ViewSource{View: view})
			return err
		},
		"tails": func(c *crowd, tx *broker.Tx, name string) error {
			tail, err := tx.NewTail(broker.TailOptions{Stream: "s", Filter: "s." + name})
			c.feed(tx, name, tail)
			return err
		},
	}
	for kind, start := range starts {
		t.Run(kind, func(t *testing.T) {
			inCrowd(t, func(c *crowd) {
				c.each(func(tx *broker.Tx, name string) error { return start(c, tx, name) })
				c.after(addOn("s.none"), "[]", 0)
				c.after(addOn("s.7", "s.none", "s.3", "s.7"), "[3:s.3 7:s.7 7:s.7]", 4)
				c.after(func(tx *broker.Tx) error { _, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen}); return err }, "[]", 0)
				c.after(addOn("s.9"), "[9:s.9]", 2)
				c.after(func(tx *broker.Tx) error { tx.DeleteStream("s"); return nil }, "[]", 3*crowdSize)
				expect(t, c.ended, crowdSize)
			})
		})
	}
}

func TestWaitingMembersFollowANewFilter(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		filter := func(filters ...string) {
			c.after(func(tx *broker.Tx) error { return tx.SetFilter("s", "g", filters) }, "[]", crowdSize)
		}
		c.joinAll()
		filter("s.a")
		c.after(addOn("s.a"), "[0:s.a]", 2)
		filter("s.b")
		c.after(addOn("s.a", "s.b"), "[1:s.b]", 2)
		filter()
		c.after(addOn("s.c"), "[2:s.c]", 2)
	})
}

// A pull that does not wait is answered in that turn.
func TestAFeedBehindIdleMembersLearnsThatASearchFoundNothing(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		c.joinAll()
		c.after(add("s", "a"), "[0:a]", 2)
		var searching []bool
		c.after(func(tx *broker.Tx) error {
			tx.StartFeed(broker.FeedOptions{
				Source:  broker.GroupSource{Stream: "s", Reader: broker.Reader{Group: "g", Consumer: "pull"}},
				Deliver: func(_ *broker.Tx, batch broker.Batch) { searching = append(searching, batch.Searching) },
			})
			return tx.SetPolicy("s", "g", core.Policy{OrderBy: core.SubjectField}) // the pending entry has no key yet
		}, "[]", 4)
		time.Sleep(time.Second)
		c.b.Must(func(*broker.Tx) error {
			expect(t, fmt.Sprint(searching[0], searching[len(searching)-1]), "true false")
			return nil
		})
	})
}

func TestIdleMembersAreServedOnceAColdBacklogIsLoaded(t *testing.T) {
	diskBubble(t, "memory: 256KiB", func(t *testing.T, b *onDisk) {
		expect(t, b.fill(500, "s"), nil)
		b.close()
		b.open()
		c := &crowd{t: t}
		b.must(func(tx *broker.Tx) error {
			err := tx.CreateGroup("s", "late", core.GroupOptions{Start: core.Position{End: true}})
			for i := 0; i < crowdSize && err == nil; i++ {
				_, err = c.join(tx, "late", fmt.Sprint(i))
			}
			return err
		})
		b.must(func(tx *broker.Tx) error { return tx.SetCursor("s", "late", core.Position{}) })
		synctest.Wait()
		expect(t, len(c.held), crowdSize)
	})
}

func TestFilteredTailSeesNoGapInEntriesThatItDidNotWant(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		tail, err := b.Tail(t.Context(), broker.TailOptions{Stream: "s", Filter: "s.mine"})
		expect(t, err, nil)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, err = tail.Next(ctx) }()
		synctest.Wait()
		b.Must(addOn("s.other"))
		b.Must(func(tx *broker.Tx) error { _, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen}); return err })
		cancel()
		synctest.Wait()
		expect(t, err, context.Canceled)
		b.Must(addOn("s.mine"))
		tailed, err := tail.Next(t.Context())
		expect(t, fmt.Sprint(len(tailed.Entries), tailed.Gap, err), "1 0-0 <nil>")
	})
}

// Whenever the broker is at rest, a member with room finds nothing if it is given a turn.
func TestNoMemberSleepsWhileThereIsAnEntryForIt(t *testing.T) {
	policies := []core.Policy{{}, {MaxPending: 3}, {OrderBy: core.SubjectField}, {AckWait: 300, Backoff: []int64{0, 100}, MaxDeliveries: 4, OrderBy: core.SubjectField, MaxPending: 4}}
	inCrowd(t, func(c *crowd) {
		random, members := rand.New(rand.NewPCG(1, 2)), map[string]*broker.Member{}
		for range 500 {
			name := fmt.Sprint(random.IntN(6))
			c.b.Must(func(tx *broker.Tx) (err error) {
				held, _ := tx.Pending("s", "g", core.PendingOptions{End: core.MaxID(), Consumer: &name, Count: 1})
				switch roll := random.IntN(20); {
				case roll < 4:
					err = addOn(fmt.Sprint("s.", random.IntN(4)), "s."+name)(tx)
				case roll < 6:
					members[name], err = c.join(tx, "g", name)
				case roll == 6 && members[name] != nil:
					tx.RemoveMember(members[name], core.Failed)
					delete(members, name)
				case roll == 7:
					err = tx.SetPolicy("s", "g", policies[random.IntN(len(policies))])
				case roll == 8:
					err = tx.SetFilter("s", "g", []string{"s.0", "s.1", "s.*"}[:random.IntN(4)])
				case roll == 9:
					_, err = tx.Trim("s", core.TrimOptions{By: core.ByMaxLen, MaxLen: 5})
				case len(held) > 0 && roll < 12:
					_, err = tx.Nack("s", "g", name, []core.ID{held[0].ID}, core.NackOptions{})
				case len(held) > 0:
					_, err = tx.Ack("s", "g", []core.ID{held[0].ID})
				}
				return err
			})
			time.Sleep(50 * time.Millisecond)
			synctest.Wait()
			c.after(func(tx *broker.Tx) error {
				for _, m := range members {
					tx.WakeMember(m)
				}
				return nil
			}, "[]", 2*len(members))
		}
		expect(t, len(c.held) > 100, true)
	})
}
