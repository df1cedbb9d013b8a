package cluster

import (
	"context"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/replica"
)

const (
	// drainTime is how long a leader that hands over has to answer the requests that it has accepted.
	drainTime = time.Second
	// handOverAfter is how long a leader's disk must be in trouble before the leader hands over. That gives the others
	// time to report the same trouble. An election needs quick disks, so shared trouble is no reason to start one.
	handOverAfter = diskCheckEvery + 2*diskReportEvery
	// diskRecoveryTime is how long a follower's disk must have been writable to count as better than the leader's.
	// A disk that is always slow looks healthy at the start of each operation.
	diskRecoveryTime = 5 * time.Second
)

// HandOver passes leadership to the voter with the ID to, or to the best one if to is 0. It returns when that has
// succeeded or failed, and at once on a follower. With final, the node is shutting down and never leads again.
func (n *Node) HandOver(to uint64, final bool) {
	leading := false
	n.locked(func() {
		leading = n.state.leading
		n.handOvers++
	})
	if final {
		defer n.space.endWaits(errStopped)
	} else {
		defer n.locked(func() {
			n.handOvers--
			n.wake()
		})
	}
	if !leading {
		return
	}
	drain := drainTime
	if !n.Disk().Writable() {
		drain = 0 // nothing could be answered
	}
	closed := make(chan struct{})
	go n.Suspend(func() { close(closed) })
	select {
	case <-closed:
	case <-time.After(drain):
	}
	n.withRaft(func() {
		n.endLeaderTerm()
		if to == 0 {
			to = n.successor()
		}
		if n.state.leading && to != 0 {
			n.raft.TransferLeader(to)
		}
	})
	// The successor may need this node's vote, so wait until it has won. After a timeout, an election follows anyway.
	ctx, cancel := context.WithTimeout(n.ctx, 2*electionTime)
	defer cancel()
	_ = n.await(ctx, func() bool { return !n.state.transferring && (n.state.leading || n.view.Leader != "") })
}

// remindSuccessor tells the successor again to campaign. Raft tells it only once, and a node ignores that until it
// has applied the latest change of members, such as its own promotion. The caller holds n.mu, and the node leads.
func (n *Node) remindSuccessor() {
	if !n.state.transferring {
		return
	}
	s := n.raft.BasicStatus()
	if p := n.peers[s.LeadTransferee]; p != nil && n.progressOf(p).Match == n.last {
		n.send(&pb.Message{Type: pb.MsgTimeoutNow.Enum(), From: new(n.id), To: new(p.id), Term: new(s.GetTerm())})
	}
}

// successor returns the ID of the best voter to lead next, or 0. It prefers a better disk, and then a longer log.
// The caller holds n.mu.
func (n *Node) successor() (id uint64) {
	longest, best := uint64(0), replica.DiskLow
	n.eachFollower(func(p *peer, progress tracker.Progress) {
		if progress.IsLearner || !p.working() || progress.Match == 0 {
			return
		}
		if d := p.disk(); d < best || d == best && progress.Match > longest {
			id, longest, best = p.id, progress.Match, d
		}
	})
	return id
}

// handOverForDisk starts a hand-over if a majority has better disks than this leader, and one of that majority has
// every entry. The caller holds n.mu.
func (n *Node) handOverForDisk() {
	if n.disk == replica.DiskOK || time.Since(n.diskOKAt) < handOverAfter || n.leavingForDisk {
		return
	}
	better := func(p *peer) bool {
		return p.working() && p.disk() < n.disk && time.Since(p.unwritableAt) >= diskRecoveryTime
	}
	to := n.peers[n.successor()]
	if to == nil || !better(to) || n.progressOf(to).Match != n.last || !n.hasMajority(false, better) {
		return
	}
	n.leavingForDisk = true
	n.warn("handing leadership over, because this node's disk is "+n.disk.String(), "to", to.name)
	n.running.Go(func() {
		n.HandOver(to.id, false)
		n.locked(func() { n.leavingForDisk = false })
	})
}

// Transfer implements [replica.Operator].
func (n *Node) Transfer(name string) (string, error) {
	_, err := n.whileLeading(func() error {
		if name == "" {
			best := n.peers[n.successor()]
			if best == nil {
				return refuse("no other node that votes is running")
			}
			name = best.name
		}
		to, err := n.member(name)
		switch p := n.peers[to.ID]; {
		case err != nil || to.ID == n.id:
			return err
		case to.Learner:
			return refuse("node %q is a learner, and cannot lead until it has caught up", name)
		case !p.live():
			return refuse("node %q is not answering", name)
		case p.older:
			return refuse("node %q cannot lead: %s", name, olderProblem)
		case !p.disk().Writable():
			return refuse("the disk of node %q is %s", name, p.disk())
		}
		n.running.Go(func() { n.HandOver(to.ID, false) })
		return nil
	})
	return name, err
}
