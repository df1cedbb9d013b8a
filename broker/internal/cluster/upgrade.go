package cluster

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A node cannot read what a leader with a newer format writes. So that nodes can be upgraded in
// any order, it is sent no entries by such a leader, and is not asked to vote for one. The newer
// nodes thus lead only once they are a majority, and an older one then lacks the log to be elected.
// It still gets heartbeats, and so passes its clients on.

const olderProblem = "it runs an older version of Weir, and is sent no entries until it is upgraded"

func isOlder(node link.Hello) bool { return node.Format < checkpoint.FormatVersion }

// forOlder returns those of the messages that an older node may be sent.
func forOlder(messages []*pb.Message) []*pb.Message {
	return slices.DeleteFunc(messages, func(m *pb.Message) bool { return m.GetType() == pb.MsgApp || asksForVote(m) })
}
