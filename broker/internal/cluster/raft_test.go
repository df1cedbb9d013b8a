package cluster

import (
	"context"
	"log/slog"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// The IDs of the nodes that a test speaks for.
const nodeB, nodeC = 2, 4

// scripted is a node of three without a network or a clock. Its disk stalls until startDisk.
type scripted struct {
	*Node
	t *testing.T
}

func script(t *testing.T) scripted { return scriptWith(t, disk.Setup{}) }

// open returns a node named a, which has not been started.
func open(t *testing.T, dir string, setup disk.Setup) *Node {
	cfg := &config.Config{DataDir: dir, Cluster: &config.Cluster{Node: "a", Secret: "a secret of this test", Listen: "127.0.0.1:0"}}
	n, err := Open(t.Context(), cfg, setup, Options{Network: network.OS{}, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	return n
}

func scriptWith(t *testing.T, setup disk.Setup) scripted {
	n := open(t, t.TempDir(), setup)
	members := []nodefile.Member{{ID: n.id, Name: "a"}, {ID: nodeB, Name: "b"}, {ID: nodeC, Name: "c"}}
	must(t, n.log.Found("cluster", members))
	for _, m := range members[1:] {
		n.peers[m.ID] = &peer{id: m.ID, name: m.Name, ctx: n.ctx, cancel: func() {}}
	}
	n.startRaft()
	t.Cleanup(func() {
		if err := n.Stop(); n.log.Record().Barred == "" {
			must(t, err)
		}
		must(t, n.Close())
	})
	return scripted{n, t}
}

func (s scripted) startDisk() { s.running.Go(s.writeLoop) }

// hear gives the node a message of term 2.
func (s scripted) hear(from uint64, kind pb.MessageType, index uint64) {
	s.withRaft(func() {
		s.receive(s.peers[from], &pb.Message{Type: kind.Enum(), From: &from, To: &s.id, Term: new(uint64(2)), Index: &index})
	})
}

func (s scripted) until(done func() bool) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	must(s.t, s.await(ctx, done))
}

// getVotes has both other nodes vote for it in term 2.
func (s scripted) getVotes() {
	s.withRaft(func() { must(s.t, s.raft.Campaign()) })
	for _, kind := range []pb.MessageType{pb.MsgPreVoteResp, pb.MsgVoteResp} {
		s.hear(nodeB, kind, 0)
		s.hear(nodeC, kind, 0)
	}
}

// elect makes it the leader, and has b acknowledge its first entry, which is 2.
func (s scripted) elect() {
	s.startDisk()
	s.getVotes()
	s.until(func() bool { return s.state.leading })
	s.hear(nodeB, pb.MsgAppResp, 2)
	s.until(func() bool { return s.committed == 2 })
}

// After a power cut it could otherwise lead the same term again, with another log.
func TestANodeDoesNotLeadATermThatItHasNotSynced(t *testing.T) {
	s := script(t)
	if s.getVotes(); s.View().Local {
		t.Fatalf("it leads term 2, and its disk has term %d", s.log.Record().Term)
	}
	s.startDisk()
	s.until(func() bool { return s.state.leading })
	if r := s.log.Record(); r.Term != 2 || r.Vote != s.id {
		t.Fatalf("its disk has term %d and a vote for %d", r.Term, r.Vote)
	}
}

// As when its machine, memory included, has been put back to a snapshot.
func TestALeaderStopsIfAFollowerHasEntriesOfItsTermThatItLacks(t *testing.T) {
	s := script(t)
	s.elect()
	s.hear(nodeC, pb.MsgAppResp, 3)
	if s.ctx.Err() == nil || s.log.Record().Barred == "" {
		t.Fatal("it leads on")
	}
}
