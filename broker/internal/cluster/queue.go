package cluster

import (
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"
)

// queue hands messages to one goroutine, which waits on ready.
type queue struct {
	ready    chan struct{}
	mu       sync.Mutex // guards messages
	messages []*pb.Message
}

// put reports false, and drops m, if limit messages are waiting already.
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

// take returns all the waiting messages. The queue reuses the memory of previous, which an earlier take returned.
func (q *queue) take(previous []*pb.Message) (messages []*pb.Message) {
	clear(previous)
	q.mu.Lock()
	defer q.mu.Unlock()
	messages, q.messages = q.messages, previous[:0]
	return messages
}

func (q *queue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.messages)
}
