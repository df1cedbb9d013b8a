package cluster

import (
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Every round of reads is a heartbeat, which a follower answers even while its disk stalls.
func TestReadsDoNotFloodAFollowerThatIsBehind(t *testing.T) {
	for name, acknowledged := range map[string]bool{"being probed": false, "with entries in flight": true} {
		t.Run(name, func(t *testing.T) {
			s := script(t)
			if s.elect(); acknowledged {
				s.hear(nodeC, pb.MsgAppResp, 2)
			}
			s.withRaft(func() { must(t, s.raft.Propose([]byte("a batch"))) })
			s.hear(nodeB, pb.MsgAppResp, 3)
			s.until(func() bool { return s.committed == 3 })

			sent := &s.peers[nodeC].entries
			sent.take(nil)
			began := time.Now()
			for range 1000 {
				s.hear(nodeC, pb.MsgHeartbeatResp, 0)
			}
			if got, most := len(sent.take(nil)), 1+int(time.Since(began)/tick); got < 1 || got > most {
				t.Fatalf("it was sent %d appends, want from 1 to %d", got, most)
			}
		})
	}
}

func TestAFollowerThatHasEverythingConfirmsEveryRead(t *testing.T) {
	s := script(t)
	s.elect()
	_, held, err := s.Next(t.Context(), 2, nil)
	must(t, err)
	b := s.peers[nodeB]
	for question := range byte(100) {
		s.withRaft(func() {
			held.(*leaderTerm).unconfirmed = []byte{question}
			s.raft.ReadIndex([]byte{question})
		})
		beats := b.control.take(nil)
		beat := beats[len(beats)-1]
		s.withRaft(func() {
			s.receive(b, &pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: beat.To, To: beat.From, Term: beat.Term, Context: beat.Context})
		})
		if held.(*leaderTerm).unconfirmed != nil {
			t.Fatalf("read %d was not confirmed", question)
		}
	}
}
