package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weirmq/weir/internal/nodename"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// removalDelay is how long a removed node runs on. The request to remove it may have come through it, and still
// needs its answer.
const removalDelay = 500 * time.Millisecond

// refusal matches replica.ErrRefused, but adds nothing to its own text.
type refusal string

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return replica.ErrRefused }

// Add implements [replica.Operator].
func (n *Node) Add(ctx context.Context, name, address string) error {
	if !nodename.Valid(name) {
		return refuse("expected %s, got %.64q", nodename.Rule, name)
	} else if !nodename.ValidAddress(address) {
		return refuse("expected the host and port of the node's peer port, such as 10.0.0.4:7001, got %.300q", address)
	}
	admissible := func() error {
		if _, taken := n.members.Named(name); taken {
			return refuse("node %q is a member already; to replace it, remove it first", name)
		} else if len(n.members.Nodes) >= nodename.MostNodes {
			return refuse("a cluster has at most %d nodes", nodename.MostNodes)
		}
		return nil
	}
	if _, err := n.whileLeading(admissible); err != nil {
		return err
	}
	switch node, err := n.query(name, address); {
	case err != nil:
		return refuse("node %q must be running at %s before it is added: %v", name, address, err)
	case node.HasData || node.Cluster != "":
		return refuse("node %q has data of its own; stop it, empty its data directory, and start it again", name)
	case slices.Contains(n.log.Record().Members.Removed, node.ID):
		return refuse("node %q has been removed, and its data directory cannot join again; stop it, empty that, and start it again", name)
	default:
		return n.changeMembers(ctx, pb.ConfChangeAddLearnerNode, func() (nodefile.Member, error) {
			return nodefile.Member{ID: node.ID, Name: name, Address: address, Learner: true}, admissible()
		})
	}
}

// Remove implements [replica.Operator].
func (n *Node) Remove(ctx context.Context, name string) error {
	return n.changeMembers(ctx, pb.ConfChangeRemoveNode, func() (nodefile.Member, error) {
		m, err := n.member(name)
		if err != nil {
			return m, err
		} else if m.ID == n.id {
			return m, refuse("node %q is the leader; run `weir cluster transfer` first", name)
		}
		voters, live := 0, 0
		for _, other := range n.members.Nodes {
			if other.ID == m.ID || other.Learner {
				continue
			}
			voters++
			if other.ID == n.id || n.peers[other.ID].working() {
				live++
			}
		}
		if 2*live <= voters {
			return m, refuse("without node %q, only %d of the %d nodes that vote would be running, and the cluster would stop", name, live, voters)
		}
		return m, nil
	})
}

func (n *Node) member(name string) (nodefile.Member, error) {
	m, ok := n.members.Named(name)
	if !ok {
		return m, refuse("the cluster has no node %.64q", name)
	}
	return m, nil
}

// whileLeading calls check with n.mu held if a shard leads, and returns that shard's term.
func (n *Node) whileLeading(check func() error) (t *leaderTerm, err error) {
	err = replica.ErrNotLeader
	n.withRaft(func() {
		if n.leaderTerm != nil {
			t, err = n.leaderTerm, check()
		}
	})
	return t, err
}

// changeMembers commits a change to the member that choose returns. It calls choose with n.mu held. Changes run one
// at a time and to their end, because Raft turns a change into an empty entry while another is under way.
func (n *Node) changeMembers(ctx context.Context, kind pb.ConfChangeType, choose func() (nodefile.Member, error)) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	var m nodefile.Member
	var before uint64
	t, err := n.whileLeading(func() (err error) {
		m, err = choose()
		before = n.members.Index
		return errors.Join(err, context.Cause(ctx))
	})
	if err != nil {
		return err
	}
	described, _ := json.Marshal(m) // this type always encodes
	change := &pb.ConfChange{Type: kind.Enum(), NodeId: new(m.ID), Context: described}
	if !t.host.CommitExclusive(func() error { return t.commit(func() error { return n.raft.ProposeConfChange(change) }) }) {
		return replica.ErrDeposed
	}
	if n.log.Record().Members.Index == before {
		return refuse("another change of members is under way; try again")
	}
	return nil
}

// applyChange applies a committed change of members. If the node's record lacks the change, applyChange starts to
// save it and reports false. No later entry may reach a checkpoint before the change is saved.
func (n *Node) applyChange(e *pb.Entry) bool {
	var change pb.ConfChange
	var m nodefile.Member
	if err := errors.Join(proto.Unmarshal(e.GetData(), &change), json.Unmarshal(change.GetContext(), &m)); err != nil {
		panic(err)
	}
	next := nodefile.Members{Index: e.GetIndex(), Removed: n.members.Removed}
	next.Nodes = slices.DeleteFunc(slices.Clone(n.members.Nodes), func(other nodefile.Member) bool { return other.ID == m.ID })
	what := "a node has been removed"
	switch change.GetType() {
	case pb.ConfChangeRemoveNode:
		next.Removed = append(slices.Clip(next.Removed), m.ID)
	case pb.ConfChangeAddLearnerNode:
		next.Nodes, what = append(next.Nodes, m), "a node has joined as a learner"
	default:
		next.Nodes, what = append(next.Nodes, m), "a learner has caught up, and now votes"
	}
	if n.log.Record().Members.Index < next.Index {
		n.savingMembers = true
		n.running.Go(func() { n.saveMembers(next) })
		return false
	}
	n.Logger.Info(what, "node", m.Name)
	n.setMembers(next)
	n.raft.ApplyConfChange(&change)
	return true
}

// saveMembers waits for the disk without holding up Raft, and then goes on applying.
func (n *Node) saveMembers(next nodefile.Members) {
	err := n.updateRecord(func(r *nodefile.Record) {
		if r.Members.Index < next.Index { // a copy may have been installed meanwhile
			r.Members = next
		}
	})
	if err != nil {
		n.Fail(err)
	}
	n.withRaft(func() {
		n.savingMembers = false
		n.apply()
	})
}

// setMembers connects to new members and disconnects from removed ones. The caller holds n.mu.
func (n *Node) setMembers(members nodefile.Members) {
	n.members = members
	for _, id := range members.Removed {
		if p := n.peers[id]; p != nil {
			p.cancel()
			delete(n.peers, id)
		} else if id == n.id {
			n.stopRemoved()
		}
	}
	for _, m := range members.Nodes {
		if m.ID != n.id {
			n.ensurePeer(m.ID, m.Name, m.Address)
		}
	}
}

// stopRemoved stops a node that has learned of its own removal.
func (n *Node) stopRemoved() {
	err := n.forbidRestart("node %q has been removed from its cluster; to bring it back, empty its data directory, start it, and run `weir cluster add`", n.name)
	time.AfterFunc(removalDelay, func() { n.cancel(err) })
}
