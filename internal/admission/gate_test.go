package admission

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// crowd numbers the connections of one Gate from 0.
type crowd struct {
	*testing.T
	*Gate
	places  []*Place
	evicted []int
}

func withCrowd(t *testing.T, limits Limits, test func(*crowd)) {
	synctest.Test(t, func(t *testing.T) { test(&crowd{T: t, Gate: New(limits)}) })
}

func (c *crowd) add(count int, enter func(*Place, func()) bool) {
	c.Helper()
	for range count {
		p, n := new(Place), len(c.places)
		if c.places = append(c.places, p); !enter(p, func() { c.evicted = append(c.evicted, n) }) {
			c.Fatalf("connection %d was refused", n)
		}
	}
}

func (c *crowd) expectEvicted(want ...int) {
	c.Helper()
	if !slices.Equal(c.evicted, want) {
		c.Fatalf("%v were closed, want %v", c.evicted, want)
	}
}

func TestOldestStrangerGoesAndNeverAClient(t *testing.T) {
	withCrowd(t, Limits{Clients: 1, Strangers: 3, Total: 10, Spare: 2}, func(c *crowd) {
		c.add(3, c.Enter)
		if !c.places[0].Admit() || !c.Full() || c.places[1].Admit() {
			c.Fatal("there should be room for exactly one client")
		}
		c.add(3, c.Enter)
		c.expectEvicted(1, 2)
		c.places[0].Leave()
		c.places[0].Leave()
		if c.places[1].Admit() || !c.places[3].Admit() || c.places[4].Admit() {
			c.Fatal("the free place should go to one stranger that is still there")
		}
	})
}

func TestStrangerHasTimeToLogIn(t *testing.T) {
	withCrowd(t, Limits{Clients: 1, Strangers: 100, Total: 200, Spare: 2}, func(c *crowd) {
		c.add(100, c.Enter)
		first := c.places[0]
		time.AfterFunc(99*graceEach, func() { first.Admit() })
		c.add(1, c.Enter)
		c.expectEvicted()
		c.add(1, c.Enter)
		c.expectEvicted(1)
	})
}

func TestStrangerThatWaitsForATunnelHasTheLongestGrace(t *testing.T) {
	withCrowd(t, Limits{Clients: 1, Strangers: 2, Total: 10, Spare: 2}, func(c *crowd) {
		c.add(2, c.Enter)
		first, second := c.places[0], c.places[1]
		first.SetQueued(true)
		second.SetQueued(true)
		time.AfterFunc(mostGrace/2, func() { first.SetQueued(false) })
		time.AfterFunc(mostGrace/2+graceEach, func() { first.Relay() })
		c.add(1, c.Enter)
		c.expectEvicted()
		c.add(1, c.Enter)
		c.expectEvicted(1)
	})
}

func TestPasswordChecksAreSparedUnlessTheyAreTheMajority(t *testing.T) {
	withCrowd(t, Limits{Clients: 1, Strangers: 4, Total: 10, Spare: 2}, func(c *crowd) {
		c.add(4, c.Enter)
		c.places[0].Checking()
		c.add(1, c.Enter)
		c.places[2].Checking()
		failed := c.places[3].Checking()
		c.add(1, c.Enter)
		failed()
		c.add(1, c.Enter)
		c.expectEvicted(1, 0, 3)
	})
}

func TestLeaderClosesStrangersBeforeAFollowerIsFull(t *testing.T) {
	limits := Limits{Clients: 4, Strangers: 100, Total: 10, Spare: 2}
	withCrowd(t, limits, func(leader *crowd) {
		leader.add(7, leader.EnterPassed)
		leader.expectEvicted(0)
	})
	withCrowd(t, limits, func(follower *crowd) {
		follower.add(10, follower.Enter)
		for i, p := range follower.places {
			if p.Relay() != (i < 8) {
				follower.Fatalf("connection %d: 8 should be relayed", i)
			}
		}
		follower.places[5].EndRelay()
		follower.add(2, follower.Enter)
		follower.expectEvicted(5, 8)
	})
}

func TestLimitsLeaveTheReserve(t *testing.T) {
	for _, c := range []struct {
		node      Node
		openFiles int
		want      Limits
	}{
		{Node{20000, 5, false}, 1 << 20, Limits{20000, 20000, 1<<20 - 100, 128}},
		{Node{20000, 5, false}, 256, Limits{137, 20000, 156, 19}},
		{Node{2, 5, false}, 256, Limits{2, 128, 156, 19}},
		{Node{20000, 5, true}, 256, Limits{36, 20000, 54, 6}},
	} {
		if got, err := c.node.Limits(c.openFiles); err != nil || got != c.want {
			t.Errorf("%+v with %d files: %+v, %v; want %+v", c.node, c.openFiles, got, err, c.want)
		}
	}
	if _, err := (Node{20000, 5, false}).Limits(64); err == nil || !strings.Contains(err.Error(), "ulimit -n") {
		t.Errorf("with 64 files: %v", err)
	}
}
