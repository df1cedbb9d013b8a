package cluster

import (
	"cmp"
	"slices"
	"time"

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
		return s // it is this node
	}
	s.Address, s.Problem, s.Ports, s.Copying, s.Disk = p.address, p.problem, p.ports, p.copying, p.disk()
	if !n.state.leading {
		return s
	}
	if p.older && p.problem == "" {
		s.Problem = olderProblem
	}
	if match := n.progressOf(p).Match; match < n.committed {
		s.Behind, s.Lag = n.committed-match, time.Since(p.target.setAt)
	}
	return s
}
