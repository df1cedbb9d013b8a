package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
)

// copyData copies the directories of nodes that are not running, and returns a function that puts the copies back.
func copyData(t *testing.T, nodes ...*clustertest.Node) (putBack func()) {
	t.Helper()
	var copies []string
	for i, n := range nodes {
		copies = append(copies, t.TempDir())
		must(t, os.CopyFS(copies[i], os.DirFS(n.DataDir())))
	}
	return func() {
		for i, n := range nodes {
			n.Wipe()
			must(t, os.CopyFS(n.DataDir(), os.DirFS(copies[i])))
		}
	}
}

func kill(nodes ...*clustertest.Node) {
	for _, n := range nodes {
		n.Kill()
	}
}

// alone returns a node's directory as that of a cluster of one, which is running.
func alone(t *testing.T, n *clustertest.Node) *clustertest.Node {
	t.Helper()
	c := prepare(t, clustertest.Options{Names: []string{n.Name}})
	must(t, os.CopyFS(c.Nodes[0].DataDir(), os.DirFS(n.DataDir())))
	must(t, os.Remove(c.Nodes[0].DataDir()+"/CLUSTER"))
	c.StartAll()
	return c.Nodes[0]
}

func TestNodeNeverDiscardsWhatItKnewToBeCommitted(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]struct {
		entries, others            int // appended before the old copies are put back, and after
		cleanStop, restarted, copy bool
		checkpoint, follower       bool
	}{
		"after a clean stop":               {entries: 50, cleanStop: true},
		"one entry, just before a kill":    {entries: 1, others: 3},
		"in a term that is used again":     {entries: 5, others: 10, restarted: true},
		"in its checkpoint":                {entries: 5, others: 40, checkpoint: true},
		"to a copy of the leader's data":   {entries: 5, copy: true},
		"to a copy, in a term used again":  {entries: 5, copy: true, restarted: true},
		"as a follower, from a later term": {entries: 5, others: 1, restarted: true, follower: true, cleanStop: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startFragile(t, clustertest.Options{YAML: "memory: 16KiB", Adapters: withAdmin})
			put(t, c.Leader(), "before", 1, 1)
			witness := c.Leader()
			others := c.Others(witness)
			var putBack func()
			if s.restarted {
				kill(c.Nodes...)
				putBack = copyData(t, others...)
				c.StartAll()
			} else {
				putBack = copyRunning(t, others)
			}
			put(t, c.Leader(), "s", 1, s.entries)
			if s.checkpoint {
				ask(t, witness, "XADD filler * f "+strings.Repeat("x", 8<<10))
				awaitFile(t, witness, "blocks", "s-1")
			}
			if c.Leader() != witness { // a follower may not know yet that the last entry is committed
				expectCaughtUp(t, c, witness, s.entries)
			}
			if s.follower {
				lead(t, c, others[0])
			}
			if s.cleanStop {
				witness.Stop()
			}
			kill(witness, others[0], others[1])

			putBack()
			startEach(others...)
			put(t, c.Leader(), "other", 1, max(1, s.others))
			if s.copy {
				awaitDropped(t, others, "other-1")
			}
			for range 2 {
				witness.Launch()
				expectExit(t, witness.Process, "so as not to discard committed entries")
			}
			expect(t, others[0], "XLEN before", ":1")
			expect(t, alone(t, witness), "XLEN s", fmt.Sprint(":", s.entries))
		})
	}
}

// copyRunning is copyData for followers, which it restarts one at a time so that the leader's term goes on.
func copyRunning(t *testing.T, nodes []*clustertest.Node) (putBack func()) {
	t.Helper()
	var each []func()
	for _, n := range nodes {
		n.Kill()
		each = append(each, copyData(t, n))
		n.Start()
		ask(t, n, "XLEN s")
	}
	return func() {
		for _, putBack := range each {
			putBack()
		}
	}
}

func TestOldCopiesElectNoLeaderOnceTheyHaveHeardOfLaterEntries(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{Adapters: withAdmin})
	witness := c.Leader()
	others := c.Others(witness)
	putBack := copyRunning(t, others)
	put(t, witness, "s", 1, 50)
	expectCaughtUp(t, c, witness, 50)
	kill(witness, others[0], others[1])
	putBack()

	// The node that has the entries can speak, but cannot be asked for a vote or given one.
	for _, n := range others {
		c.Cut(n, witness)
	}
	witness.Start()
	for _, n := range others {
		n.Start()
		witness.AwaitOutput(`"reached a node" node=` + n.Name)
	}
	others[0].AwaitOutput("the election waits for a node that has all committed entries")
	c.Mend()
	for _, n := range c.Nodes {
		expectCaughtUp(t, c, n, 50)
	}
}

func TestRemovedNodeThatWasNeverReachedIsNotAddedAgainUnwiped(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{Adapters: withAdmin})
	added := c.NewNode("d")
	// The members find it in their peers at an address that leads nowhere, though the operator's is right.
	for _, n := range c.Others(added) {
		c.Cut(n, added)
		n.Stop()
		n.Start()
	}
	added.Start()
	operate(t, c, "add", added, "learner")
	operate(t, c, "remove", added, "")
	if reply := post(t, c.Leader(c.Others(added)...), "add", `{"name":"d","address":"`+added.Peer+`"}`); !strings.Contains(reply, "cannot join again") {
		t.Fatalf("got %s, want a refusal", reply)
	}
	c.Mend()
	added.Stop()
	added.Wipe()
	added.Start()
	operate(t, c, "add", added, "learner", "follower")
	awaitVote(t, c, added)
}
