package admission

import (
	"fmt"
	"math"
)

// File descriptors that clients never get.
const (
	// baseReserve covers the log, a checkpoint, 16 block reads, 16 block files that stay open, 16 segments
	// that are being freed, 4 backups, `weir reload` and the Go runtime.
	baseReserve = 80
	// adapterReserve covers a listener and the connection that it has just accepted, or a bridge's
	// two connections and their DNS lookups.
	adapterReserve = 4
	// clusterReserve covers links in both directions to 8 other nodes, and copies of the data.
	clusterReserve = 32
)

const (
	// leastStrangers leaves room to log in where max_connections is small.
	leastStrangers = 128
	// leastTotal is the fewest connections that a broker starts with.
	leastTotal = 8
	// mostGreetings is how many connections to a peer port may be proving themselves at once.
	mostGreetings = 512
	// unlimited stands for the open files of a system that sets no limit.
	unlimited = math.MaxInt32
)

// Limits is how many connections a Gate holds.
type Limits struct {
	// Clients is max_connections, or less if there are too few descriptors.
	Clients int
	// Strangers is for the connections that have not been admitted as clients.
	Strangers int
	// Total is for all kinds together, and Spare of those places are only for strangers.
	Total, Spare int
}

// Node is what a process needs descriptors for.
type Node struct {
	MaxConnections, Adapters int
	Clustered                bool
}

// Limits shares out the files that the process may have open.
func (n Node) Limits(openFiles int) (Limits, error) {
	reserve, each, spares := baseReserve+n.Adapters*adapterReserve, 1, 1
	if n.Clustered {
		// A follower has a tunnel for each client. See [Gate.EnterPassed] for the spares.
		reserve, each, spares = reserve+clusterReserve+greetings(openFiles), 2, 3
	}
	total := (openFiles - reserve) / each
	if total < leastTotal {
		return Limits{}, fmt.Errorf("the limit of %d open files leaves no room for clients, since Weir keeps %d for itself; "+
			"raise it with `ulimit -n`, or LimitNOFILE in a systemd unit", openFiles, reserve)
	}
	spare := min(max(total/8, 2), leastStrangers)
	return Limits{
		Clients: min(n.MaxConnections, total-spares*spare), Strangers: max(n.MaxConnections, leastStrangers), Total: total, Spare: spare,
	}, nil
}

func greetings(openFiles int) int { return min(max(openFiles/16, 1), mostGreetings) }

// ForPeerPort returns a Gate for the connections to a cluster's peer port that have yet to prove themselves.
func ForPeerPort() *Gate {
	n := greetings(OpenFiles())
	return New(Limits{Strangers: n, Total: n})
}
