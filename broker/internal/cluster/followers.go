package cluster

import (
	"cmp"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// mark is a commit index that a follower has yet to reach, and when it was that.
type mark struct {
	index uint64
	at    time.Time
}

// live reports whether the peer answers a leader. The caller holds Node.mu.
func (p *peer) live() bool { return p != nil && time.Since(p.heard) < electionTime }

// working reports whether the peer answers a leader and can store its entries. The caller holds Node.mu.
func (p *peer) working() bool { return p.live() && p.problem == "" && p.takesEntries() }

// takesEntries reports whether it is of any use to send the peer some. The caller holds Node.mu.
func (p *peer) takesEntries() bool { return !p.older && p.disk().Writable() }

// followers calls visit with each other member. The caller holds n.mu, and the node leads.
func (n *Node) followers(visit func(p *peer, progress tracker.Progress)) {
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if p := n.peers[id]; p != nil {
			visit(p, progress)
		}
	})
}

// prodEvery is short enough to let through the answer to each periodic heartbeat.
const prodEvery = heartbeatTicks * tick / 2

// heeds reports whether Raft should see p's answer to a heartbeat. For each, it sends a follower
// that is behind another append, of up to messageSize, and every round of reads is a heartbeat.
// Reads do without those answers, since a majority has all that they rest on. The caller holds n.mu.
func (n *Node) heeds(p *peer) bool {
	behind := false
	n.followers(func(other *peer, progress tracker.Progress) {
		behind = behind || other == p && (progress.Match < n.last || progress.State == tracker.StateProbe)
	})
	if !behind {
		return true
	} else if time.Since(p.prodded) < prodEvery || p.older {
		return false
	} else if !p.takesEntries() && n.hasMajority(true, (*peer).working) {
		return false // without such a majority, Raft would step down unless it saw this answer
	}
	p.prodded = time.Now()
	return true
}

// watchFollowers measures their lag, and gives a vote to a learner that has none to speak of.
func (n *Node) watchFollowers() {
	n.followers(func(p *peer, progress tracker.Progress) {
		if progress.Match < p.mark.index {
			return
		}
		caughtUp := progress.State == tracker.StateReplicate && p.live() && time.Since(p.mark.at) < electionTime/2
		p.mark = mark{n.committed, time.Now()}
		if caughtUp && progress.IsLearner && n.tenure != nil && !n.promoting {
			n.promoting = true
			n.running.Go(func() { n.promote(p.id) })
		}
	})
}

func (n *Node) promote(id uint64) {
	defer n.locked(func() { n.promoting = false })
	_ = n.change(n.life, pb.ConfChangeAddNode, func() (nodefile.Member, error) { // the next leader tries again
		m, _ := n.members.Numbered(id)
		if !m.Learner {
			return m, replica.ErrRefused
		}
		m.Learner = false
		return m, nil
	})
}

// successor returns the working voter that is furthest on among those with the best disks, or 0.
// The caller holds n.mu.
func (n *Node) successor() (id uint64) {
	furthest, best := uint64(0), replica.DiskLow
	n.followers(func(p *peer, progress tracker.Progress) {
		if d := p.disk(); !progress.IsLearner && p.working() && progress.Match > 0 && (d < best || d == best && progress.Match > furthest) {
			id, furthest, best = p.id, progress.Match, d
		}
	})
	return id
}

// Status implements [replica.Operator].
func (n *Node) Status() replica.Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := replica.Status{
		Cluster: n.Log.Record().Cluster, Node: n.Config.Node, Role: replica.Outsider, Leader: n.view.Leader,
		Term: n.state.term, Committed: n.committed, Applied: n.applied.Load(), Waiting: n.waiting,
	}
	if n.tenure != nil {
		s.Applied = n.committed
	}
	matches := map[uint64]uint64{}
	if n.state.leading {
		n.followers(func(p *peer, progress tracker.Progress) { matches[p.id] = progress.Match })
	}
	for _, m := range n.members.Nodes {
		described := replica.Member{Name: m.Name, Address: n.Config.Peers[m.Name], Role: replica.Follower, Ports: n.ports, Disk: n.disk}
		if m.Learner {
			described.Role = replica.Learner
		} else if m.Name == s.Leader {
			described.Role = replica.Leader
		}
		if p := n.peers[m.ID]; p == nil {
			s.Role, s.Waiting = described.Role, ""
		} else {
			described.Address, described.Problem, described.Ports, described.Copying = p.address, p.problem, p.ports, p.copying
			if described.Disk = p.disk(); p.older && p.problem == "" && n.state.leading {
				described.Problem = olderProblem
			}
			if match, known := matches[m.ID]; known && match < n.committed {
				described.Behind, described.Lag = n.committed-match, time.Since(p.mark.at)
			}
		}
		s.Members = append(s.Members, described)
	}
	slices.SortFunc(s.Members, func(a, b replica.Member) int { return cmp.Compare(a.Name, b.Name) })
	return s
}
