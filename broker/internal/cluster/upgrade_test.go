package cluster

import (
	"context"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func TestAnOlderNodeIsSentHeartbeatsButNoEntriesOrRequestsForVotes(t *testing.T) {
	for format, want := range map[int]bool{checkpoint.FormatVersion - 1: false, checkpoint.FormatVersion: true} {
		s, socket := script(t), listen(t)
		s.elect()
		b := s.peers[nodeB]
		b.address, b.control.ready = socket.Addr().String(), make(chan struct{}, 1)
		b.ctx, b.cancel = context.WithCancel(s.ctx)
		for _, kind := range []pb.MessageType{pb.MsgApp, pb.MsgHeartbeat} { // behind the requests for votes
			b.control.put(&pb.Message{Type: kind.Enum(), Term: new(uint64(2))}, maxQueued)
		}
		s.running.Go(func() { s.sendLoop(b, &b.control) })
		accepted, err := socket.Accept()
		must(t, err)
		conn, err := s.key.Accept(t.Context(), accepted, func(link.Hello) link.Hello { return link.Hello{Format: format} })
		must(t, err)
		defer conn.Close()
		got := map[pb.MessageType]bool{}
		for !got[pb.MsgHeartbeat] {
			m, err := new(link.Codec).Read(conn)
			must(t, err)
			got[m.GetType()] = true
		}
		if got[pb.MsgApp] != want || got[pb.MsgPreVote] != want {
			t.Errorf("a node with format %d was sent %v", format, got)
		}
		for _, m := range s.Status().Members {
			if m.Name == "b" && (m.Problem == "") != want {
				t.Errorf("a node with format %d has the problem %q", format, m.Problem)
			}
		}
	}
}
