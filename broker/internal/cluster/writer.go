package cluster

import (
	"errors"
	"math"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

const (
	// maxWrites is how many of Raft's requests may wait for the disk. Beyond that, the node holds back the ticks and
	// messages that would cause more.
	maxWrites = 4096
	// storedOverhead is an upper bound on the bytes that the log adds to an entry's data.
	storedOverhead = 64
)

func (n *Node) writesBackedUp() bool { return n.writes.len() >= maxWrites }

// queueWrite queues one of Raft's requests to store something. The caller holds n.mu.
func (n *Node) queueWrite(m *pb.Message) {
	if s := m.GetSnapshot(); s != nil {
		n.last, n.installing = s.GetMetadata().GetIndex(), true
	}
	if entries := m.GetEntries(); len(entries) > 0 {
		n.last = entries[len(entries)-1].GetIndex()
	}
	n.writes.put(m, math.MaxInt)
}

// writeLoop stores all the waiting requests, syncs once, and only then delivers the messages that depend on them.
func (n *Node) writeLoop() {
	var requests []*pb.Message
	for {
		select {
		case <-n.writes.ready:
		case <-n.ctx.Done():
			return
		}
		requests = n.writes.take(requests)
		var failure error // of the previous attempt, on a disk with less space than it reported
		err := n.retryWhileFull(func() error {
			if failure != nil && !errors.Is(failure, wal.ErrNoRoom) {
				if err := n.reopenLog(); err != nil {
					return err
				}
			}
			failure = n.storeAll(requests)
			return failure
		})
		if err != nil {
			n.Fail(err)
			return
		}
		n.withRaft(func() {
			for _, m := range requests {
				n.deliver(m.GetResponses())
			}
		})
		clear(requests)
	}
}

// reopenLog recovers the log after a full disk has failed an operation that cannot be undone, such as a sync.
func (n *Node) reopenLog() (err error) {
	n.locked(n.endLeaderTerm) // a leading shard cannot close while it waits for this write
	n.Suspend(func() {
		err = n.retryWhileFull(n.log.Reopen)
		if err != nil {
			n.Fail(err)
		}
		n.droppedFiles.Clear() // Reopen has removed them
	})
	return err
}

// storeAll may be repeated after a failure, since nothing depends on the requests yet.
func (n *Node) storeAll(requests []*pb.Message) error {
	for i, m := range requests {
		if err := n.store(m); err != nil {
			return err
		} else if m.GetSnapshot() != nil {
			for _, earlier := range requests[:i] {
				earlier.Entries = nil // the copy has replaced them
			}
		}
	}
	return n.log.Sync()
}

// store does not save Raft's commit index, which may be ahead of this node's log. See noteCommitted.
func (n *Node) store(m *pb.Message) error {
	if r := n.log.Record(); m.GetTerm() != 0 && (m.GetTerm() != r.Term || m.GetVote() != r.Vote) {
		if err := n.updateRecord(func(r *nodefile.Record) { r.Term, r.Vote = m.GetTerm(), m.GetVote() }); err != nil {
			return err
		}
	}
	if s := m.GetSnapshot(); s != nil && s.GetMetadata().GetIndex() > n.log.Record().Base.Index {
		if err := n.installCopy(s); err != nil {
			return err
		}
	}
	if len(m.GetEntries()) == 0 {
		return nil
	}
	var size int64
	entries := make([]replica.Entry, len(m.GetEntries()))
	for i, e := range m.GetEntries() {
		entries[i] = replica.Entry{Index: e.GetIndex(), Term: e.GetTerm(), Membership: e.GetType() == pb.EntryConfChange, Data: e.GetData()}
		size += int64(len(e.GetData())) + storedOverhead
	}
	if err := n.claimSpace(size); err != nil {
		return err
	}
	return n.log.Append(entries)
}

// updateRecord durably changes the node's record, and waits for disk space if it must.
func (n *Node) updateRecord(change func(*nodefile.Record)) error {
	return n.retryWhileFull(func() error { return n.log.Update(change) })
}
