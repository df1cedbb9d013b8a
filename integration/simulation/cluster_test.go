package simulation

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/simnet"
)

const (
	// pollEvery is the time between two looks at the cluster.
	pollEvery = 50 * time.Millisecond
	// recoveryTime is how long a cluster without faults may take to do what is expected of it.
	recoveryTime = time.Minute
)

// cluster is one run. The first block of fields is for any goroutine, and the rest for the run's own.
type cluster struct {
	t       *testing.T
	plan    plan
	net     *simnet.Net
	journal *journal
	running sync.WaitGroup

	random *rand.Rand
	nodes  []*node
	load   load
	// changes are the changes of members that have yet to finish. Only the first is under way.
	changes []*change
	// changedAt is a commit index that includes the last finished change. A leader behind it is out of date.
	changedAt uint64
}

func newCluster(t *testing.T, p plan) *cluster {
	c := &cluster{t: t, plan: p, net: simnet.New(p.seed), journal: newJournal(), random: rand.New(rand.NewPCG(p.seed, 1))}
	c.journal.note("%v", p)
	for range p.nodes {
		c.newNode()
	}
	return c
}

// newNode adds a node with an empty disk, under the first name that is free.
func (c *cluster) newNode() *node {
	for i := byte(0); ; i++ {
		name := string('a' + rune(i))
		if c.named(name) == nil {
			n := &node{name: name, ip: netip.AddrFrom4([4]byte{10, 0, 0, 1 + i}), stopReaders: func() {}, stopWriters: func() {}}
			c.nodes = append(c.nodes, n)
			return n
		}
	}
}

func (c *cluster) named(name string) *node {
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

func (c *cluster) others(not ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return slices.Contains(not, n) })
}

// leader returns the running node that leads the latest term, and its status, or else nil.
func (c *cluster) leader() (leader *node, status replica.Status) {
	for _, n := range c.nodes {
		if operator := n.process.operator(); operator != nil && operator.View().Local {
			if s := operator.Status(); s.Role == replica.Leader && s.Term > status.Term {
				leader, status = n, s
			}
		}
	}
	return leader, status
}

func (c *cluster) failed() bool { return c.journal.failure() != nil }

// pass lets time go by, while the operator works on the changes of members.
func (c *cluster) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end) && !c.failed(); {
		time.Sleep(min(pollEvery, time.Until(end)))
		c.operate()
	}
}

// await fails the run unless done reports true within recoveryTime. It returns at once if the run has failed.
func (c *cluster) await(what string, done func() bool) {
	for began := time.Now(); !c.failed() && !done(); c.pass(pollEvery) {
		if time.Since(began) > recoveryTime {
			c.journal.fail("waited %v for %s", recoveryTime, what)
			c.noteStatuses()
		}
	}
}

func (c *cluster) noteStatuses() {
	for _, n := range c.nodes {
		if operator := n.process.operator(); operator != nil {
			c.journal.note("%+v", operator.Status())
		}
	}
}

// mend ends every fault, and starts the nodes that are down.
func (c *cluster) mend() {
	c.net.Heal()
	c.net.SetLatency(c.plan.latency/10, c.plan.latency)
	for _, n := range c.nodes {
		c.start(n)
		n.process.mendDisk()
	}
}

func (c *cluster) startAll() {
	for _, n := range c.nodes {
		c.start(n)
	}
}

// recover mends the cluster, and waits until every node votes, has caught up and has seen new appends.
func (c *cluster) recover() {
	c.journal.note("all faults end")
	c.mend()
	c.await("the changes of members", func() bool {
		c.startAll() // a shutdown may have been under way
		return len(c.changes) == 0
	})
	enough := c.load.appends() + 2*len(c.nodes)
	c.await("appends to be acknowledged", func() bool {
		c.startAll()
		return c.load.appends() >= enough
	})
	c.awaitCaughtUp()
}

// awaitCaughtUp waits until every node has applied all that a leader has committed by now.
func (c *cluster) awaitCaughtUp() {
	var committed uint64
	c.await("a leader", func() bool {
		c.startAll()
		leader, status := c.leader()
		committed = status.Committed
		return leader != nil
	})
	c.await("every node to catch up", func() bool {
		c.startAll()
		return !slices.ContainsFunc(c.nodes, func(n *node) bool {
			operator := n.process.operator()
			return operator == nil || operator.Status().Applied < committed
		})
	})
}

// found returns once all nodes are members. In some runs, one of them crashes on the way.
func (c *cluster) found() {
	c.mend()
	if c.random.IntN(3) == 0 {
		c.crashAtOp(pick(c.random, c.nodes...), "", 120)
	}
	c.awaitCaughtUp()
	c.mend()
	c.awaitCaughtUp()
	c.journal.resetCounts() // the copies that every founding takes show nothing
}

func (c *cluster) run() {
	c.found()
	c.startLoad()
	for _, s := range c.plan.steps {
		c.pass(s.after)
		if c.failed() {
			return
		}
		c.random = rand.New(rand.NewPCG(s.seed, 0))
		c.journal.note("fault: %s", s.fault.name)
		s.fault.do(c)
		c.pass(s.lasts)
		if s.recovers {
			c.recover()
		}
	}
	if c.failed() {
		return
	}
	c.load.countEvents(c.journal)
	for _, e := range usualEvents {
		if c.journal.counted(e) == 0 {
			c.journal.fail("the run has had no %s", e)
		}
	}
	c.verify()
}

// verify cuts the power of all nodes, so that no request is still on its way. It then checks the
// data of each node in turn, by making it the leader and reading through a follower's tunnel.
func (c *cluster) verify() {
	c.journal.note("the last power cut, and the checks")
	for _, n := range c.nodes {
		n.process.end(powerCut)
	}
	c.stopLoad()
	c.awaitCaughtUp()
	c.check("the timeline", c.nodes[0], c.load.timeline.Verify)
	for _, n := range c.nodes {
		c.await("node "+n.name+" to lead", func() bool {
			leader, _ := c.leader()
			if leader != nil && leader != n {
				c.transfer(leader, n.name)
				c.pass(4 * pollEvery)
			}
			return leader == n
		})
		c.check("the data of node "+n.name, c.others(n)[0], c.load.history.Verify)
	}
}

func (c *cluster) check(what string, n *node, verify func(address string) error) {
	c.await("an answer from node "+n.name, func() bool {
		err := verify(n.clientAddress())
		if errors.As(err, new(checker.Violations)) {
			c.journal.fail("in %s:\n%w", what, err)
		}
		return err == nil
	})
}

// shutDown leaves no goroutine behind, or else synctest panics.
func (c *cluster) shutDown() {
	for _, n := range c.nodes {
		n.process.discard()
	}
	c.stopLoad()
	c.running.Wait()
	time.Sleep(time.Hour) // for the timeouts that are still running
}
