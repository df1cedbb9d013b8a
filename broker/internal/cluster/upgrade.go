package cluster

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A node cannot read entries in a newer storage format. So a newer node sends an older one neither entries nor
// requests for votes, which lets nodes be upgraded in any order. The newer nodes can lead only once they are a
// majority, and after that an older node's log is too short to win an election. An older node still gets
// heartbeats, so it knows where to send its clients.

const olderProblem = "it runs an older version of Weir, and is sent no entries until it is upgraded"

func isOlder(node link.Hello) bool { return node.Format < checkpoint.FormatVersion }

// forOlder removes the messages that an older node must not get.
func forOlder(messages []*pb.Message) []*pb.Message {
	return slices.DeleteFunc(messages, func(m *pb.Message) bool { return m.GetType() == pb.MsgApp || asksForVote(m) })
}
