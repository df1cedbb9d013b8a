package cluster

import (
	"time"

	"github.com/weirmq/weir/internal/replica"
)

// diskCheckEvery is the time between checks of the free space, and between attempts to write to a full disk.
const diskCheckEvery = 250 * time.Millisecond

// Disk returns the condition of the node's disk. It waits for neither the disk nor Raft.
func (n *Node) Disk() replica.Disk {
	switch free := n.space.free.Load(); {
	case n.log.Stalled():
		return replica.DiskStalled
	case n.space.waiters.Load() > 0 || free < headroom:
		return replica.DiskFull
	case free < n.cfg.Limits.MinFreeDisk:
		return replica.DiskLow
	}
	return replica.DiskOK
}

// AwaitDisk returns once the disk is not stalled, or the node is shutting down.
func (n *Node) AwaitDisk() {
	for n.log.Stalled() && sleep(n.space.waits, tick) {
	}
}

// diskLoop checks the free space and syncs the commit index. No request waits for either.
func (n *Node) diskLoop() {
	for sleep(n.ctx, diskCheckEvery) {
		n.hasSpace(0)
		var committed uint64
		n.withRaft(func() { committed = n.committed })
		n.noteCommitted(committed)
		if err := unlessFull(n.log.SyncCommitted()); err != nil {
			n.Fail(err)
		}
	}
}

// noteCommitted records on the disk that an entry of this node's log is committed. diskLoop syncs that later.
func (n *Node) noteCommitted(index uint64) {
	if err := unlessFull(n.log.NoteCommitted(index)); err != nil {
		n.Fail(err)
	}
}

// observeDisks keeps the times that handOverForDisk needs, and logs a change in this node's disk. The caller holds n.mu.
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
	n.disk = n.Disk()
	switch {
	case n.disk == before:
	case n.disk == replica.DiskStalled:
		n.warn("the disk has stalled; this node stores nothing and does not stand for election until it answers")
	case n.disk == replica.DiskFull:
		n.warn("the disk is full; this node waits for room, and then catches up")
	case !before.Writable():
		n.Logger.Info("the disk takes writes again")
	}
}
