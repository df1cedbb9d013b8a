package cluster

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// resendEvery is short enough that the answer to each periodic heartbeat can make Raft send entries.
const resendEvery = heartbeatTicks * tick / 2

// target is an earlier commit index that a follower has yet to reach. Its age is the follower's lag.
type target struct {
	index uint64
	setAt time.Time
}

// eachFollower calls visit with each other member. The caller holds n.mu, and the node leads.
func (n *Node) eachFollower(visit func(p *peer, progress tracker.Progress)) {
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if p := n.peers[id]; p != nil {
			visit(p, progress)
		}
	})
}

// progressOf returns the zero Progress if p is not a member. The caller holds n.mu, and the node leads.
func (n *Node) progressOf(p *peer) (found tracker.Progress) {
	n.eachFollower(func(other *peer, progress tracker.Progress) {
		if other == p {
			found = progress
		}
	})
	return found
}

// hasMajority reports whether the followers that pass a test are a majority of the voters. With self, this
// node counts too. The caller holds n.mu, and the node leads.
func (n *Node) hasMajority(self bool, passes func(*peer) bool) bool {
	voters, passed := 1, 0
	if self {
		passed++
	}
	n.eachFollower(func(p *peer, progress tracker.Progress) {
		if progress.IsLearner {
			return
		}
		voters++
		if passes(p) {
			passed++
		}
	})
	return 2*passed > voters
}

// dropsHeartbeatAnswer keeps a follower that is behind from being flooded. Every round of reads sends a heartbeat,
// and Raft meets each answer from such a follower with up to messageSize of entries. Reads do not need those
// answers, because a majority has everything that the reads depend on. The caller holds n.mu.
func (n *Node) dropsHeartbeatAnswer(p *peer) bool {
	if progress := n.progressOf(p); progress.Match >= n.last && progress.State != tracker.StateProbe {
		return false
	} else if time.Since(p.resentAt) < resendEvery || p.older {
		return true
	} else if !p.takesEntries() && n.hasMajority(true, (*peer).working) {
		return true // without such a majority, Raft needs the answer or it steps down
	}
	p.resentAt = time.Now()
	return false
}

// watchFollowers measures each follower's lag, and promotes a learner that has caught up.
func (n *Node) watchFollowers() {
	n.eachFollower(func(p *peer, progress tracker.Progress) {
		if progress.Match < p.target.index {
			return
		}
		caughtUp := progress.State == tracker.StateReplicate && p.live() && time.Since(p.target.setAt) < electionTime/2
		p.target = target{n.committed, time.Now()}
		if caughtUp && progress.IsLearner && n.leaderTerm != nil && !n.promoting {
			n.promoting = true
			n.running.Go(func() { n.promote(p.id) })
		}
	})
}

// promote makes a learner a voter. After a failure, watchFollowers tries again on whichever node leads.
func (n *Node) promote(id uint64) {
	defer n.locked(func() { n.promoting = false })
	_ = n.changeMembers(n.ctx, pb.ConfChangeAddNode, func() (nodefile.Member, error) {
		m, _ := n.members.Numbered(id)
		if !m.Learner {
			return m, replica.ErrRefused
		}
		m.Learner = false
		return m, nil
	})
}
