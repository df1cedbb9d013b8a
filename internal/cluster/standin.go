package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A stalled or full disk can keep one broker from closing, or the next from opening, for any length
// of time. A stand-in serves the ports meanwhile. It is a follower without data, which passes
// clients on to the leader and never leads.

// standInEvery is the time between looks at the disk while there is no broker.
const standInEvery = 50 * time.Millisecond

// standBy opens a stand-in if the disk is or becomes unwritable, until stop is called. Both calls are made under n.mu.
func (n *Node) standBy() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for n.raft.Disk().Writable() {
			select {
			case <-time.After(standInEvery):
			case <-ctx.Done():
				return
			}
		}
		b, err := n.open(withoutData{seam{n.raft, n.ports}})
		if err != nil {
			n.opts.Logger.Error("clients of this node wait until its disk takes writes again", "error", err)
			return
		}
		n.standingIn.Store(true)
		<-ctx.Done()
		n.standingIn.Store(false)
		_ = b.Close() // it has nothing to store
	}()
	return func() {
		cancel()
		<-done
	}
}

// withoutData is a stand-in's [replica.Node].
type withoutData struct{ seam }

func (withoutData) Store() (checkpoint.Store, error) { return emptyStore{}, nil }
func (withoutData) DropThrough(uint64, bool) error   { return nil }

func (withoutData) Next(ctx context.Context, _ uint64, _ replica.Host) ([][]byte, replica.LeaderTerm, error) {
	<-ctx.Done()
	return nil, nil, ctx.Err()
}

// emptyStore is a [checkpoint.Store] that has nothing and takes nothing.
type emptyStore struct{}

func (emptyStore) Manifest() checkpoint.Manifest                { return checkpoint.Manifest{} }
func (emptyStore) Sections(func(key, value []byte) error) error { return nil }
func (emptyStore) ReadBlock(checkpoint.Extent) ([]byte, error)  { return nil, errors.ErrUnsupported }
func (emptyStore) Write(*checkpoint.Plan) error                 { return errors.ErrUnsupported }
func (emptyStore) CheckFile(uint64) error                       { return errors.ErrUnsupported }
func (emptyStore) Remove(uint64) error                          { return errors.ErrUnsupported }
func (emptyStore) FreeSpace() (int64, error)                    { return 0, errors.ErrUnsupported }
func (emptyStore) Reserve(_, _ int64)                           {}
func (emptyStore) Unreserve(_, _ int64)                         {}
func (emptyStore) Shorten(uint64) error                         { return errors.ErrUnsupported }
func (emptyStore) Snapshot() checkpoint.Snapshot                { return nil } // only a leader takes one
