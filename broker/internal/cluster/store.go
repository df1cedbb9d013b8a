package cluster

import (
	"errors"
	"math"
	"sync"

	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

// mostHeld is how much log a leader keeps for a follower that answers, but is slow or being sent a copy.
// It also keeps no more than half of its spare room, so that such a follower cannot make it refuse appends.
const mostHeld = 8 << 30

// DropThrough implements [replica.Node].
func (n *Node) DropThrough(index uint64, tight bool) error {
	keep := raftlog.Keep{Wanted: math.MaxUint64}
	// A leader that is short of room only on other nodes has all the more reason to keep what they lack.
	if !tight || n.LowOnDisk() && n.Disk() == replica.DiskOK {
		keep.Tail, keep.Most = n.Tail, min(mostHeld, max(0, n.space.free.Load()-n.MinFreeDisk)/2)
	}
	n.step(func() {
		n.followers(func(p *peer, progress tracker.Progress) {
			if n.state.leading && (p.live() || p.copying) {
				keep.Wanted = min(keep.Wanted, max(progress.Match, p.copied))
			}
		})
	})
	return unlessFull(n.Log.DropThrough(index, keep)) // the next append fails too, and has the log reopened
}

// Store implements [replica.Node]. It removes the files that the broker before was still reading.
func (n *Node) Store() (checkpoint.Store, error) {
	inner, err := n.Log.Checkpoints()
	if err != nil {
		return nil, err
	}
	for _, number := range n.dropped.forget() {
		if err := inner.Remove(number); err != nil {
			return nil, err
		}
	}
	n.applied.Store(inner.Manifest().Index)
	return store{inner, n, n.brokers.Load()}, nil
}

// dropped has the block files that have left the manifest, and are still on the disk.
type dropped struct{ numbers sync.Map }

func (d *dropped) forget() (numbers []uint64) {
	for number := range d.numbers.Range {
		numbers = append(numbers, number.(uint64))
	}
	d.numbers.Clear()
	return numbers
}

// store stops the node at the first sign of damage, which one node on its own would serve around.
type store struct {
	checkpoint.Store
	n      *Node
	broker uint64
}

func (s store) judge(err error) error {
	if errors.Is(err, wal.ErrDamaged) {
		s.n.Fail(err)
	}
	return err
}

func (s store) ReadBlock(e checkpoint.Extent) ([]byte, error) {
	block, err := s.Store.ReadBlock(e)
	if s.n.brokers.Load() != s.broker {
		return block, err // a read ahead has outlived its broker, and its file
	}
	return block, s.judge(err)
}

func (s store) CheckFile(number uint64) error { return s.judge(s.Store.CheckFile(number)) }

func (s store) Sections(restore func(key, value []byte) error) error {
	return s.judge(s.Store.Sections(restore))
}

func (s store) Write(plan *checkpoint.Plan) error {
	before := s.Manifest().Files
	if err := s.Store.Write(plan); err != nil {
		return s.judge(err)
	}
	for _, f := range before {
		s.n.dropped.numbers.Store(f.Number, true)
	}
	for _, f := range plan.Files {
		s.n.dropped.numbers.Delete(f.Number)
	}
	return nil
}

func (s store) Remove(number uint64) error {
	s.n.dropped.numbers.Delete(number)
	return s.Store.Remove(number)
}
