package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/replica"
)

// leaderTerm is a [replica.LeaderTerm]. It lies within one Raft term. Node.mu guards its fields.
type leaderTerm struct {
	n           *Node
	host        replica.Host
	done        chan struct{}
	unconfirmed []byte // identifies the Confirm that is waiting, if there is one
}

// Next implements [replica.Node].
func (n *Node) Next(ctx context.Context, after uint64, host replica.Host) (batches [][]byte, _ replica.LeaderTerm, _ error) {
	n.applied.Store(after)
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx) // await would not notice while there are batches
	}
	var through uint64
	var begun *leaderTerm
	err := n.await(ctx, func() bool {
		through = n.committed
		// A new leader appends one empty entry. Once that is committed, so is its whole log.
		hasWholeLog := after == through && after == n.last
		if hasWholeLog && n.state.leading && !n.state.transferring && n.handOvers == 0 {
			begun = &leaderTerm{n: n, host: host, done: make(chan struct{})}
			n.leaderTerm = begun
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
	entries, err := n.log.Read(after+1, through)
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

// Release tells the node that its shard has been closed.
func (n *Node) Release() {
	n.closedShards.Add(1)
	n.locked(n.endLeaderTerm)
}

func (n *Node) endLeaderTerm() {
	if n.leaderTerm != nil {
		close(n.leaderTerm.done)
		n.leaderTerm = nil
		n.wake()
	}
}

func (t *leaderTerm) Done() <-chan struct{} { return t.done }

func (t *leaderTerm) Commit(batch []byte) error {
	return t.commit(func() error { return t.n.raft.Propose(batch) })
}

// commit calls propose, which adds one entry, and waits until the entry is committed. Nothing else adds entries
// during a leaderTerm, so the entry gets the index that the engine expects.
func (t *leaderTerm) commit(propose func() error) error {
	n := t.n
	var index uint64
	err := replica.ErrDeposed
	n.withRaft(func() {
		if n.leaderTerm == t {
			index, err = n.last+1, propose()
		}
	})
	if errors.Is(err, raft.ErrProposalDropped) {
		return replica.ErrDeposed
	} else if err != nil {
		return err
	}
	if err := t.await(func() bool { return n.committed >= index }); err != nil {
		return err
	}
	n.noteCommitted(index)
	return nil
}

// await fails if the term has ended, even if done reports true. The committed entries may be another leader's by then.
func (t *leaderTerm) await(done func() bool) error {
	ended := false
	err := t.n.await(context.Background(), func() bool {
		ended = t.n.leaderTerm != t
		return ended || done()
	})
	if err == nil && ended {
		return replica.ErrDeposed
	}
	return err
}

func (t *leaderTerm) Confirm() error {
	n := t.n
	n.withRaft(func() {
		if n.leaderTerm == t {
			n.confirmations++
			t.unconfirmed = binary.BigEndian.AppendUint64(nil, n.confirmations)
			n.raft.ReadIndex(t.unconfirmed)
		}
	})
	return t.await(func() bool { return t.unconfirmed == nil })
}

func (t *leaderTerm) takeConfirmations(answers []raft.ReadState) {
	for _, answer := range answers {
		if bytes.Equal(answer.RequestCtx, t.unconfirmed) {
			t.unconfirmed = nil
			t.n.wake()
		}
	}
}
