package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	faultSeed = flag.Uint64("cluster.seed", 0, "seed of TestFaults; 0 picks one at random")
	rounds    = flag.Int("cluster.rounds", 1, "how many times TestFaults goes through all its faults")
)

// storm is a cluster under load and faults. Every node runs and can be reached between two faults.
type storm struct {
	*clustertest.Cluster
	*load
	t      *testing.T
	random *rand.Rand
}

type fault struct {
	name string
	do   func(s *storm, leader *clustertest.Node)
}

var faults = []fault{
	{"SIGKILL", func(s *storm, leader *clustertest.Node) {
		victims := s.minority(leader)
		for _, n := range victims {
			n.Kill()
		}
		s.goOnWithout(victims...)
	}},
	{"SIGTERM", func(s *storm, leader *clustertest.Node) {
		if status := leader.Stop(); status != 0 {
			s.t.Fatalf("node %s exited with status %d", leader.Name, status)
		}
		s.goOnWithout(leader)
	}},
	{"a pause", func(s *storm, leader *clustertest.Node) {
		leader.Signal(syscall.SIGSTOP)
		s.goOnWithout(leader)
		leader.Signal(syscall.SIGCONT)
	}},
	// A write that cannot commit holds up every read behind it, so only an idle leader can give a stale one.
	{"a pause and a partition, for a leader that has only readers", func(s *storm, leader *clustertest.Node) {
		s.writers.stop()
		leader.Signal(syscall.SIGSTOP)
		s.Isolate(leader)
		s.write(s.Others(leader)...)
		s.goOnWithout(leader)
		leader.Signal(syscall.SIGCONT)
		awaitNoLeader(s.t, leader)
		s.write(leader)
	}},
	{"a partition", func(s *storm, leader *clustertest.Node) {
		few := s.minority(leader)
		for _, n := range few {
			for _, other := range s.Others(few...) {
				s.Cut(n, other)
				s.Cut(other, n)
			}
		}
		s.goOnWithout(few...)
	}},
	{"a one-way partition", func(s *storm, leader *clustertest.Node) {
		mute := s.random.IntN(2) == 0
		for _, other := range s.Others(leader) {
			if mute {
				s.Cut(leader, other)
			} else {
				s.Cut(other, leader)
			}
		}
		s.goOnWithout(leader)
	}},
	{"power cuts of followers", func(s *storm, leader *clustertest.Node) {
		cutPower(s.t, s.shuffled(s.Others(leader))[:len(s.Nodes)-1-s.random.IntN(2)]...)
	}},
	// The leader may be the only one to have kept what it answered, so it comes back last.
	{"a power cut of all", func(s *storm, leader *clustertest.Node) {
		cutPower(s.t, s.Nodes...)
		late := s.minority(leader)
		startEach(s.Others(late...)...)
		s.goOnWithout(late...)
	}},
	{"the leader's replacement", func(s *storm, leader *clustertest.Node) {
		lead(s.t, s.Cluster, s.shuffled(s.Others(leader))[0])
		replace(s.t, s.Cluster, leader)
		awaitVote(s.t, s.Cluster, leader)
	}},
	{"a power cut of a leader that has just added a node", func(s *storm, leader *clustertest.Node) {
		added := s.shuffled(s.Others(leader))[0]
		replace(s.t, s.Cluster, added)
		cutPower(s.t, leader)
		startEach(leader)
		awaitVote(s.t, s.Cluster, added)
	}},
}

func TestFaults(t *testing.T) {
	t.Parallel()
	seed := *faultSeed
	if seed == 0 {
		seed = rand.Uint64() >> 1
	}
	for _, names := range [][]string{{"a", "b", "c"}, {"a", "b", "c", "d", "e"}} {
		t.Run(fmt.Sprint(len(names), "nodes"), func(t *testing.T) {
			t.Parallel()
			t.Logf("-cluster.seed %d", seed)
			s := &storm{t: t, random: rand.New(rand.NewPCG(seed, uint64(len(names))))}
			s.Cluster = startFragile(t, clustertest.Options{Names: names, YAML: "memory: 16KiB", Adapters: withAdmin})
			history := newHistory(seed)
			for round := range *rounds {
				s.load = startLoad(t, history, fmt.Sprint("round", round), s.random.Uint64(), s.Nodes)
				s.round()
			}
		})
	}
}

// round goes through every fault once, and then verifies what a last power cut leaves.
func (s *storm) round() {
	first, led := s.Leader().Term(), map[string]bool{}
	for _, i := range s.random.Perm(len(faults)) {
		s.work()
		leader := s.Leader()
		led[leader.Name] = true
		s.t.Logf("%s %s, with %s leading in term %d", time.Now().Format("15:04:05.000"), faults[i].name, leader.Name, leader.Term())
		for _, n := range s.Nodes {
			if !n.Running() {
				s.t.Fatalf("node %s has stopped by itself", n.Name)
			}
		}
		faults[i].do(s, leader)
		s.Mend()
		startEach(s.Nodes...)
	}
	s.work()
	cutPower(s.t, s.Nodes...)
	s.stop()
	startEach(s.Nodes...)
	s.verify(s.Leader())
	// All faults but that of the followers depose a leader.
	if terms := s.Leader().Term() - first; terms < len(faults)-1 || len(led) < 2 {
		s.t.Fatalf("there were only %d terms, and %d nodes led", terms, len(led))
	}
}

// work waits for more appends than can have been under way.
func (s *storm) work() {
	s.t.Helper()
	s.await(2*len(s.Nodes) + s.random.IntN(10))
}

// goOnWithout waits until the other nodes have a leader, and have done some work.
func (s *storm) goOnWithout(nodes ...*clustertest.Node) {
	s.t.Helper()
	s.Leader(s.Others(nodes...)...)
	s.work()
}

// minority returns as many nodes as the cluster can lose, starting with first.
func (s *storm) minority(first *clustertest.Node) []*clustertest.Node {
	return slices.Insert(s.shuffled(s.Others(first)), 0, first)[:len(s.Nodes)/2]
}

func (s *storm) shuffled(nodes []*clustertest.Node) []*clustertest.Node {
	s.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

// startEach starts, all at once, those of the nodes that the test has ended.
func startEach(nodes ...*clustertest.Node) {
	for _, n := range nodes {
		if !n.Running() {
			n.Launch()
		}
	}
	for _, n := range nodes {
		n.AwaitOutput("weir is ready")
	}
}

// awaitNoLeader waits until the node's last word on the matter is that it knows of none.
func awaitNoLeader(t *testing.T, n *clustertest.Node) {
	t.Helper()
	testserver.Eventually(t, "node "+n.Name+" to know of no leader", func() bool {
		said := n.Output()
		return strings.LastIndex(said, "knows of no leader") > strings.LastIndex(said, "the cluster has a leader")
	})
}
