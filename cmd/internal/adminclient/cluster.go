package adminclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// transferTimeout is how long a node gets to take the lead, and transferPoll how often that is checked.
	transferTimeout = 15 * time.Second
	transferPoll    = 50 * time.Millisecond
)

// Cluster is one node's view: the leader's, unless the node that was called reaches none.
type Cluster struct {
	Cluster, Node, Role, Leader Name
	Term, Committed             uint64
	Waiting                     string
	Members                     []Node
	LeaderSinceMS               int64 `json:"leader_since_ms"`
	PreviousLeader              Name  `json:"previous_leader"`
}

// Node is a member of a cluster. Its lag is known only in the leader's view, and is nil if the leader has never
// learnt its position.
type Node struct {
	Name, Address, Role Name
	Reachable, Copying  bool
	Problem, Disk       string
	Position            uint64
	LastSeenMS          int64   `json:"last_seen_ms"`
	LagBatches          *uint64 `json:"lag_batches"`
	LagMS               int64   `json:"lag_ms"`
}

// Cluster describes the cluster.
func (c *Client) Cluster(ctx context.Context) (item Item[Cluster], err error) {
	err = c.call(ctx, "/cluster", nil, nil, &item)
	return item, err
}

// AddNode returns once the node whose peer port is at address is a learner.
func (c *Client) AddNode(ctx context.Context, name, address string) error {
	return c.changeCluster(ctx, "add", map[string]string{"name": name, "address": address}, new(struct{}))
}

// RemoveNode takes out a node other than the leader.
func (c *Client) RemoveNode(ctx context.Context, name string) error {
	return c.changeCluster(ctx, "remove", map[string]string{"name": name}, new(struct{}))
}

// Transfer returns once the named node leads, or with "" the one that the leader has chosen.
func (c *Client) Transfer(ctx context.Context, name string) (leader Name, _ error) {
	chosen := struct{ Name Name }{Name(name)}
	err := c.changeCluster(ctx, "transfer", map[string]string{"name": name}, &chosen)
	answerLost := failureOf(err).status == http.StatusBadGateway // the hand-over itself can cause that
	if err != nil && (!answerLost || name == "") {
		return "", err
	}
	lastProblem := errors.New("the node that was called does not answer")
	waiting, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	for poll := time.Tick(transferPoll); waiting.Err() == nil; <-poll {
		item, err := c.Cluster(waiting)
		switch view := item.Value; {
		case waiting.Err() != nil:
		case err != nil && !failureOf(err).temporary:
			return "", err
		case err != nil:
			lastProblem = err
		case view.Leader == chosen.Name && view.Node == chosen.Name:
			return chosen.Name, nil
		case view.Leader == "":
			lastProblem = errors.New("no node is known to lead")
		default:
			lastProblem = fmt.Errorf("the leader is %s, as node %s sees it", view.Leader, view.Node)
		}
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return "", fmt.Errorf("node %s was not seen to take the lead within %v: %w", chosen.Name, transferTimeout, lastProblem)
}

func (c *Client) changeCluster(ctx context.Context, verb string, request map[string]string, into any) error {
	body, _ := json.Marshal(request) // strings
	err := c.call(ctx, "/cluster/"+verb, nil, body, into)
	if f := failureOf(err); err != nil && !f.refused && f.status != http.StatusServiceUnavailable {
		return fmt.Errorf("%w\n`weir cluster status` shows whether the change was made", err)
	}
	return err
}
