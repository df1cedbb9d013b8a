package admin

import (
	"net/http"

	"github.com/weirmq/weir/internal/replica"
)

var errNoCluster = refuse(http.StatusNotFound, codeNoCluster, "this broker is on its own: its configuration has no `cluster`")

func (r *request) describeCluster() (any, error) {
	if r.cluster == nil {
		return nil, errNoCluster
	}
	s, members := r.cluster.Status(), []object{}
	for _, m := range s.Members {
		view := object{"name": m.Name, "address": m.Address, "role": m.Role, "reachable": m.Problem == "", "problem": m.Problem, "disk": m.Disk.String()}
		view["position"], view["last_seen_ms"] = orNull(m.Position != 0, m.Position), orNull(!m.LastSeen.IsZero(), m.LastSeen.UnixMilli())
		members = append(members, view)
		if s.Role == replica.Leader {
			view["lag_batches"], view["lag_ms"], view["copying"] = orNull(m.Measured, m.Behind), orNull(m.Measured, m.Lag.Milliseconds()), m.Copying
		}
	}
	return object{
		"cluster": s.Cluster, "node": s.Node, "role": s.Role, "leader": s.Leader, "term": s.Term,
		"committed": s.Committed, "applied": s.Applied, "waiting": s.Waiting, "members": members,
		"leader_since_ms": orNull(s.Leader != "", s.LeaderSince.UnixMilli()), "previous_leader": s.PreviousLeader,
	}, nil
}

func orNull(known bool, value any) any {
	if !known {
		return nil
	}
	return value
}

func (r *request) addNode() (any, error) {
	node, address := r.required("name"), r.required("address")
	if err := r.changeable(); err != nil {
		return nil, err
	}
	return object{}, r.audit(r.cluster.Add(r.ctx, node, address), "added a node", node)
}

func (r *request) removeNode() (any, error) {
	node := r.required("name")
	if err := r.changeable(); err != nil {
		return nil, err
	}
	return object{}, r.audit(r.cluster.Remove(r.ctx, node), "removed a node", node)
}

// transfer answers before the leadership has moved, since the service must end first.
func (r *request) transfer() (any, error) {
	node := r.text("name")
	if err := r.changeable(); err != nil {
		return nil, err
	}
	node, err := r.cluster.Transfer(node)
	return object{"name": node}, r.audit(err, "moved leadership", node)
}

// audit logs a change of the cluster, unless it has failed with err.
func (r *request) audit(err error, action, node string) error {
	if err == nil {
		r.b.Audit(action, "node", node)
	}
	return err
}

// changeable returns why the cluster cannot be changed as asked. Call it after reading the arguments.
func (r *request) changeable() error {
	if r.cluster == nil {
		return errNoCluster
	}
	return r.invalid
}

func (s *scrape) addCluster(status replica.Status) {
	for _, role := range []replica.Role{replica.Leader, replica.Follower, replica.Learner, replica.Outsider} {
		s.gauge("cluster_role", "1 for the role that this node has.", oneIf(status.Role == role), "role", string(role))
	}
	s.gauge("cluster_has_leader", "1 while this node knows of a leader.", oneIf(status.Leader != ""))
	s.gauge("cluster_term", "Raft's term, which grows with each election.", float64(status.Term))
	s.gauge("cluster_committed_index", "The last batch that this node has and knows to be committed.", float64(status.Committed))
	s.gauge("cluster_applied_index", "The last batch that this node has applied.", float64(status.Applied))
	if status.Role != replica.Leader {
		return
	}
	for _, m := range status.Members {
		s.gauge("cluster_member_reachable", "1 while the leader reaches a member.", oneIf(m.Problem == ""), "member", m.Name)
		if !m.Measured {
			continue
		}
		s.gauge("cluster_member_lag_batches", "Committed batches that a member lacks.", float64(m.Behind), "member", m.Name)
		s.gauge("cluster_member_lag_seconds", "About how old the first of those is.", m.Lag.Seconds(), "member", m.Name)
	}
}
