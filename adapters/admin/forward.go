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

// mustForward reports whether another node has to answer requests for data. A request is never forwarded twice.
func (r *request) mustForward() bool {
	return r.cluster != nil && !r.conn.Passed() && r.current.Load().phase() != ready
}

// forward has the leader answer the request. It reports false if this node has to answer.
func (r *request) forward(rt *route) (answered bool, _ error) {
	if rt.place == here || !r.mustForward() {
		return false, nil
	}
	// The leader checks the login again, and the rights. This node needs the login too, or it would apply its limits
	// for clients that have not logged in.
	if err := r.login(); err != nil {
		return false, err
	}
	timeout := time.NewTimer(leaderWait)
	defer timeout.Stop()
	for r.mustForward() {
		view, failure := r.cluster.View(), error(errNoLeader)
		if view.Leader != "" && !view.Local {
			failure = r.proxy(rt)
			if failure == nil {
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
		case <-r.node.Done():
			return false, unavailable(stopping)
		case <-time.After(leaderPause):
		case <-timeout.C:
			return false, failure
		case <-r.http.Context().Done():
			return false, failure
		}
	}
	return false, nil
}

// readyPhase returns the phase for /readyz. A follower is ready if the leader takes its clients.
func (r *request) readyPhase() phase {
	if !r.mustForward() {
		return r.current.Load().phase()
	} else if s := r.cluster.Status(); s.Role == replica.Leader || s.Role == replica.Outsider && s.Leader != "" {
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
