package cluster

import (
	"time"

	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/replica"
)

// An election needs quick disks, so a leader does not start one over trouble that the others share.
const (
	// yieldAfter is how long a leader's disk is in trouble before it hands over. The others
	// have reported the same trouble by then, if they have it.
	yieldAfter = diskEvery + 2*pulseEvery
	// recoveryTime is how long a follower's disk must have been writable for it to count as better.
	// A disk that is slow throughout seems well at the start of each operation.
	recoveryTime = 5 * time.Second
)

// Disk returns the condition of the node's disk. It waits for neither the disk nor Raft.
func (n *Node) Disk() replica.Disk {
	switch free := n.space.free.Load(); {
	case n.Log.Stalled():
		return replica.DiskStalled
	case n.space.waiters.Load() > 0 || free < headroom:
		return replica.DiskFull
	case free < n.MinFreeDisk:
		return replica.DiskLow
	}
	return replica.DiskOK
}

// AwaitDisk returns once the disk is not stalled, or the node is shutting down.
func (n *Node) AwaitDisk() {
	for n.Log.Stalled() {
		if !pause(n.staying, tick) {
			return
		}
	}
}

// diskLoop does the work on the disk that no request waits for.
func (n *Node) diskLoop() {
	for pause(n.life, diskEvery) {
		n.hasRoom(0)
		var committed uint64
		n.step(func() { committed = n.committed })
		n.noteCommitted(committed)
		if err := unlessFull(n.Log.SyncCommitted()); err != nil {
			n.Fail(err)
		}
	}
}

// noteCommitted has the node remember through a restart that an entry of its log is committed.
// It does not sync: diskLoop does.
func (n *Node) noteCommitted(index uint64) {
	if err := unlessFull(n.Log.NoteCommitted(index)); err != nil {
		n.Fail(err)
	}
}

// observeDisks keeps the times that yieldForDisk needs, and logs a change in this node's disk. The caller holds n.mu.
func (n *Node) observeDisks() {
	for _, p := range n.peers {
		if !p.disk().Writable() {
			p.unwritableAt = time.Now()
		}
	}
	before := n.disk
	if before == replica.DiskOK {
		n.diskOKAt = time.Now()
	}
	switch n.disk = n.Disk(); {
	case n.disk == before:
	case n.disk == replica.DiskStalled:
		n.warn("the disk has stalled; this node stores nothing and does not stand for election until it answers")
	case n.disk == replica.DiskFull:
		n.warn("the disk is full; this node waits for room, and then catches up")
	case !before.Writable():
		n.Logger.Info("the disk takes writes again")
	}
}

// hasMajority reports whether the followers that pass a test are a majority of the voters. With self, this
// node counts too. The caller holds n.mu, and the node leads.
func (n *Node) hasMajority(self bool, passes func(*peer) bool) bool {
	voters, passed := 1, 0
	if self {
		passed++
	}
	n.followers(func(p *peer, progress tracker.Progress) {
		if !progress.IsLearner {
			if voters++; passes(p) {
				passed++
			}
		}
	})
	return 2*passed > voters
}

// yieldForDisk hands leadership over if the cluster would do better without this node's disk: the
// others have a majority with better disks, and one of them has every entry. The caller holds n.mu.
func (n *Node) yieldForDisk() {
	if n.disk == replica.DiskOK || time.Since(n.diskOKAt) < yieldAfter || n.yielding {
		return
	}
	better := func(p *peer) bool {
		return p.working() && p.disk() < n.disk && time.Since(p.unwritableAt) >= recoveryTime
	}
	to, ready := n.successor(), false
	n.followers(func(p *peer, progress tracker.Progress) {
		ready = ready || p.id == to && better(p) && progress.Match == n.last
	})
	if !ready || !n.hasMajority(false, better) {
		return
	}
	n.yielding = true
	n.warn("handing leadership over, because this node's disk is "+n.disk.String(), "to", n.peers[to].name)
	n.running.Go(func() {
		n.HandOver(to, false)
		n.locked(func() { n.yielding = false })
	})
}

// LowOnDisk implements [replica.Node].
func (n *Node) LowOnDisk() bool { return n.space.majorityLow.Load() }

// watchMajority finds out whether appends would use up the last room of the nodes that every
// commit needs. The caller holds n.mu.
func (n *Node) watchMajority() {
	low := false
	if n.state.leading {
		short := false // of room, rather than only down or stalled
		roomy := n.hasMajority(true, func(p *peer) bool {
			short = short || p.disk() == replica.DiskLow || p.disk() == replica.DiskFull
			return p.live() && p.disk() == replica.DiskOK
		})
		low = short && !roomy
	}
	if n.space.majorityLow.Swap(low) != low && low {
		n.warn("appends are refused, because too many of the other nodes have less free space than min_free_disk; see `weir cluster status`")
	}
}
