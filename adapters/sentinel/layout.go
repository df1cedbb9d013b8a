package sentinel

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"strings"

	"github.com/weirmq/weir/internal/replica"
)

// layout is the cluster's addresses, as far as this node knows them.
type layout struct {
	// master is the leader's first RESP port, and nil while that is not known.
	master *instance
	// sentinels are the Sentinel ports of the other nodes.
	sentinels []instance
	term      uint64
	quorum    int
}

// instance is one node's port.
type instance struct {
	node, host, port string
	down             bool
}

// runID has the form of Redis's, and is the same from every sentinel.
func (i instance) runID() string {
	sum := sha256.Sum256([]byte(i.node))
	return hex.EncodeToString(sum[:20])
}

func (c *client) layout() layout {
	if node := c.b.Cluster(); node != nil {
		return layoutOf(node.Status())
	}
	for _, a := range c.b.Addresses() {
		if strings.EqualFold(a.Type, respType) {
			return layout{master: instanceAt("", reachable(a.Addr, c.conn.LocalAddr())), quorum: 1}
		}
	}
	return layout{} // the broker is still recovering
}

// reachable returns an address at which the client can reach the port bound. If that port listens on all
// addresses, the host is the one that the client has called.
func reachable(bound, called net.Addr) string {
	at, own := *bound.(*net.TCPAddr), called.(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		at.IP = own.IP
	}
	return at.String()
}

func layoutOf(status replica.Status) layout {
	l, voters := layout{term: status.Term}, 0
	for _, m := range status.Members {
		if m.Role != replica.Learner {
			voters++
		}
		if m.Name == status.Leader {
			l.master = instanceAt(m.Name, m.Ports[respType])
		}
		if other := instanceAt(m.Name, m.Ports[ownType]); other != nil && m.Name != status.Node {
			other.down = m.Problem != ""
			l.sentinels = append(l.sentinels, *other)
		}
	}
	l.quorum = voters/2 + 1
	return l
}

// instanceAt returns nil for the empty address of a node that has not been reached.
func instanceAt(node, address string) *instance {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil
	}
	return &instance{node: node, host: host, port: port}
}
