package cluster

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// A node that is in no cluster queries its peers every queryEvery. It warns once it has waited for warnAfter.
const (
	queryEvery = 100 * time.Millisecond
	warnAfter  = 2 * time.Second
)

func (n *Node) inCluster() bool { return n.log.Record().Cluster != "" }

// awaitCluster founds a cluster if this node is the one to do so. Otherwise it waits until the node has joined one.
func (n *Node) awaitCluster() {
	for began, wait := time.Now(), time.Duration(0); sleep(n.ctx, wait) && !n.inCluster(); wait = queryEvery {
		members, obstacle := n.foundingMembers()
		if obstacle == "" {
			if err := n.found(members); err != nil {
				n.Fail(err)
			}
			return
		}
		n.locked(func() {
			if n.raft == nil {
				n.whyNotMember = obstacle
			}
		})
		if time.Since(began) > warnAfter && !n.inCluster() {
			n.warn("this node is not in a cluster yet", "reason", obstacle)
			sleep(n.ctx, refusedPause)
		}
	}
}

// foundingMembers queries every peer. It returns the members of a cluster for this node to found, or else why it
// must not found one. Every peer must answer, because a silent one may hold a cluster's data.
func (n *Node) foundingMembers() (members []nodefile.Member, obstacle string) {
	own := n.hello()
	answers, problems := slices.Repeat([]link.Hello{own}, len(own.Peers)), make([]error, len(own.Peers))
	var queries sync.WaitGroup
	for i, name := range own.Peers {
		if name != own.Node {
			queries.Go(func() { answers[i], problems[i] = n.query(name, n.cfg.Cluster.Peers[name]) })
		}
	}
	queries.Wait()

	if i := slices.IndexFunc(answers, func(h link.Hello) bool { return h.Cluster != "" }); i >= 0 && own.HasData {
		return nil, fmt.Sprintf("node %q belongs to a cluster already, which only a node with an empty data directory can join", answers[i].Node)
	} else if i >= 0 {
		return nil, fmt.Sprintf("node %q belongs to a cluster already; to join it, run `weir cluster add %s %s` there", answers[i].Node, own.Node, own.Address)
	}
	founder := own.Peers[0]
	var withData []string
	for i, h := range answers {
		switch name := own.Peers[i]; {
		case problems[i] != nil:
			return nil, fmt.Sprintf("a new cluster needs all its nodes, and %q cannot be reached: %v", name, problems[i])
		case !slices.Equal(h.Peers, own.Peers):
			return nil, fmt.Sprintf("the peers of node %q are %s, and this node's are %s", name, strings.Join(h.Peers, ", "), strings.Join(own.Peers, ", "))
		case h.HasData:
			founder, withData = name, append(withData, name)
		}
		members = append(members, nodefile.Member{ID: h.ID, Name: h.Node, Address: h.Address})
	}
	if len(withData) > 1 {
		return nil, fmt.Sprintf("nodes %s each have data, and a cluster starts from one's; empty the data directories of the others", strings.Join(withData, " and "))
	} else if founder != own.Node {
		return nil, fmt.Sprintf("it is for node %q to found the cluster", founder)
	}
	return members, ""
}

// query returns what another node says about itself.
func (n *Node) query(name, address string) (link.Hello, error) {
	conn, err := n.dial(n.ctx, link.Query, name, 0, address)
	if err != nil {
		return link.Hello{}, err
	}
	defer conn.Close()
	return conn.Other, nil
}

func (n *Node) found(members []nodefile.Member) error {
	n.founding.Lock()
	defer n.founding.Unlock()
	if n.inCluster() {
		return nil
	}
	cluster := strings.ToLower(rand.Text()[:12])
	if err := n.log.Found(cluster, members); err != nil {
		return err
	}
	n.Logger.Info("founded a cluster", "cluster", cluster, "nodes", len(members))
	n.startRaft()
	// Only this node has the data to lead with, so it need not wait for an election timeout.
	n.withRaft(func() { _ = n.raft.Campaign() }) // after a failure, that timeout starts another campaign
	return nil
}

func (n *Node) join(cluster string) error {
	n.founding.Lock()
	defer n.founding.Unlock()
	if n.inCluster() {
		return nil
	}
	if err := n.log.Update(func(r *nodefile.Record) { r.Cluster = cluster }); err != nil {
		return err
	}
	n.Logger.Info("joined a cluster", "cluster", cluster)
	n.startRaft()
	return nil
}
