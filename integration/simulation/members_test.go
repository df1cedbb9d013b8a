package simulation

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weirmq/weir/internal/replica"
)

// change adds or removes one member. Like a careful operator, the run repeats the request until a
// leader shows the result, whatever faults come meanwhile.
type change struct {
	add bool
	// started, if set, is given a node to add as soon as its process runs.
	started func(*node)
	// node is nil until the change starts.
	node *node
	// asking says that a request is waiting for its answer.
	asking atomic.Bool
}

// operate takes the first change of members a step further.
func (c *cluster) operate() {
	if len(c.changes) == 0 || c.changes[0].asking.Load() {
		return
	}
	ch := c.changes[0]
	leader, status := c.leader()
	if leader == nil || status.Committed < c.changedAt {
		return
	}
	if ch.node == nil {
		c.begin(ch)
	}
	n := ch.node
	i := slices.IndexFunc(status.Members, func(m replica.Member) bool { return m.Name == n.name })
	switch {
	case ch.add && i < 0:
		c.ask(ch, leader, func(o replica.Operator) error { return o.Add(context.Background(), n.name, n.peerAddress()) })
	case ch.add && status.Members[i].Role == replica.Learner:
	case ch.add:
		c.journal.note("  %s has been added", n)
		if !n.hasData.Swap(true) { // a start that finishes the installation of a copy does not log it
			c.journal.count(copiesInstalled, 1)
		}
		c.finishChange(status)
	case n == leader:
		c.transfer(leader, "")
	case i >= 0:
		c.ask(ch, leader, func(o replica.Operator) error { return o.Remove(context.Background(), n.name) })
	default:
		c.journal.note("  %s has been removed", n)
		n.removed.Store(true)
		n.process.discard()
		c.nodes = c.others(n)
		n.stopReaders()
		n.stopWriters()
		c.finishChange(status)
	}
}

func (c *cluster) begin(ch *change) {
	if ch.add {
		ch.node = c.newNode()
		c.start(ch.node)
		c.startClients(ch.node)
		c.journal.note("  %s is to be added", ch.node)
		if ch.started != nil {
			ch.started(ch.node)
		}
		return
	}
	ch.node = c.victim()
	ch.node.leaving.Store(true)
	c.journal.note("  %s is to be removed", ch.node)
}

func (c *cluster) finishChange(status replica.Status) {
	c.changes, c.changedAt = c.changes[1:], status.Committed
	c.journal.count(memberChanges, 1)
}

// ask makes a request in the background, since it can wait for as long as a fault lasts.
func (c *cluster) ask(ch *change, leader *node, request func(replica.Operator) error) {
	operator := leader.process.operator()
	if operator == nil {
		return
	}
	ch.asking.Store(true)
	c.running.Go(func() {
		defer ch.asking.Store(false)
		if err := request(operator); err != nil && *showLogs {
			c.journal.note("    %s answers the operator: %v", leader, err)
		}
	})
}

func (c *cluster) transfer(leader *node, to string) {
	if operator := leader.process.operator(); operator != nil {
		_, _ = operator.Transfer(to) // the caller sees who leads
	}
}
