package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weirmq/weir/internal/nodename"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// refusal matches replica.ErrRefused, and says nothing but its own text.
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
	switch node, err := n.ask(name, address); {
	case err != nil:
		return refuse("node %q must be running at %s before it is added: %v", name, address, err)
	case node.HasData || node.Cluster != "":
		return refuse("node %q has data of its own; stop it, empty its data directory, and start it again", name)
	case slices.Contains(n.Log.Record().Members.Removed, node.ID):
		return refuse("node %q has been removed, and its data directory cannot join again; stop it, empty that, and start it again", name)
	default:
		return n.change(ctx, pb.ConfChangeAddLearnerNode, func() (nodefile.Member, error) {
			return nodefile.Member{ID: node.ID, Name: name, Address: address, Learner: true}, admissible()
		})
	}
}

// Remove implements [replica.Operator].
func (n *Node) Remove(ctx context.Context, name string) error {
	return n.change(ctx, pb.ConfChangeRemoveNode, func() (nodefile.Member, error) {
		m, err := n.member(name)
		if err != nil {
			return m, err
		} else if m.ID == n.id {
			return m, refuse("node %q is the leader; run `weir cluster transfer` first", name)
		}
		voters, live := 0, 0
		for _, other := range n.members.Nodes {
			if other.ID != m.ID && !other.Learner {
				if voters++; other.ID == n.id || n.peers[other.ID].working() {
					live++
				}
			}
		}
		if 2*live <= voters {
			return m, refuse("without node %q, only %d of the %d nodes that vote would be running, and the cluster would stop", name, live, voters)
		}
		return m, nil
	})
}

// Transfer implements [replica.Operator].
func (n *Node) Transfer(name string) (string, error) {
	var to nodefile.Member
	_, err := n.whileLeading(func() (err error) {
		if name != "" {
			to, err = n.member(name)
		} else if to, _ = n.members.Numbered(n.successor()); to.ID == 0 {
			return refuse("no other node that votes is running")
		}
		switch {
		case err != nil || to.ID == n.id:
		case to.Learner:
			err = refuse("node %q is a learner, and cannot lead until it has caught up", to.Name)
		case !n.peers[to.ID].live():
			err = refuse("node %q is not answering", to.Name)
		case n.peers[to.ID].older:
			err = refuse("node %q cannot lead: %s", to.Name, olderProblem)
		case !n.peers[to.ID].disk().Writable():
			err = refuse("the disk of node %q is %s", to.Name, n.peers[to.ID].disk())
		default:
			n.running.Go(func() { n.HandOver(to.ID, false) })
		}
		return err
	})
	return to.Name, err
}

func (n *Node) member(name string) (nodefile.Member, error) {
	m, ok := n.members.Named(name)
	if !ok {
		return m, refuse("the cluster has no node %.64q", name)
	}
	return m, nil
}

// whileLeading runs check under n.mu if a broker leads, and returns its tenure.
func (n *Node) whileLeading(check func() error) (t *tenure, err error) {
	err = replica.ErrNotLeader
	n.step(func() {
		if t = n.tenure; t != nil {
			err = check()
		}
	})
	return t, err
}

// change commits what choose, which runs under n.mu, returns. One runs at a time, to its
// end, since Raft turns a change into an empty entry while another is under way.
func (n *Node) change(ctx context.Context, kind pb.ConfChangeType, choose func() (nodefile.Member, error)) error {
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
	described, _ := json.Marshal(m) // which has nothing that JSON cannot hold
	change := &pb.ConfChange{Type: kind.Enum(), NodeId: new(m.ID), Context: described}
	if !t.host.CommitExclusive(func() error { return t.commit(func() error { return n.raft.ProposeConfChange(change) }) }) {
		return replica.ErrDeposed
	}
	if n.Log.Record().Members.Index == before {
		return refuse("another change of members is under way; try again")
	}
	return nil
}

// applyChange reports false if the change has yet to be recorded, and starts that. Nothing after
// it may reach a checkpoint until then.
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
	if n.Log.Record().Members.Index < next.Index {
		n.recording = true
		n.running.Go(func() { n.recordMembers(next) })
		return false
	}
	n.Logger.Info(what, "node", m.Name)
	n.setMembers(next)
	n.raft.ApplyConfChange(&change)
	return true
}

// recordMembers waits for the disk without holding up Raft, and then goes on applying.
func (n *Node) recordMembers(next nodefile.Members) {
	err := n.untilItFits(func() error {
		return n.Log.Update(func(r *nodefile.Record) {
			if r.Members.Index < next.Index { // a copy may have been installed meanwhile
				r.Members = next
			}
		})
	})
	if err != nil {
		n.Fail(err)
	}
	n.step(func() {
		n.recording = false
		n.apply()
	})
}

// setMembers is called under n.mu.
func (n *Node) setMembers(members nodefile.Members) {
	n.members = members
	for _, id := range members.Removed {
		if p := n.peers[id]; p != nil {
			p.forget()
			delete(n.peers, id)
		} else if id == n.id {
			n.barRemoved()
		}
	}
	for _, m := range members.Nodes {
		if m.ID != n.id {
			n.meet(m.ID, m.Name, m.Address)
		}
	}
}
