package cluster

import (
	"errors"
	"math"
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// queue hands messages to one goroutine. Raft's flow control, or whoever fills it, is its bound.
type queue struct {
	ready    chan struct{}
	mu       sync.Mutex
	messages []*pb.Message
}

// put reports false if limit messages are waiting already.
func (q *queue) put(m *pb.Message, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.messages) >= limit {
		return false
	}
	q.messages = append(q.messages, m)
	select {
	case q.ready <- struct{}{}:
	default:
	}
	return true
}

// take returns all that is waiting, and goes on in the memory of spent.
func (q *queue) take(spent []*pb.Message) (messages []*pb.Message) {
	clear(spent)
	q.mu.Lock()
	defer q.mu.Unlock()
	messages, q.messages = q.messages, spent[:0]
	return messages
}

// mostWrites is how many of Raft's requests may wait for the disk before the node stops giving it cause for more.
const mostWrites = 4096

func (q *queue) backedUp() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.messages) >= mostWrites
}

// write queues one of Raft's requests to store something. The caller holds n.mu.
func (n *Node) write(m *pb.Message) {
	if s := m.GetSnapshot(); s != nil {
		n.last, n.installing = s.GetMetadata().GetIndex(), true
	}
	if entries := m.GetEntries(); len(entries) > 0 {
		n.last = entries[len(entries)-1].GetIndex()
	}
	n.writes.put(m, math.MaxInt)
}

// writeLoop carries out all the requests that are waiting, syncs once, and only then
// lets out the messages that rest on them.
func (n *Node) writeLoop() {
	var requests []*pb.Message
	for {
		select {
		case <-n.writes.ready:
		case <-n.life.Done():
			return
		}
		requests = n.writes.take(requests)
		var failure error // of an attempt on a disk that had less room than it said
		err := n.untilItFits(func() error {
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
		n.step(func() {
			for _, m := range requests {
				n.deliver(m.GetResponses())
			}
		})
		clear(requests)
	}
}

// storeAll may be repeated after a failure, since nothing rests on the requests yet.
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
	return n.Log.Sync()
}

// store leaves out Raft's commit index, which may be ahead of this log. See noteCommitted.
func (n *Node) store(m *pb.Message) error {
	if r := n.Log.Record(); m.GetTerm() != 0 && (m.GetTerm() != r.Term || m.GetVote() != r.Vote) {
		if err := n.untilItFits(func() error {
			return n.Log.Update(func(r *nodefile.Record) { r.Term, r.Vote = m.GetTerm(), m.GetVote() })
		}); err != nil {
			return err
		}
	}
	if s := m.GetSnapshot(); s != nil && s.GetMetadata().GetIndex() > n.Log.Record().Base.Index {
		if err := n.install(s); err != nil {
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
	if err := n.claimRoom(size); err != nil {
		return err
	}
	return n.Log.Append(entries)
}
