package simulation

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/testkit/checker"
)

const (
	// pace is the time between two requests of a client, and between its attempts to connect.
	pace = 100 * time.Millisecond
	// patience is how long a client waits for a reply.
	patience = 4 * time.Second
)

var clientIP = netip.MustParseAddr("10.0.1.1")

// load is all that the clients have been told. Each node has clients of its own, so most
// requests go through a follower's tunnel.
type load struct {
	history  *checker.Checker
	timeline *checker.Timeline
	running  sync.WaitGroup
}

func (l *load) appends() int { return l.timeline.Answered(checker.Append) }

func (l *load) countEvents(j *journal) {
	j.count(acknowledgedAppends, l.history.Count(0, checker.Append, checker.Acknowledged))
	j.count(unansweredAppends, l.history.Count(0, checker.Append, checker.Unknown))
	j.count(answeredReads, l.timeline.Answered(checker.Latest))
}

// start runs each client until stop is called, and runs it again whenever its connection has
// failed. Stop does not wait for the replies that are due.
func (l *load) start(clients ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	for _, run := range clients {
		l.running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pace) {
				_ = run(ctx) // the history has what became of its requests
			}
		})
	}
	return cancel
}

func (c *cluster) startLoad() {
	opts := checker.Options{Seed: c.plan.seed, Refusals: []string{"CLUSTERDOWN", "the disk is too full for a checkpoint"}, Patience: patience, Network: c.net.Boot(clientIP)}
	c.load.history = checker.New(opts)
	c.await("the timeline's groups", func() bool {
		var err error
		c.load.timeline, err = checker.NewTimeline(c.nodes[0].clientAddress(), "timeline", opts)
		return err == nil
	})
	if c.failed() {
		return
	}
	for _, n := range c.nodes {
		c.startClients(n)
	}
}

func (c *cluster) startClients(n *node) {
	n.stopReaders = c.load.start(func(ctx context.Context) error {
		return c.load.timeline.Run(ctx, n.clientAddress(), pace, checker.Latest, checker.Latest, checker.Pending)
	})
	c.startWriters(n)
}

func (c *cluster) startWriters(n *node) {
	if n.removed.Load() {
		return
	}
	n.stopWriters = c.load.start(func(ctx context.Context) error {
		return c.load.history.Run(ctx, n.clientAddress(), checker.Load{Clients: 1, Pause: pace})
	}, func(ctx context.Context) error {
		return c.load.timeline.Run(ctx, n.clientAddress(), pace, checker.Append, checker.Append, checker.Append, checker.Deliver, checker.Ack, checker.Ack)
	})
}

// stopLoad returns once every client has had its reply or given up.
func (c *cluster) stopLoad() {
	for _, n := range c.nodes {
		n.stopReaders()
		n.stopWriters()
	}
	c.load.running.Wait()
}
