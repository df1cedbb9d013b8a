// Package clustertest runs a cluster of real processes on loopback for a test. Each node
// reaches each other through a link of its own, which the test can cut. It is for tests, and may import any package.
package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// Options describes a cluster.
type Options struct {
	// Binary is the weir program.
	Binary string
	// Names are the founding nodes', and a, b and c if nil.
	Names []string
	// Adapters are types to listen beside resp, which all nodes have. After a space one may
	// have more keys, as in `mqtt tls: {cert: c.pem, key: c.key}`.
	Adapters []string
	// YAML is more of every node's broker.yaml.
	YAML string
	// Direct leaves the links out, so that nothing stands between the nodes.
	Direct bool
	// Overhear, if set, is given all that the links carry, on their goroutines.
	Overhear func([]byte)
}

// Cluster is for the test's goroutine.
type Cluster struct {
	t     testing.TB
	opts  Options
	Nodes []*Node
	// Bridges are more items for every node's adapters, and may be set before Start.
	Bridges []string
	links   map[[2]*Node]*link
}

// Node is one node, running or not. It keeps its addresses from one start to the next.
type Node struct {
	// Process is the latest, and nil before the first Start.
	*testserver.Process
	Name string
	// Dir has its broker.yaml and its folder data.
	Dir string
	// Secret may be changed before Start, and so may YAML, which is more of this node's broker.yaml.
	Secret, YAML string
	// Peer is the address of its peer port.
	Peer string

	cluster *Cluster
	listens []string // by the index of the adapter, after resp's
}

// New returns a cluster whose nodes have not been started.
func New(t testing.TB, opts Options) *Cluster {
	if opts.Names == nil {
		opts.Names = []string{"a", "b", "c"}
	}
	opts.Adapters = append([]string{"resp"}, opts.Adapters...)
	c := &Cluster{t: t, opts: opts, links: map[[2]*Node]*link{}}
	for _, name := range opts.Names {
		c.NewNode(name)
	}
	return c
}

// Start returns a cluster that has a leader, and whose nodes all have its data.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := New(t, opts)
	c.StartAll()
	return c
}

// StartAll starts the nodes that are not running, and waits until each has been sent the leader's data, if it is new.
func (c *Cluster) StartAll() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	c.Leader()
	for _, n := range c.Nodes {
		testserver.Eventually(c.t, "node "+n.Name+" to be a member", func() bool {
			record, _ := os.ReadFile(filepath.Join(n.DataDir(), "CLUSTER")) // it is asked again
			return strings.Contains(string(record), `"name":"`+n.Name+`"`) && !strings.Contains(string(record), "installing")
		})
	}
}

// NewNode prepares another node. Those that start from now on have it among their peers.
func (c *Cluster) NewNode(name string) *Node {
	n := &Node{Name: name, Dir: c.t.TempDir(), Secret: "a secret of this test's cluster", Peer: testserver.FreeAddr(c.t), cluster: c}
	for range c.opts.Adapters {
		n.listens = append(n.listens, testserver.FreeAddr(c.t))
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Others returns the nodes but for some.
func (c *Cluster) Others(not ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(not, n) })
}

var announcement = regexp.MustCompile(`msg="(?:the cluster has a leader" leader=(\S+) term=(\d+)|this node knows of no leader|stopping)`)

// Leader waits until, by their logs, the running nodes among some, or else among all, agree on one of themselves.
func (c *Cluster) Leader(among ...*Node) (leader *Node) {
	c.t.Helper()
	if among == nil {
		among = c.Nodes
	}
	testserver.Eventually(c.t, "a leader", func() bool {
		var said []string
		leader = nil
		for _, n := range among {
			if !n.Running() {
				continue
			}
			all := announcement.FindAllStringSubmatch(n.Output(), -1)
			if len(all) == 0 {
				return false
			}
			last := all[len(all)-1]
			if said = append(said, last[0]); last[1] == n.Name {
				leader = n
			}
		}
		return leader != nil && len(slices.Compact(said)) == 1
	})
	return leader
}

// Term returns the latest term in which, by its log, the node has known of a leader.
func (n *Node) Term() (term int) {
	for _, said := range announcement.FindAllStringSubmatch(n.Output(), -1) {
		if said[2] != "" {
			term, _ = strconv.Atoi(said[2]) // which is digits
		}
	}
	return term
}

// Running reports whether the node has been started and has not exited.
func (n *Node) Running() bool { return n.Process != nil && !n.Exited() }

// DataDir returns the node's data directory.
func (n *Node) DataDir() string { return filepath.Join(n.Dir, "data") }

// Wipe empties the data directory of a node that is not running.
func (n *Node) Wipe() {
	n.cluster.t.Helper()
	if err := os.RemoveAll(n.DataDir()); err != nil {
		n.cluster.t.Fatal(err)
	}
}

// Addr returns where the last adapter of a type listens.
func (n *Node) Addr(typ string) string {
	for i, adapter := range slices.Backward(n.cluster.opts.Adapters) {
		if strings.Fields(adapter)[0] == typ {
			return n.listens[i]
		}
	}
	panic("the cluster has no adapter of type " + typ)
}

// Dial connects to the node's first RESP port.
func (n *Node) Dial() *resptest.Conn {
	n.cluster.t.Helper()
	return resptest.Dial(n.cluster.t, n.listens[0])
}

// Start runs the node, and waits until it listens.
func (n *Node) Start() {
	n.cluster.t.Helper()
	n.Launch()
	n.AwaitOutput("weir is ready")
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// Launch writes the node's broker.yaml and runs it.
func (n *Node) Launch() {
	c := n.cluster
	c.t.Helper()
	var yaml strings.Builder
	fmt.Fprintf(&yaml, "%s\n%s\nadapters:\n", c.opts.YAML, n.YAML)
	for i, adapter := range c.opts.Adapters {
		typ, keys, _ := strings.Cut(adapter, " ")
		fmt.Fprintf(&yaml, "  - {type: %s, listen: %q, %s}\n", typ, n.listens[i], keys)
	}
	for _, bridge := range c.Bridges {
		fmt.Fprintf(&yaml, "  - %s\n", bridge)
	}
	fmt.Fprintf(&yaml, "cluster:\n  node: %s\n  secret: %q\n  peers:\n", n.Name, n.Secret)
	for _, other := range c.Nodes {
		address := other.Peer
		if other != n && !c.opts.Direct {
			address = c.link(n, other).socket.Addr().String()
		}
		fmt.Fprintf(&yaml, "    %s: %q\n", other.Name, address)
	}
	if err := os.WriteFile(filepath.Join(n.Dir, "broker.yaml"), []byte(yaml.String()), 0o600); err != nil {
		c.t.Fatal(err)
	}
	process := testserver.Start(c.t, n.Dir, c.opts.Binary, "serve")
	n.Process = process
	c.t.Cleanup(func() {
		if at := crash.FindStringIndex(process.Output()); at != nil {
			c.t.Errorf("node %s crashed:\n%.8000s", n.Name, process.Output()[at[0]:])
		}
	})
}

// Binary returns the program that the node runs.
func (n *Node) Binary() string { return n.cluster.opts.Binary }
