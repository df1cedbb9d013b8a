package cluster

import (
	"cmp"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// Status implements [replica.Operator].
func (n *Node) Status() replica.Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := replica.Status{
		Cluster: n.log.Record().Cluster, Node: n.name, Role: replica.Outsider, Leader: n.view.Leader,
		Term: n.state.term, Committed: n.committed, Applied: n.applied.Load(), Waiting: n.whyNotMember,
		LeaderSince: n.leaders.since, PreviousLeader: n.leaders.previous,
	}
	if n.leaderTerm != nil {
		s.Applied = n.committed
	}
	for _, m := range n.members.Nodes {
		status := n.memberStatus(m)
		if m.ID == n.id {
			s.Role, s.Waiting = status.Role, ""
		}
		s.Members = append(s.Members, status)
	}
	slices.SortFunc(s.Members, func(a, b replica.Member) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

func (n *Node) memberStatus(m nodefile.Member) replica.Member {
	s := replica.Member{Name: m.Name, Address: n.cfg.Cluster.Peers[m.Name], Role: replica.Follower, Ports: n.ports, Disk: n.disk}
	if m.Learner {
		s.Role = replica.Learner
	} else if m.Name == n.view.Leader {
		s.Role = replica.Leader
	}
	p := n.peers[m.ID]
	if p == nil {
		s.LastSeen, s.Position, s.Measured = time.Now(), n.committed, n.state.leading // it is this node
		return s
	}
	s.Address, s.Problem, s.Ports, s.Copying, s.Disk = p.address, p.problem, p.ports, p.copying, p.disk()
	s.LastSeen, s.Position = p.heardAt, p.position
	if reported := p.reportedAt.Load(); reported > max(p.heardAt.UnixMilli(), 0) {
		s.LastSeen = time.UnixMilli(reported)
	}
	if !n.state.leading {
		return s
	}
	if p.older && p.problem == "" {
		s.Problem = olderProblem
	}
	// Raft takes every follower to have nothing until it has answered in this term. Of the entries that the follower
	// had before, those from this term's first on have been replaced.
	s.Position = cmp.Or(n.progressOf(p).Match, min(p.position, n.lastLed.Index-1))
	if s.Measured = s.Position != 0 || p.copying; s.Measured && s.Position < n.committed {
		s.Behind, s.Lag = n.committed-s.Position, time.Since(p.target.setAt)
	}
	return s
}

// leaders is the latest leader that a node has known, and the other one before it.
type leaders struct {
	latest, previous string
	since            time.Time
}

func (l *leaders) note(leader string) {
	if leader != "" && leader != l.latest {
		*l = leaders{leader, l.latest, time.Now()}
	}
}

// notePosition takes what a message from a leader says about the length of its log. The caller holds Node.mu.
func (p *peer) notePosition(m *pb.Message) {
	if kind := m.GetType(); kind == pb.MsgApp || kind == pb.MsgHeartbeat {
		p.position = max(p.position, m.GetCommit(), m.GetIndex()+uint64(len(m.GetEntries())))
	}
}

// updatePositions is called at each tick. A leader notes how far its followers are. A follower forgets that of the
// other followers that it can reach, because they go on without telling it. The caller holds n.mu.
func (n *Node) updatePositions() {
	if n.state.leading {
		n.eachFollower(func(p *peer, progress tracker.Progress) { p.position = cmp.Or(progress.Match, p.position) })
		return
	}
	for _, p := range n.peers {
		if n.view.Leader != "" && n.view.Leader != p.name && p.problem == "" {
			p.position = 0
		}
	}
}
