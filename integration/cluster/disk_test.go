package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// put appends the entries from first through last, with IDs and values that tell them apart.
func put(t *testing.T, n *clustertest.Node, stream string, first, last int) {
	t.Helper()
	for i := first; i <= last; i++ {
		// While one disk is short of room, appends are refused whenever a busy machine delays another node.
		var reply string
		testserver.Eventually(t, "a majority with min_free_disk", func() bool {
			reply = ask(t, n, fmt.Sprintf("XADD %s %d-0 f %[1]s-%[2]d", stream, i))
			return !strings.Contains(reply, "min_free_disk")
		})
		// If the first attempt's reply was lost, the ID is taken.
		if reply[0] == '-' && !strings.Contains(reply, "equal or smaller") {
			t.Fatalf("entry %d at node %s: %s", i, n.Name, reply)
		}
	}
}

// outgrowPadding appends more than the zeros ahead of a fragile node's log have room for.
func outgrowPadding(t *testing.T, n *clustertest.Node) {
	t.Helper()
	ask(t, n, "XADD filler * f "+strings.Repeat("x", fragileSegment))
}

// expectCaughtUp checks that a node's own data has so many entries in the stream s.
func expectCaughtUp(t *testing.T, c *clustertest.Cluster, n *clustertest.Node, entries int) {
	t.Helper()
	if !n.Running() {
		t.Fatalf("node %s has stopped", n.Name)
	}
	lead(t, c, n)
	expect(t, n, "XLEN s", fmt.Sprint(":", entries))
}

func TestLeaderWithABadDiskHandsOverAndPassesItsClientsOn(t *testing.T) {
	t.Parallel()
	for _, trouble := range []condition{stalled, full, overQuota, fullAtSync} {
		t.Run(string(trouble), func(t *testing.T) {
			t.Parallel()
			c := startFragile(t, clustertest.Options{YAML: "limits: {min_free_disk: 0}", Adapters: []string{"admin", "sentinel"}})
			put(t, c.Leader(), "s", 1, 3)
			old := c.Leader()
			setDisk(t, old, trouble)
			outgrowPadding(t, old)
			put(t, old, "s", 4, 6)
			if c.Leader() == old {
				t.Fatal("it still leads")
			}
			for _, n := range c.Nodes {
				expect(t, n, "XLEN s", ":6")
			}
			testserver.Eventually(t, "its sentinel to name the new leader", func() bool {
				sentinel := resptest.Dial(t, old.Addr("sentinel"))
				defer sentinel.Close()
				sentinel.Send("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "weir")
				named, err := sentinel.Next()
				_, port, _ := strings.Cut(c.Leader().Addr("resp"), ":")
				return err == nil && strings.Contains(named.String(), port)
			})
			setDisk(t, old, healthy)
			expectCaughtUp(t, c, old, 6)
		})
	}
}

func TestLeaderThatCannotReadOldEntriesForAFollowerPassesItsClientsOn(t *testing.T) {
	t.Parallel()
	c := startFragile(t, clustertest.Options{Adapters: withAdmin})
	old := c.Leader()
	behind := c.Others(old)[0]
	behind.Kill()
	put(t, old, "s", 1, 3)
	old.Stop() // so that it has no entries in memory
	old.Start()
	testserver.Eventually(t, "it to lead again", func() bool {
		lead(t, c, old)
		return ask(t, old, "XLEN s") == ":3" && c.Leader() == old
	})
	setDisk(t, old, readsStalled)
	behind.Start()
	old.AwaitOutput("the disk has stalled")
	c.Leader(c.Others(old)...)
	put(t, old, "s", 4, 6)
	setDisk(t, old, healthy)
	expectCaughtUp(t, c, old, 6)
}

func TestFollowerWithABadDiskWaitsAndCatchesUp(t *testing.T) {
	t.Parallel()
	for _, trouble := range []condition{stalled, full, overQuota, fullAtSync} {
		t.Run(string(trouble), func(t *testing.T) {
			t.Parallel()
			c := startFragile(t, clustertest.Options{YAML: "memory: 16KiB", Adapters: withAdmin})
			n := c.Others(c.Leader())[0]
			setDisk(t, n, trouble)
			put(t, n, "s", 1, 20)
			// It cannot store the new term either.
			lead(t, c, c.Others(n, c.Leader())[0])
			for range 10 {
				outgrowPadding(t, n)
			}
			put(t, n, "s", 21, 40)
			setDisk(t, n, healthy)
			expectCaughtUp(t, c, n, 40)
		})
	}
}

func TestFullNodeIsNotElectedAndStartsAgain(t *testing.T) {
	t.Parallel()
	c := startFragile(t, clustertest.Options{Names: []string{"a", "b", "c", "d", "e"}, Adapters: withAdmin})
	put(t, c.Leader(), "s", 1, 3)
	old := c.Leader()
	n := c.Others(old)[0]
	setDisk(t, n, full)
	n.Kill()
	n.Start()
	n.AwaitOutput("the disk is full")
	old.Kill()
	put(t, n, "s", 4, 6)
	if strings.Contains(n.Output(), "leader="+n.Name) {
		t.Fatal("the full node was elected")
	}
	setDisk(t, n, healthy)
	expectCaughtUp(t, c, n, 6)
}

func TestFollowerWaitsForRoomForACopy(t *testing.T) {
	t.Parallel()
	for _, trouble := range []condition{cramped, overQuota, fullAtLink} {
		t.Run(string(trouble), func(t *testing.T) {
			t.Parallel()
			c := startFragile(t, clustertest.Options{YAML: "memory: 16KiB", Adapters: withAdmin})
			n := c.Others(c.Leader())[0]
			setDisk(t, n, trouble)
			n.Kill()
			put(t, c.Leader(), "s", 1, 3)
			ask(t, c.Leader(), "XADD filler * f "+testserver.Noise(0, 100<<10))
			awaitDropped(t, c.Others(n), "s-1")
			n.Launch()
			n.AwaitOutput("the disk is full")
			put(t, c.Leader(c.Others(n)...), "s", 4, 6)
			setDisk(t, n, healthy)
			n.AwaitOutput("installed a copy")
			expectCaughtUp(t, c, n, 6)
		})
	}
}

// awaitDropped appends until the logs of some nodes, one of which leads, no longer have text.
func awaitDropped(t *testing.T, nodes []*clustertest.Node, text string) {
	t.Helper()
	testserver.Eventually(t, "the logs to lose "+text, func() bool {
		ask(t, nodes[0], "XADD filler * f "+strings.Repeat("x", 2<<10))
		return !slices.ContainsFunc(nodes, func(n *clustertest.Node) bool { return len(filesWith(t, n, "log", text)) > 0 })
	})
}

func TestAppendsGoOnWhileAMajorityHasMinFreeDisk(t *testing.T) {
	t.Parallel()
	c := startFragile(t, clustertest.Options{Adapters: withAdmin})
	put(t, c.Leader(), "s", 1, 3)
	first := c.Leader()
	setDisk(t, first, low)
	leader := c.Leader(c.Others(first)...)
	put(t, first, "s", 4, 6)

	// Appends would now use up the room that the majority needs for deletes.
	setDisk(t, c.Others(first, leader)[0], low)
	testserver.Eventually(t, "appends to be refused", func() bool { return strings.Contains(ask(t, leader, "XADD filler * f v"), "min_free_disk") })
	expect(t, leader, "XDEL s 1-0", ":1")
	setDisk(t, first, healthy)
	testserver.Eventually(t, "appends to be taken", func() bool { return ask(t, leader, "XADD filler * f v")[0] != '-' })
}

func TestNodeThatWaitsForRoomStopsWhenAsked(t *testing.T) {
	t.Parallel()
	c := startFragile(t, clustertest.Options{})
	n := c.Others(c.Leader())[0]
	setDisk(t, n, overQuota)
	outgrowPadding(t, c.Leader())
	n.AwaitOutput("the disk is full")
	if status := n.Stop(); status != 0 {
		t.Fatalf("it exited with status %d", status)
	}
}
