package cluster

import (
	"encoding/json"
	"net"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// A node can die with changes of members in its log that it has not recorded. Two behind, its
// majority need not share a node with the cluster's, and each could elect a leader.
func TestANodeStartsAtMostOneChangeOfMembersBehindItsLog(t *testing.T) {
	dir, silent := t.TempDir(), listen(t).Addr().String()
	log, err := raftlog.Open(dir, "a", wal.Options{})
	must(t, err)
	must(t, log.Found("cluster", []nodefile.Member{{ID: log.Record().ID, Name: "a"}, {ID: 2, Name: "b", Address: silent}, {ID: 4, Name: "c", Address: silent}}))
	for i, name := range []string{"d", "e", "f"} {
		m := nodefile.Member{ID: uint64(6 + 2*i), Name: name, Address: silent}
		described, err := json.Marshal(m)
		must(t, err)
		change, err := proto.Marshal(&pb.ConfChange{Type: pb.ConfChangeAddNode.Enum(), NodeId: &m.ID, Context: described})
		must(t, err)
		must(t, log.Append([]replica.Entry{{Index: uint64(2 + i), Term: 1, Membership: true, Data: change}}))
	}
	must(t, log.Close())

	n := open(t, dir, disk.Setup{})
	defer n.Close()
	n.Start(nil)
	must(t, n.await(t.Context(), func() bool { return len(n.unapplied) == 0 }))
	var names []string
	for _, m := range n.Status().Members {
		names = append(names, m.Name)
	}
	must(t, n.Stop())
	if want := []string{"a", "b", "c", "d", "e"}; !slices.Equal(names, want) {
		t.Fatalf("the members are %v, want %v", names, want)
	}
}
