package config

import (
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/nodename"
)

// shortestSecret is in bytes. Anyone who reaches a peer port can test guesses offline.
const shortestSecret = 16

// Cluster makes a process one node of a cluster.
type Cluster struct {
	// Node is this node's name among Peers.
	Node string `yaml:"node"`
	// Secret is the same on every node.
	Secret string `yaml:"secret"`
	// Peers has the address of each node's peer port, by name. It sets the members when the cluster is founded.
	// After that it only gives their addresses.
	Peers map[string]string `yaml:"peers"`
	// Listen is where this node's peer port is bound, if not at its address in Peers.
	Listen string `yaml:"listen"`
}

func (c *Cluster) equal(other *Cluster) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.Node == other.Node && c.Secret == other.Secret && c.Listen == other.Listen && maps.Equal(c.Peers, other.Peers)
}

func (v validator) checkCluster(cfg *Config) {
	c := cfg.Cluster
	if c == nil {
		return
	}
	v.expect(cfg.SyncInterval == 0, "always, since a node of a cluster syncs every change", cfg.SyncInterval.String(), "sync")
	own := validator{v.root.At("cluster"), v.report}
	if len(c.Secret) < shortestSecret {
		v.report.Add(own.root.At("secret"), "expected a secret of at least %d bytes, the same on every node; `openssl rand -hex 16` makes one", shortestSecret)
	}
	if len(c.Peers) == 0 || len(c.Peers) > nodename.MostNodes {
		v.report.Add(own.root.At("peers"), "expected 1 to %d nodes, as in {a: \"10.0.0.1:7001\", b: \"10.0.0.2:7001\", c: \"10.0.0.3:7001\"}, got %d",
			nodename.MostNodes, len(c.Peers))
		return
	}
	own.expect(c.Peers[c.Node] != "", "one of the names under peers", c.Node, "node")
	own.expect(c.Listen == "" || nodename.ValidListen(c.Listen), "a host and port such as 0.0.0.0:7001", c.Listen, "listen")
	taken := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.Peers)) {
		address := c.Peers[name]
		if !nodename.Valid(name) {
			v.report.Add(own.root.At("peers", name), "expected %s", nodename.Rule)
		}
		own.expect(nodename.ValidAddress(address), "a host and port that the other nodes can reach, such as 10.0.0.1:7001", address, "peers", name)
		own.expect(address == "" || !taken[address], "an address that no other node has", address, "peers", name)
		taken[address] = true
	}
}
