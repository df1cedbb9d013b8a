package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/replica"
)

// tenure is a [replica.LeaderTerm]. It lies within one term, and its fields are guarded by Node.mu.
type tenure struct {
	n     *Node
	host  replica.Host
	done  chan struct{}
	asked []byte // the question of a Confirm that has not been answered
}

// Next implements [replica.Node].
func (n *Node) Next(ctx context.Context, after uint64, host replica.Host) (batches [][]byte, _ replica.LeaderTerm, _ error) {
	if n.applied.Store(after); ctx.Err() != nil {
		return nil, nil, context.Cause(ctx) // await would not see that while there are batches
	}
	var through uint64
	var begun *tenure
	err := n.await(ctx, func() bool {
		// A new leader's own first entry is its last, and commits all before it.
		if through = n.committed; through == after && after == n.last && n.state.leading && !n.state.transferring && n.resigning == 0 {
			begun = &tenure{n: n, host: host, done: make(chan struct{})}
			n.tenure = begun
			n.wake()
		}
		return through > after || begun != nil
	})
	if err != nil {
		return nil, nil, err
	} else if begun != nil {
		return nil, begun, nil
	}
	n.noteCommitted(through)
	entries, err := n.Log.Read(after+1, through)
	if err != nil {
		n.Fail(err)
	}
	for _, e := range entries {
		if e.Membership {
			e.Data = nil
		}
		batches = append(batches, e.Data)
	}
	return batches, nil, err
}

// Release says that the broker has been closed.
func (n *Node) Release() {
	n.brokers.Add(1)
	n.locked(n.endTenure)
}

func (n *Node) endTenure() {
	if n.tenure != nil {
		close(n.tenure.done)
		n.tenure = nil
		n.wake()
	}
}

func (t *tenure) Done() <-chan struct{} { return t.done }

func (t *tenure) Commit(batch []byte) error {
	return t.commit(func() error { return t.n.raft.Propose(batch) })
}

// commit has propose add one entry. Nothing else does while the tenure lasts, so the
// entry gets the index that the engine has given it.
func (t *tenure) commit(propose func() error) error {
	n := t.n
	var index uint64
	err := replica.ErrDeposed
	n.step(func() {
		if n.tenure == t {
			index, err = n.last+1, propose()
		}
	})
	if errors.Is(err, raft.ErrProposalDropped) {
		return replica.ErrDeposed
	} else if err != nil {
		return err
	}
	if err = t.await(func() bool { return n.committed >= index }); err == nil {
		n.noteCommitted(index)
	}
	return err
}

// await fails if the tenure has ended, whatever else has happened: what is committed by
// then may be another leader's.
func (t *tenure) await(done func() bool) error {
	lasts := false
	if err := t.n.await(context.Background(), func() bool {
		lasts = t.n.tenure == t
		return !lasts || done()
	}); err != nil || lasts {
		return err
	}
	return replica.ErrDeposed
}

func (t *tenure) Confirm() error {
	n := t.n
	n.step(func() {
		if n.tenure == t {
			n.questions++
			t.asked = binary.BigEndian.AppendUint64(nil, n.questions)
			n.raft.ReadIndex(t.asked)
		}
	})
	return t.await(func() bool { return t.asked == nil })
}

func (t *tenure) confirmed(answers []raft.ReadState) {
	for _, answer := range answers {
		if bytes.Equal(answer.RequestCtx, t.asked) {
			t.asked = nil
			t.n.wake()
		}
	}
}

// drainTime is how long a broker that resigns has to answer what it has accepted.
const drainTime = time.Second

// HandOver gives leadership, if this node has it, to the voter with that ID, or with 0 to
// the best. It returns when that has happened or failed. With last, the node never leads again.
func (n *Node) HandOver(to uint64, last bool) {
	if last {
		defer n.leave(errStopped)
	}
	leading, drain := false, drainTime
	n.locked(func() { leading, n.resigning = n.state.leading, n.resigning+1 })
	defer n.locked(func() {
		if !last {
			n.resigning--
			n.wake()
		}
	})
	if !leading {
		return
	}
	if !n.Disk().Writable() {
		drain = 0 // nothing could be answered
	}
	closed := make(chan struct{})
	go n.Suspend(func() { close(closed) })
	select {
	case <-closed:
	case <-time.After(drain):
	}
	n.step(func() {
		if n.endTenure(); to == 0 {
			to = n.successor()
		}
		if n.state.leading && to != 0 {
			n.raft.TransferLeader(to)
		}
	})
	ctx, cancel := context.WithTimeout(n.life, 2*electionTime)
	defer cancel()
	// The successor may need this node's vote, and the next word shows that it has won.
	_ = n.await(ctx, func() bool { return !n.state.transferring && (n.state.leading || n.view.Leader != "") }) // the others elect one anyway
}
