package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

// place is which node of a cluster answers a route.
type place uint8

const (
	// onLeader is for the data. A node that cannot reach a leader refuses.
	onLeader place = iota
	// leaderFirst falls back on the node that was called, without waiting for an election.
	leaderFirst
	// here is always the node that was called.
	here
)

var errNoLeader = refuse(http.StatusServiceUnavailable, codeUnavailable, "this node knows of no leader")

// follows reports whether requests for data are another node's to answer. A request that a follower has passed
// here goes no further.
func (r *request) follows() bool {
	return r.node != nil && !r.conn.Passed() && r.current.Load().phase() != ready
}

// passOn has the leader answer. It reports false if that falls to this node after all.
func (r *request) passOn(rt *route) (answered bool, _ error) {
	if rt.place == here || !r.follows() {
		return false, nil
	}
	// The leader checks the login again, and the rights. Without one here, this
	// node would hold the connection to a stranger's limits.
	if err := r.login(); err != nil {
		return false, err
	}
	patience := time.NewTimer(leaderWait)
	defer patience.Stop()
	for r.follows() {
		view, failure := r.node.View(), error(errNoLeader)
		if view.Leader != "" && !view.Local {
			if failure = r.proxy(rt); failure == nil {
				return true, nil
			}
		}
		if rt.place == leaderFirst {
			break
		} else if p, _ := errors.AsType[*problem](failure); p.status != http.StatusServiceUnavailable {
			return false, failure
		}
		select {
		case <-view.Ended:
		case <-r.b.Done():
			return false, unavailable(stopping)
		case <-time.After(leaderPause):
		case <-patience.C:
			return false, failure
		case <-r.http.Context().Done():
			return false, failure
		}
	}
	return false, nil
}

// readyPhase returns the phase for /readyz. A follower is ready if the leader takes its clients.
func (r *request) readyPhase() phase {
	if !r.follows() {
		return r.current.Load().phase()
	} else if s := r.node.Status(); s.Role == replica.Leader || s.Role == replica.Outsider && s.Leader != "" {
		return recovering // it has yet to apply its log, or to install its first copy
	}
	ctx, cancel := context.WithTimeout(r.http.Context(), probeTime)
	defer cancel()
	probe, err := r.conn.ToLeader(ctx)
	if err != nil {
		return leaderless
	}
	_ = probe.Close() // nothing was sent
	return ready
}
