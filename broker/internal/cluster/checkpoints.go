package cluster

import (
	"errors"
	"math"

	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

// maxKeptLog is how many bytes of log a leader keeps for a follower that answers, but is slow or is being sent a
// copy. The leader also uses at most half of its spare space, so that such a follower cannot make it refuse appends.
const maxKeptLog = 8 << 30

// DropThrough implements [replica.Node].
func (n *Node) DropThrough(index uint64, tight bool) error {
	keep := raftlog.Keep{After: math.MaxUint64}
	// If only the other nodes are short of space, they will need the entries that they lack.
	if !tight || n.LowOnDisk() && n.Disk() == replica.DiskOK {
		spare := max(0, n.space.free.Load()-n.cfg.Limits.MinFreeDisk)
		keep.Least, keep.Most = n.cfg.Memory, min(maxKeptLog, spare/2)
	}
	n.withRaft(func() {
		n.eachFollower(func(p *peer, progress tracker.Progress) {
			if n.state.leading && (p.live() || p.copying) {
				keep.After = min(keep.After, max(progress.Match, p.copyEnd))
			}
		})
	})
	return unlessFull(n.log.DropThrough(index, keep)) // the next append fails too, and reopens the log
}

// Store implements [replica.Node]. It first removes the dropped files that the previous shard was still reading.
func (n *Node) Store() (checkpoint.Store, error) {
	inner, err := n.log.Checkpoints()
	if err != nil {
		return nil, err
	}
	s := store{inner, n, n.closedShards.Load()}
	for number := range n.droppedFiles.Range {
		if err := s.Remove(number.(uint64)); err != nil {
			return nil, err
		}
	}
	n.applied.Store(inner.Manifest().Index)
	return s, nil
}

// store is one shard's checkpoints. Any damage stops the node, whereas a single node would serve what is intact.
type store struct {
	checkpoint.Store
	n     *Node
	shard uint64 // Node.closedShards, for as long as the shard is open
}

func (s store) failIfDamaged(err error) error {
	if errors.Is(err, wal.ErrDamaged) {
		s.n.Fail(err)
	}
	return err
}

func (s store) ReadBlock(e checkpoint.Extent) ([]byte, error) {
	block, err := s.Store.ReadBlock(e)
	if s.n.closedShards.Load() != s.shard {
		return block, err // a read-ahead has outlived its shard, so the file may have been removed
	}
	return block, s.failIfDamaged(err)
}

func (s store) CheckFile(number uint64) error { return s.failIfDamaged(s.Store.CheckFile(number)) }

func (s store) Sections(restore func(key, value []byte) error) error {
	return s.failIfDamaged(s.Store.Sections(restore))
}

func (s store) Write(plan *checkpoint.Plan) error {
	before := s.Manifest().Files
	if err := s.Store.Write(plan); err != nil {
		return s.failIfDamaged(err)
	}
	for _, f := range before {
		s.n.droppedFiles.Store(f.Number, true)
	}
	for _, f := range plan.Files {
		s.n.droppedFiles.Delete(f.Number)
	}
	return nil
}

func (s store) Remove(number uint64) error {
	s.n.droppedFiles.Delete(number)
	return s.Store.Remove(number)
}
