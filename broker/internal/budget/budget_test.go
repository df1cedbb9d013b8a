package budget

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// crowd has clients that give up their memory when they are dropped.
type crowd struct {
	*Budget
	t     *testing.T
	mu    sync.Mutex
	names []string // of those that were dropped
}

func withCrowd(t *testing.T, run func(c *crowd)) {
	synctest.Test(t, func(t *testing.T) { run(&crowd{Budget: New(64 * mib), t: t}) })
}

func (c *crowd) client(name string, q Queued) (a *Account) {
	leave := func() {
		a.Cancel()
		a.SetQueued(Queued{})
		a.ShrinkInput(0)
	}
	a = c.NewAccount(func(string, bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.names = append(c.names, name)
		leave()
	})
	c.t.Cleanup(leave)
	a.SetQueued(q)
	return a
}

func (c *crowd) stalled(name string, own int) {
	c.client(name, Queued{Own: own}).Writing.Begin(time.Now())
}

// read has clients read steadily for a time of the simulated clock.
func read(d time.Duration, readers ...*Account) {
	for range d / checkEvery {
		for _, a := range readers {
			a.Writing.End(leastProgress)
			a.Writing.Begin(time.Now())
		}
		<-time.After(checkEvery)
		synctest.Wait()
	}
}

func (c *crowd) expectDropped(want ...string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Equal(c.names, want) {
		c.t.Fatalf("dropped %q, want %q", c.names, want)
	}
}

func (c *crowd) expectUsed(want int64) {
	c.t.Helper()
	if got, _ := c.Usage(); got != want {
		c.t.Fatalf("%d bytes are in use, want %d", got, want)
	}
}

func TestFurthestBehindOfThoseThatStallGoFirst(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		reader := c.client("reading", Queued{Own: 20 * mib, Live: true})
		c.client("awaiting a commit", Queued{Own: 20 * mib})
		c.stalled("least", 5*mib)
		c.stalled("most", 10*mib)
		c.stalled("middle", 9*mib)
		read(time.Minute, reader)
		c.expectDropped()

		c.stalled("one more", 6*mib)
		eased := c.Eased()
		read(time.Second, reader)
		<-eased
		c.expectDropped("most", "middle")
	})
}

func TestReadersCostNobodyTheConnection(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		c.stalled("paused", mib)
		read(time.Minute, c.client("a", Queued{Own: 50 * mib}), c.client("b", Queued{Own: 50 * mib}))
		c.expectDropped()
	})
}

func TestSubscribersThatNeverCatchUpAreDropped(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		a, b := c.client("a", Queued{Own: 30 * mib, Live: true}), c.client("b", Queued{Own: 40 * mib, Live: true})
		read(lateTime-time.Second, a, b)
		c.expectDropped()
		read(2*time.Second, a, b)
		c.expectDropped("b")
	})
}

func TestOneClientMayExceedTheLimit(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		a := c.client("large", Queued{Own: 100 * mib})
		if err := a.GrowInput(300 * mib); err != nil {
			t.Fatal(err)
		}
		a.Writing.Begin(time.Now())
		read(time.Minute)
		if c.expectDropped(); c.Tight() {
			t.Error("publishers wait for it")
		}
	})
}

func TestLargeRequestsTakeTurns(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		var senders sync.WaitGroup
		for range 100 {
			a := c.client("sender", Queued{})
			senders.Go(func() {
				for size := 2 * FreeInput; size <= 8*mib; size *= 2 {
					if !a.TryInput(size) && a.GrowInput(size) != nil {
						t.Error("a sender was refused")
					}
					if used, _ := c.Usage(); used > (64+8)*mib {
						t.Errorf("%d bytes are in use", used)
					}
					a.Reading.Begin(time.Now())
					<-time.After(stallTime / 2)
					a.Reading.End(size / 2)
				}
				a.ShrinkInput(0)
			})
		}
		senders.Wait()
		c.expectDropped()
		c.expectUsed(0)
	})
}

func TestShortRequestsDoNotWaitForSlowUploads(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		var slow []*Account
		for _, declared := range []int{8 * mib, mib / 2} {
			for range 500 {
				a := c.client("slow", Queued{})
				slow = append(slow, a)
				go func() {
					for size := 2 * FreeInput; size <= declared; size *= 2 {
						if !a.TryInput(size) && !a.TryReserve(size, declared) && a.GrowInput(size) != nil {
							return
						}
					}
				}()
				synctest.Wait()
			}
		}
		if a := c.client("short", Queued{}); a.TryInput(mib/8) || !a.TryReserve(mib/8, mib/8) {
			t.Error("a short request did not get its room from the reserve")
		} else {
			a.ShrinkInput(0)
		}
		if used, _ := c.Usage(); used > (64+8+8)*mib {
			t.Errorf("%d bytes are in use", used)
		}
		for _, a := range slow {
			a.Cancel()
		}
		synctest.Wait()
		for _, a := range slow {
			a.ShrinkInput(0)
		}
		if c.expectUsed(0); c.reserve != 0 {
			t.Errorf("%d bytes of the reserve are in use", c.reserve)
		}
	})
}

func TestPublishersWaitOnlyForMessages(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		c.client("slow with replies", Queued{Own: 40 * mib})
		c.client("likewise", Queued{Own: 40 * mib})
		subscriber, series := c.client("subscriber", Queued{Own: mib, Live: true}), new(Series)
		if !c.Tight() || c.Flooded() {
			t.Fatalf("tight: %v, flooded: %v", c.Tight(), c.Flooded())
		}
		series.Grow(c.Budget, 20*mib)
		for _, hold := range []func(n int){
			func(n int) { subscriber.SetQueued(Queued{Own: n * 20 * mib, Live: true}) },
			func(n int) { subscriber.SetQueued(Queued{Own: n * 20 * mib, Pushed: n * 20 * mib}) },
			func(n int) { series.Refer(c.Budget, 2*n-1) },
		} {
			if hold(1); !c.Flooded() {
				t.Fatal("publishers go on")
			}
			drained := c.Drained()
			hold(0)
			<-drained
		}
	})
}

func TestSharedMemoryCountsOnce(t *testing.T) {
	withCrowd(t, func(c *crowd) {
		block, series := make([]byte, mib), new(Series)
		var whole, part Pages
		whole.Add(block[:100])
		whole.Add(block[100:])
		part.Add(block[1000:200_000])
		series.Grow(c.Budget, 1000)
		references := []Shared{&whole, &part, series, series}
		for _, shared := range references {
			shared.Refer(c.Budget, +1)
		}
		series.Grow(c.Budget, 500)
		c.expectUsed(int64(whole.Size()) + 1500)
		for _, shared := range references {
			shared.Refer(c.Budget, -1)
		}
		c.expectUsed(0)
	})
}
