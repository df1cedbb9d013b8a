package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/testkit/powerloss"
)

// plan is all that a seed decides in advance.
type plan struct {
	seed                 uint64
	nodes                int
	memoryKiB            int
	segmentSize          int
	latency, longestSync time.Duration
	steps                []step
	defect               defect
}

// step is one fault. Unless the cluster recovers after it, the next fault comes on top of it.
type step struct {
	fault        fault
	seed         uint64 // for the choice of victims
	after, lasts time.Duration
	recovers     bool
}

func (p plan) String() string {
	return fmt.Sprintf("%d nodes, memory of %d KiB, segments of %d bytes, latency up to %v, syncs up to %v",
		p.nodes, p.memoryKiB, p.segmentSize, p.latency, p.longestSync)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// newPlan starts with a fault that deposes the leader. At least one of the faults after it changes members.
func newPlan(seed uint64) plan {
	const ms = time.Millisecond
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		seed: seed, nodes: pick(random, 3, 3, 3, 4, 5), memoryKiB: pick(random, 4, 16), segmentSize: pick(random, 1<<10, 4<<10),
		latency: pick(random, ms, 5*ms, 20*ms), longestSync: pick(random, ms, 5*ms, 20*ms),
	}
	all := slices.Concat(leaderFaults, memberFaults, otherFaults)
	faults := []fault{pick(random, memberFaults...), pick(random, all...), pick(random, all...), pick(random, all...), pick(random, all...)}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, f := range slices.Insert(faults, 0, pick(random, leaderFaults...)) {
		p.steps = append(p.steps, step{
			fault: f, seed: random.Uint64(), after: between(random, 0, 500*ms),
			lasts: between(random, 0, pick(random, 100*ms, 2000*ms, 4000*ms)), recovers: random.IntN(2) == 0,
		})
	}
	p.steps[len(p.steps)-1].recovers = true
	return p
}

type fault struct {
	name string
	do   func(c *cluster)
}

// leaderFaults return once another node leads, if the cluster had no other fault.
var leaderFaults = []fault{
	{"the leader crashes", func(c *cluster) {
		leader := c.leaderOrAny()
		leader.process.end(c.crash())
		c.giveTimeToReplace(leader)
	}},
	{"the leader shuts down", func(c *cluster) {
		leader := c.leaderOrAny()
		leader.process.terminate()
		c.giveTimeToReplace(leader)
	}},
	{"the leader is in a minority", func(c *cluster) {
		leader := c.leaderOrAny()
		few := append(c.shuffled(c.others(leader))[:max(0, (len(c.nodes)-1)/2-1)], leader)
		c.partition(few)
		c.giveTimeToReplace(leader)
	}},
	// A write that cannot commit holds up every read behind it, so only an idle leader can give a stale one.
	{"a leader that has only readers is cut off", func(c *cluster) {
		leader := c.leaderOrAny()
		for _, n := range c.nodes {
			n.stopWriters()
		}
		time.Sleep(3 * pace)
		c.partition([]*node{leader})
		for _, n := range c.others(leader) {
			c.startWriters(n)
		}
		c.giveTimeToReplace(leader)
		time.Sleep(5 * pace)
		c.startWriters(leader)
	}},
}

// memberFaults only start their changes, which go on during the faults that follow.
var memberFaults = []fault{
	{"a member is replaced", func(c *cluster) { c.changes = append(c.changes, &change{}, &change{add: true}) }},
	{"a member is added, and one removed", func(c *cluster) { c.changes = append(c.changes, &change{add: true}, &change{}) }},
}

var otherFaults = []fault{
	{"a node crashes", func(c *cluster) { c.victim().process.end(c.crash()) }},
	{"a node crashes and starts at once", func(c *cluster) {
		n := c.victim()
		n.process.end(c.crash())
		c.start(n)
	}},
	{"a node crashes at a disk operation", func(c *cluster) { c.crashAtOp(c.victim(), "", 60) }},
	{"a node crashes while it recovers", func(c *cluster) {
		n := c.victim()
		n.process.end(killed)
		c.start(n)
		c.crashAtOp(n, "", 20)
	}},
	{"a node falls behind, and crashes while it takes a copy", func(c *cluster) {
		n := pick(c.random, c.others(c.leaderOrAny())...)
		n.process.end(c.crash())
		c.pass(3 * time.Second)
		c.start(n)
		c.crashAtOp(n, "incoming", 80)
		c.pass(time.Second)
	}},
	{"a new node crashes while it takes its first copy", func(c *cluster) {
		c.changes = append(c.changes, &change{add: true, started: func(n *node) { c.crashAtOp(n, "incoming", 80) }}, &change{})
		c.pass(time.Second)
	}},
	// The leader may be the only node to have kept what it answered, so it stays down.
	{"all nodes lose power", func(c *cluster) {
		leader := c.leaderOrAny()
		for _, n := range c.nodes {
			n.process.end(powerCut)
		}
		for _, n := range c.others(leader) {
			c.start(n)
		}
	}},
	{"the network splits", func(c *cluster) { c.partition(c.shuffled(c.others())[:len(c.nodes)/2]) }},
	{"a node cannot send", func(c *cluster) {
		n := c.victim()
		c.cut([]*node{n}, c.others(n))
	}},
	{"a node cannot receive", func(c *cluster) {
		n := c.victim()
		c.cut(c.others(n), []*node{n})
	}},
	{"two nodes cannot reach each other", func(c *cluster) {
		one := []*node{c.victim()}
		other := []*node{pick(c.random, c.others(one...)...)}
		c.cut(one, other)
		c.cut(other, one)
	}},
	{"a node's connections are reset", func(c *cluster) { c.note(c.victim()).process.host.Reset() }},
	{"the network is slow", func(c *cluster) { c.net.SetLatency(0, between(c.random, 100*time.Millisecond, time.Second)) }},
	{"a disk stalls", func(c *cluster) {
		c.note(c.victim()).process.stallDisk()
		c.pass(between(c.random, 0, 4*time.Second))
	}},
	{"a disk fills up", func(c *cluster) { c.note(c.victim()).process.disk.Fill(pick[int64](c.random, 0, 300<<10)) }},
	{"leadership is transferred", func(c *cluster) { c.transfer(c.leaderOrAny(), c.note(pick(c.random, c.nodes...)).name) }},
}

func (c *cluster) leaderOrAny() *node {
	fallback := pick(c.random, c.nodes...)
	if leader, _ := c.leader(); leader != nil {
		return leader
	}
	return fallback
}

// victim returns the leader more often than any other node.
func (c *cluster) victim() *node { return pick(c.random, c.leaderOrAny(), pick(c.random, c.nodes...)) }

// note puts the victim of a fault in the journal.
func (c *cluster) note(n *node) *node {
	c.journal.note("  that is %s", n)
	return n
}

func (c *cluster) crash() ending { return pick(c.random, killed, powerCut) }

func (c *cluster) shuffled(nodes []*node) []*node {
	c.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

// crashAtOp has a node crash within its next most disk operations. It counts from the first whose path has the prefix.
func (c *cluster) crashAtOp(n *node, prefix string, most int) {
	left, counting := c.random.IntN(most), false
	n.process.endAt(c.crash(), func(op powerloss.Op) bool {
		counting = counting || strings.HasPrefix(op.Path, prefix)
		if counting {
			left--
		}
		return left < 0
	})
}

func (c *cluster) cut(senders, receivers []*node) {
	c.journal.note("  nothing gets from %v to %v", senders, receivers)
	for _, from := range senders {
		for _, to := range receivers {
			c.net.Cut(from.ip, to.ip)
		}
	}
}

func (c *cluster) partition(side []*node) {
	c.cut(side, c.others(side...))
	c.cut(c.others(side...), side)
}

// giveTimeToReplace waits for another leader, though earlier faults may have left no majority to elect one.
func (c *cluster) giveTimeToReplace(old *node) {
	for began := time.Now(); time.Since(began) < 6*time.Second && !c.failed(); c.pass(pollEvery) {
		if leader, _ := c.leader(); leader != nil && leader != old {
			return
		}
	}
}
