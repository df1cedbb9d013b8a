package diagnosis

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

// slowNode is the lag from which a node counts as behind.
const slowNode = 5 * time.Second

var clusterStatus = command("cluster status")

// NoLeader reports that a node can neither serve nor reach a leader. The Status is zero for a user who may not see it.
func (r *Report) NoLeader(s replica.Status) {
	f := Finding{Name: s.Node, Next: "An election takes a few seconds. After that, start the nodes that are down, or mend the network.", Command: clusterStatus}
	switch {
	case s.Node == "":
		f.Command = ""
		r.add(noLeader, Critical, f, "This node reaches no leader, so it serves no client.")
	case s.Role == replica.Outsider:
		f.Next = "Start all the nodes in cluster.peers, or add this node to the running cluster."
		r.add(noLeader, Critical, f, "Node %s is not serving in a cluster yet: %s.", s.Node, s.Waiting)
	case s.Leader == s.Node:
		r.add(noLeader, Critical, f, "Node %s has been elected, but is still applying its log or is handing over.", s.Node)
	case s.Leader != "":
		r.add(noLeader, Critical, f, "Node %s gets no answer from the leader, %s, so it serves no client.", s.Node, s.Leader)
	default:
		r.add(noLeader, Critical, f, "Node %s knows of no leader, so it serves no client. A majority of the nodes must reach each other.", s.Node)
	}
}

// Cluster applies the rules for a cluster, as one node sees it.
func (r *Report) Cluster(now int64, s replica.Status) {
	if at := s.LeaderSince.UnixMilli(); s.Leader != "" && s.PreviousLeader != "" && now-at < hour {
		f := Finding{Name: s.Leader, At: at, Next: fmt.Sprintf("If that was not planned, read the log of node %s.", s.PreviousLeader), Command: clusterStatus}
		r.add(leadershipMoved, Info, f, "Leadership moved from %s to %s %s ago.", s.PreviousLeader, s.Leader, duration(now-at))
	}
	for _, m := range s.Members {
		f := Finding{Name: m.Name, Count: int64(m.Behind), Command: clusterStatus}
		switch {
		case m.Problem != "":
			f.Next = "Start it, or mend the network. If it is gone for good, remove it and add another."
			seen, position := "", " Its position is unknown."
			if !m.LastSeen.IsZero() {
				f.At = m.LastSeen.UnixMilli()
				seen = fmt.Sprintf(" It was last seen %s ago.", duration(now-f.At))
			}
			if m.Position != 0 {
				position = fmt.Sprintf(" Its last known position is batch %d, and the cluster is at %d.", m.Position, s.Committed)
			}
			r.add(memberUnreachable, Warning, f, "Node %s cannot be used: %s.%s%s%s", m.Name, m.Problem, seen, position, margin(s))
		case m.Disk != replica.DiskOK:
			f.Next = "Free some space on that node, or check its disk."
			r.add(memberDisk, Warning, f, "The disk of node %s is %s.", m.Name, m.Disk)
		case m.Copying:
			f.Next = "Wait. It follows the log again once it has the copy."
			r.add(memberBehind, Info, f, "Node %s is being sent a copy of the data.", m.Name)
		case m.Lag > slowNode:
			f.Next = "If it does not catch up, check its disk and the network."
			r.add(memberBehind, Warning, f, "Node %s lacks %s, and is about %s behind.", m.Name, counted(f.Count, "batch"), duration(m.Lag.Milliseconds()))
		}
	}
}

// margin is a sentence, after a space, about how many voters the leader reaches. It is empty on other nodes.
func margin(s replica.Status) string {
	var voters, reached int
	for _, m := range s.Members {
		if m.Role != replica.Learner {
			voters++
			if m.Problem == "" {
				reached++
			}
		}
	}
	if s.Leader != s.Node || reached == voters {
		return ""
	}
	text := fmt.Sprintf(" The leader reaches %d of the %d nodes that vote.", reached, voters)
	if 2*(reached-1) <= voters {
		text += " The loss of one more would stop the cluster."
	}
	return text
}
