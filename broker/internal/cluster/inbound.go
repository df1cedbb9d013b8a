package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/admission"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

func (n *Node) acceptLoop(socket net.Listener) {
	context.AfterFunc(n.life, func() { _ = socket.Close() })
	gate := admission.ForPeerPort()
	for n.life.Err() == nil {
		accepted, err := socket.Accept()
		if err != nil {
			pause(n.life, redial) // which mostly means too many open files
			continue
		}
		place := new(admission.Place)
		gate.Enter(place, func() { _ = accepted.Close() }) // every place is a stranger's, so there is always one to close
		n.running.Go(func() {
			conn, err := n.key.Accept(n.life, accepted, n.answer)
			if err == nil && conn.Other.Purpose == link.Pass {
				n.admit(conn, place.Leave)
			} else if place.Leave(); err == nil {
				n.serve(conn)
			} else if errors.As(err, new(link.Refusal)) {
				n.warn("refused a node"+refused(conn.Other), "from", accepted.RemoteAddr().String(), "reason", err.Error())
			}
		})
	}
}

// refused names a caller only if it has proved that it has the secret.
func refused(caller link.Hello) string {
	if caller.Node == "" {
		return ""
	}
	return ", " + caller.Node
}

// answer says whether to talk to a caller. A node that is in no cluster joins the first
// that calls it by its ID, which that can only have asked it for.
func (n *Node) answer(caller link.Hello) link.Hello {
	own := n.hello()
	if own.Cluster == "" && !own.HasData && caller.Cluster != "" && caller.To == own.Node && caller.ToID == n.id {
		if err := n.join(caller.Cluster); disk.Full(err) {
			own.Refusal = fmt.Sprintf("node %q joins once its disk has room", own.Node)
			return own
		} else if err != nil {
			n.Fail(err)
		}
		own = n.hello()
	}
	switch {
	case caller.To != own.Node:
		own.Refusal = fmt.Sprintf("node %q has called %q, but reached %q; check cluster.peers", caller.Node, caller.To, own.Node)
	case caller.Purpose == link.Ask:
	case own.Cluster == "":
		own.Refusal = fmt.Sprintf("node %q no longer has the data that it had as a member; run `weir cluster remove %[1]s` and `weir cluster add %[1]s %s`", own.Node, own.Address)
	case caller.Cluster != own.Cluster:
		own.Refusal = fmt.Sprintf("node %q belongs to cluster %s, and node %q to cluster %s", caller.Node, caller.Cluster, own.Node, own.Cluster)
	case slices.Contains(n.Log.Record().Members.Removed, caller.ID):
		own.Refusal, own.Removed = fmt.Sprintf("node %q has been removed from the cluster", caller.Node), true
	case caller.ToID != n.id:
		own.Refusal = fmt.Sprintf("node %q has been replaced by another of that name", own.Node)
	}
	return own
}

func (n *Node) join(cluster string) error {
	n.founding.Lock()
	defer n.founding.Unlock()
	if n.Log.Record().Cluster != "" {
		return nil
	}
	err := n.Log.Update(func(r *nodefile.Record) { r.Cluster = cluster })
	if err == nil {
		n.Logger.Info("joined a cluster", "cluster", cluster)
		n.startRaft()
	}
	return err
}

func (n *Node) serve(conn *link.Conn) {
	defer conn.Close()
	var p *peer
	if conn.Other.Purpose == link.Raft || conn.Other.Purpose == link.Copy {
		// It may have become a member in an entry that this node has yet to get.
		n.step(func() {
			if !slices.Contains(n.members.Removed, conn.Other.ID) {
				p = n.meet(conn.Other.ID, conn.Other.Node, conn.Other.Address)
				n.require(conn.Other.Committed)
			}
		})
	}
	if p == nil {
		return
	}
	defer context.AfterFunc(p.life, func() { _ = conn.Close() })()
	if conn.Other.Purpose == link.Copy {
		n.receiveCopy(p, conn)
	} else {
		n.receiveMessages(p, conn)
	}
}

func (n *Node) receiveMessages(p *peer, conn *link.Conn) {
	ctx, cancel := context.WithCancel(p.life)
	defer cancel()
	go func() {
		for wait := time.Duration(0); pause(ctx, wait); wait = pulseEvery {
			if _, err := conn.Write([]byte{byte(n.Disk())}); err != nil {
				_ = conn.Close() // it may be closed already
			}
		}
	}()
	var coder link.Coder
	for {
		m, err := coder.Read(conn)
		if err != nil || m.GetFrom() != p.id || m.GetTo() != n.id || m.GetType() == pb.MsgSnap {
			return
		}
		n.step(func() { n.receive(p, m) })
	}
}

// receive is called under n.mu.
func (n *Node) receive(p *peer, m *pb.Message) {
	p.heard = time.Now()
	switch kind := m.GetType(); {
	case m.GetSnapshot() != nil && !n.checkLeader(p, m), n.unelectable(m):
	case kind == pb.MsgAppResp && n.state.leading && m.GetTerm() == n.state.term && !m.GetReject() && m.GetIndex() > n.last:
		n.bar(fmt.Sprintf("node %q has lost entries that it had sent as the leader, as when a machine is rolled back; %s", n.Config.Node, raftlog.Replacing))
	case kind == pb.MsgHeartbeat && m.GetTerm() >= n.state.term && m.GetCommit() > n.last:
		n.barForgetful() // a leader says so only of entries that this node has acknowledged
	case (kind == pb.MsgApp || kind == pb.MsgTimeoutNow) && !n.disk.Writable(), kind != pb.MsgHeartbeat && kind != pb.MsgSnap && !n.state.leading && n.writes.backedUp():
		// These would only pile up in memory. Raft makes up for lost messages.
	case kind == pb.MsgVoteResp:
		// Raft would let the others elect a node whose own term and log are not synced yet. After
		// a power cut it could lead that term again, with other entries. So votes wait for the disk.
		n.write(&pb.Message{Responses: []*pb.Message{m}})
	case kind == pb.MsgHeartbeatResp && !n.heeds(p):
	default:
		_ = n.raft.Step(m) // which refuses only a node that is not a member
	}
}

// admit gives a client's connection to the broker, which may still be getting ready to lead.
// It calls settled once the broker counts the connection, or that is closed.
func (n *Node) admit(conn *link.Conn, settled func()) {
	ctx, cancel := context.WithTimeout(n.life, link.GreetTime)
	defer cancel()
	var t *tenure
	if n.await(ctx, func() bool { t = n.tenure; return t != nil || !n.state.leading }) != nil || t == nil {
		_ = conn.Close() // it may be closed already
		settled()
		return
	}
	go func() {
		t.host.Admit(conn)
		settled()
	}()
}

// Tunnel implements [replica.Node].
func (n *Node) Tunnel(ctx context.Context, view replica.View) (replica.Tunnel, error) {
	n.mu.Lock()
	p := n.peers[n.state.leader]
	n.mu.Unlock()
	if p == nil || p.name != view.Leader {
		return nil, replica.ErrNotLeader
	}
	conn, err := n.dial(ctx, link.Pass, p.name, p.id, p.address)
	if err != nil {
		return nil, err
	}
	return conn, nil
}
