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

// askEvery is the time between an outsider's rounds of its peers, and patience how long
// it waits before it says so.
const (
	askEvery = 100 * time.Millisecond
	patience = 2 * time.Second
)

// awaitCluster founds a cluster if that falls to this node, and else waits to be taken into one.
func (n *Node) awaitCluster() {
	for began, wait := time.Now(), time.Duration(0); pause(n.life, wait) && n.Log.Record().Cluster == ""; wait = askEvery {
		members, waiting := n.survey()
		if waiting == "" {
			if err := n.found(members); err != nil {
				n.Fail(err)
			}
			return
		}
		n.locked(func() {
			if n.raft == nil {
				n.waiting = waiting
			}
		})
		if time.Since(began) > patience && n.Log.Record().Cluster == "" {
			n.warn("this node is not in a cluster yet", "reason", waiting)
			pause(n.life, redialRefused)
		}
	}
}

// survey asks every peer about itself, and returns the members of a cluster for this
// node to found, or else why not. All must answer: one that does not may hold a cluster's data.
func (n *Node) survey() (members []nodefile.Member, waiting string) {
	own := n.hello()
	answers, problems := make([]link.Hello, len(own.Peers)), make([]error, len(own.Peers))
	var asking sync.WaitGroup
	for i, name := range own.Peers {
		if answers[i] = own; name != own.Node {
			asking.Go(func() { answers[i], problems[i] = n.ask(name, n.Config.Peers[name]) })
		}
	}
	asking.Wait()

	if i := slices.IndexFunc(answers, func(h link.Hello) bool { return h.Cluster != "" }); i >= 0 && own.HasData {
		return nil, fmt.Sprintf("node %q belongs to a cluster already, which only a node with an empty data directory can join", answers[i].Node)
	} else if i >= 0 {
		return nil, fmt.Sprintf("node %q belongs to a cluster already; to join it, run `weir cluster add %s %s` there", answers[i].Node, own.Node, own.Address)
	}
	var withData []string
	for i, h := range answers {
		switch name := own.Peers[i]; {
		case problems[i] != nil:
			return nil, fmt.Sprintf("a new cluster needs all its nodes, and %q cannot be reached: %v", name, problems[i])
		case !slices.Equal(h.Peers, own.Peers):
			return nil, fmt.Sprintf("the peers of node %q are %s, and this node's are %s", name, strings.Join(h.Peers, ", "), strings.Join(own.Peers, ", "))
		case h.HasData:
			withData = append(withData, name)
		}
		members = append(members, nodefile.Member{ID: h.ID, Name: h.Node, Address: h.Address})
	}
	if len(withData) > 1 {
		return nil, fmt.Sprintf("nodes %s each have data, and a cluster starts from one's; empty the data directories of the others", strings.Join(withData, " and "))
	} else if founder := append(withData, own.Peers[0])[0]; founder != own.Node {
		return nil, fmt.Sprintf("it is for node %q to found the cluster", founder)
	}
	return members, ""
}

func (n *Node) ask(name, address string) (link.Hello, error) {
	conn, err := n.dial(n.life, link.Ask, name, 0, address)
	if err != nil {
		return link.Hello{}, err
	}
	_ = conn.Close() // nothing more was to be said
	return conn.Other, nil
}

func (n *Node) found(members []nodefile.Member) error {
	n.founding.Lock()
	defer n.founding.Unlock()
	if n.Log.Record().Cluster != "" {
		return nil
	}
	cluster := strings.ToLower(rand.Text()[:12])
	err := n.Log.Found(cluster, members)
	if err == nil {
		n.Logger.Info("founded a cluster", "cluster", cluster, "nodes", len(members))
		n.startRaft()
		// No other node has the data to lead with, so there is no leader to wait for.
		n.step(func() { _ = n.raft.Campaign() }) // if this fails, the next election comes by itself
	}
	return err
}
