package cluster

import (
	"context"
	"sync/atomic"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
)

const (
	// headroom is the space that the log leaves for the node's record and for a manifest.
	headroom = 256 << 10
	// trustedSpace is the free space above which a write relies on the latest check.
	trustedSpace = 64 << 20
)

// space is what the node knows about free disk space.
type space struct {
	free        atomic.Int64 // at the latest check, less what the log has taken since
	waiters     atomic.Int32 // goroutines that wait for space
	majorityLow atomic.Bool  // this node leads, and no majority has min_free_disk

	// waits ends when the node starts to shut down, so that nothing waits for the disk any longer.
	waits    context.Context
	endWaits context.CancelCauseFunc
}

// hasSpace checks whether size bytes fit on the disk. If need be, it frees space that the shard has reserved.
func (n *Node) hasSpace(size int64) bool {
	free := n.log.FreeSpace()
	if free < size+headroom {
		n.log.Unreserve(size + 2*headroom - free)
		free = n.log.FreeSpace()
	}
	n.space.free.Store(free)
	return free >= size+headroom
}

// claimSpace returns once the log can grow by size. Waiting beforehand is cheaper than a failed write.
func (n *Node) claimSpace(size int64) error {
	if n.space.free.Add(-size) >= trustedSpace || n.hasSpace(size) {
		return nil
	}
	return n.awaitSpace(n.space.waits, size)
}

// awaitSpace sleeps at least once, since a quota can refuse a write that the disk has space for.
func (n *Node) awaitSpace(ctx context.Context, size int64) error {
	n.space.waiters.Add(1)
	defer n.space.waiters.Add(-1)
	for sleep(ctx, diskCheckEvery) {
		if n.hasSpace(size) {
			return nil
		}
	}
	return context.Cause(ctx)
}

// retryWhileFull repeats write for as long as it fails because the disk is full.
func (n *Node) retryWhileFull(write func() error) error {
	err := write()
	if !disk.Full(err) {
		return err
	}
	n.space.waiters.Add(1) // the disk counts as full during the attempts too
	defer n.space.waiters.Add(-1)
	for disk.Full(err) {
		if err := n.awaitSpace(n.space.waits, 0); err != nil {
			return err
		}
		err = write()
	}
	return err
}

// unlessFull is for the error of a write that can be left out while the disk is full.
func unlessFull(err error) error {
	if disk.Full(err) {
		return nil
	}
	return err
}

// LowOnDisk implements [replica.Node].
func (n *Node) LowOnDisk() bool { return n.space.majorityLow.Load() }

// checkMajoritySpace finds out whether appends would use up the last space on nodes that every commit needs.
// The caller holds n.mu.
func (n *Node) checkMajoritySpace() {
	anyShort := false // as opposed to down or stalled
	hasEnough := func(p *peer) bool {
		anyShort = anyShort || p.disk() == replica.DiskLow || p.disk() == replica.DiskFull
		return p.live() && p.disk() == replica.DiskOK
	}
	low := n.state.leading && !n.hasMajority(true, hasEnough) && anyShort
	if wasLow := n.space.majorityLow.Swap(low); low && !wasLow {
		n.warn("appends are refused, because too many of the other nodes have less free space than min_free_disk; see `weir cluster status`")
	}
}
