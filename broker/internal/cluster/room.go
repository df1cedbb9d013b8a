package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/storage/disk"
)

const (
	// diskEvery is the time between looks at the free space, and between attempts on a full disk.
	diskEvery = 250 * time.Millisecond
	// headroom is the room that the log leaves for the node's record and for a manifest.
	headroom = 256 << 10
	// ample is the free space above which the latest look is trusted for a write.
	ample = 64 << 20
	// storedOverhead is at least what an entry takes in the log beside its data.
	storedOverhead = 64
)

// space is what is known of the disk's free space.
type space struct {
	free    atomic.Int64 // at the latest look, less what the log has taken since
	waiters atomic.Int32 // goroutines that wait for room
	// majorityLow says that this node leads, and that no majority has min_free_disk.
	majorityLow atomic.Bool
}

// hasRoom looks at the disk, and draws on the space that the broker has reserved if need be.
func (n *Node) hasRoom(size int64) bool {
	free := n.Log.FreeSpace()
	if free < size+headroom {
		n.Log.Unreserve(size + 2*headroom - free)
		free = n.Log.FreeSpace()
	}
	n.space.free.Store(free)
	return free >= size+headroom
}

// claimRoom returns once the log can grow by size. Waiting beforehand is cheaper than a failed write.
func (n *Node) claimRoom(size int64) error {
	if n.space.free.Add(-size) >= ample || n.hasRoom(size) {
		return nil
	}
	return n.awaitRoom(n.staying, size)
}

// awaitRoom pauses at least once, since a quota can refuse what the disk has room for.
func (n *Node) awaitRoom(ctx context.Context, size int64) error {
	n.space.waiters.Add(1)
	defer n.space.waiters.Add(-1)
	for pause(ctx, diskEvery) {
		if n.hasRoom(size) {
			return nil
		}
	}
	return context.Cause(ctx)
}

// untilItFits repeats write for as long as it fails for want of room.
func (n *Node) untilItFits(write func() error) error {
	err := write()
	if !disk.Full(err) {
		return err
	}
	n.space.waiters.Add(1) // the disk counts as full during the attempts too
	defer n.space.waiters.Add(-1)
	for disk.Full(err) {
		if err = n.awaitRoom(n.staying, 0); err == nil {
			err = write()
		}
	}
	return err
}

// reopenLog makes the log usable again after a failure for want of room that it could not undo, such as a sync's.
func (n *Node) reopenLog() (err error) {
	n.locked(n.endTenure) // a leading broker cannot close while it waits for this write
	n.Suspend(func() {
		if err = n.untilItFits(n.Log.Reopen); err != nil {
			n.Fail(err)
		}
		n.dropped.forget() // the reopening has removed them
	})
	return err
}

// unlessFull is for a write that can be left out while the disk is full.
func unlessFull(err error) error {
	if disk.Full(err) {
		return nil
	}
	return err
}
