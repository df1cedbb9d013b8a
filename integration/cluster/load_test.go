package cluster

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// pace is the least time between two commands of a timeline's client, and between two attempts to connect.
const pace = 15 * time.Millisecond

// load is the work of clients that keep to one node each, and all that they have been told.
type load struct {
	t        *testing.T
	history  *checker.Checker
	timeline *checker.Timeline

	readers, writers clients
}

// clients are goroutines that stop together.
type clients struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// keep calls run again whenever its connection has failed.
func (c *clients) keep(t *testing.T, run func(context.Context) error) {
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancel(t.Context())
	}
	ctx := c.ctx
	c.running.Go(func() {
		for again := time.Tick(pace); ctx.Err() == nil; <-again {
			_ = run(ctx) // the history has what became of its requests
		}
	})
}

// stop waits for the replies that are due.
func (c *clients) stop() {
	if c.ctx != nil {
		c.cancel()
		c.running.Wait()
		c.ctx = nil
	}
}

func checkerOptions(seed uint64) checker.Options {
	return checker.Options{Seed: seed, Refusals: []string{"CLUSTERDOWN"}}
}

func newHistory(seed uint64) *checker.Checker { return checker.New(checkerOptions(seed)) }

// startLoad adds to history, and starts a timeline on the streams of that name.
func startLoad(t *testing.T, history *checker.Checker, name string, seed uint64, nodes []*clustertest.Node) *load {
	t.Helper()
	l := &load{t: t, history: history}
	testserver.Eventually(t, "the timeline's groups", func() bool {
		var err error
		l.timeline, err = checker.NewTimeline(nodes[0].Addr("resp"), name, checkerOptions(seed))
		return err == nil
	})
	for _, n := range nodes {
		addr := n.Addr("resp")
		l.readers.keep(t, func(ctx context.Context) error {
			return l.timeline.Run(ctx, addr, 2*pace, checker.Latest, checker.Latest, checker.Pending)
		})
	}
	l.write(nodes...)
	return l
}

// write gives each of some nodes its writers.
func (l *load) write(nodes ...*clustertest.Node) {
	for _, n := range nodes {
		addr := n.Addr("resp")
		l.writers.keep(l.t, func(ctx context.Context) error { return l.history.Run(ctx, addr, checker.Load{Clients: 1}) })
		l.writers.keep(l.t, func(ctx context.Context) error {
			return l.timeline.Run(ctx, addr, pace, checker.Append, checker.Append, checker.Deliver, checker.Deliver, checker.Ack, checker.Ack, checker.Ack)
		})
	}
}

// await returns once that many more of the timeline's appends have been acknowledged.
func (l *load) await(appends int) {
	l.t.Helper()
	enough := l.timeline.Answered(checker.Append) + appends
	testserver.Eventually(l.t, "appends to be acknowledged", func() bool { return l.timeline.Answered(checker.Append) >= enough })
}

func (l *load) stop() {
	l.writers.stop()
	l.readers.stop()
}

// verify fails the test if a promise was broken, or if some kind of command was never
// acknowledged. No request may still be on its way.
func (l *load) verify(n *clustertest.Node) {
	l.t.Helper()
	for _, kind := range []checker.Kind{checker.Append, checker.Deliver, checker.Ack} {
		if l.history.Count(0, kind, checker.Acknowledged) == 0 || l.timeline.Answered(kind) == 0 || l.timeline.Answered(checker.Latest) == 0 {
			l.t.Errorf("no %s or no read was acknowledged", kind)
		}
	}
	l.t.Logf("appends: %d acknowledged and %d unknown in the checker, %d acknowledged in the timeline",
		l.history.Count(0, checker.Append, checker.Acknowledged), l.history.Count(0, checker.Append, checker.Unknown), l.timeline.Answered(checker.Append))
	for name, verify := range map[string]func(string) error{"the checker": l.history.Verify, "Porcupine": l.timeline.Verify} {
		testserver.Eventually(l.t, "the state to be read", func() bool {
			err := verify(n.Addr("resp"))
			if errors.As(err, new(checker.Violations)) {
				l.t.Errorf("%s found:\n%v", name, err)
				return true
			}
			return err == nil
		})
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}
