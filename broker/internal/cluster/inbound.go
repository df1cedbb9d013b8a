package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/admission"
	"github.com/weirmq/weir/internal/storage/disk"
)

// acceptLoop serves the peer port.
func (n *Node) acceptLoop() {
	context.AfterFunc(n.ctx, func() { _ = n.socket.Close() })
	gate := admission.ForPeerPort()
	for n.ctx.Err() == nil {
		socket, err := n.socket.Accept()
		if err != nil {
			sleep(n.ctx, redialPause) // the usual cause is too many open files
			continue
		}
		// The gate counts connections until they have proved the secret. It closes the oldest to make room.
		place := new(admission.Place)
		gate.Enter(place, func() { _ = socket.Close() })
		n.running.Go(func() {
			conn, err := n.key.Accept(n.ctx, socket, n.answer)
			if err == nil && conn.Other.Purpose == link.Tunnel {
				n.admitClient(conn, place.Leave)
				return
			}
			place.Leave()
			if err == nil {
				n.servePeer(conn)
			} else if errors.As(err, new(link.Refusal)) {
				message := "refused a node"
				if conn.Other.Node != "" { // only a caller that has the secret gets to say its name
					message += ", " + conn.Other.Node
				}
				n.warn(message, "from", socket.RemoteAddr().String(), "reason", err.Error())
			}
		})
	}
}

// answer accepts or refuses a caller. A node that is in no cluster joins the first cluster that calls it by its ID.
// A caller can know that ID only from querying this node in order to make it a member.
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
	case caller.Purpose == link.Query:
	case own.Cluster == "":
		own.Refusal = fmt.Sprintf("node %q no longer has the data that it had as a member; run `weir cluster remove %[1]s` and `weir cluster add %[1]s %s`", own.Node, own.Address)
	case caller.Cluster != own.Cluster:
		own.Refusal = fmt.Sprintf("node %q belongs to cluster %s, and node %q to cluster %s", caller.Node, caller.Cluster, own.Node, own.Cluster)
	case slices.Contains(n.log.Record().Members.Removed, caller.ID):
		own.Refusal, own.Removed = fmt.Sprintf("node %q has been removed from the cluster", caller.Node), true
	case caller.ToID != n.id:
		own.Refusal = fmt.Sprintf("node %q has been replaced by another of that name", own.Node)
	}
	return own
}

// servePeer receives Raft's messages or a copy. The caller need not be a known member, since it may have joined in
// an entry that this node lacks.
func (n *Node) servePeer(conn *link.Conn) {
	defer conn.Close()
	caller := conn.Other
	if caller.Purpose != link.Raft && caller.Purpose != link.Copy {
		return
	}
	var p *peer
	n.withRaft(func() {
		if !slices.Contains(n.members.Removed, caller.ID) {
			p = n.ensurePeer(caller.ID, caller.Node, caller.Address)
			n.requireOfCandidates(caller.Committed)
		}
	})
	if p == nil {
		return
	}
	defer conn.CloseWith(p.ctx)()
	if caller.Purpose == link.Copy {
		n.receiveCopy(p, conn)
	} else {
		n.receiveMessages(p, conn)
	}
}

func (n *Node) receiveMessages(p *peer, conn *link.Conn) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	go n.sendDiskReports(ctx, conn)
	var codec link.Codec
	for {
		m, err := codec.Read(conn)
		if err != nil || m.GetFrom() != p.id || m.GetTo() != n.id || m.GetType() == pb.MsgSnap {
			return
		}
		n.withRaft(func() { n.receive(p, m) })
	}
}

func (n *Node) sendDiskReports(ctx context.Context, conn *link.Conn) {
	for wait := time.Duration(0); sleep(ctx, wait); wait = diskReportEvery {
		if _, err := conn.Write([]byte{byte(n.Disk())}); err != nil {
			_ = conn.Close() // it may be closed already
		}
	}
}

// receive gives a message to Raft, or drops it. Raft sends lost messages again. The caller holds n.mu.
func (n *Node) receive(p *peer, m *pb.Message) {
	p.heardAt = time.Now()
	p.notePosition(m)
	switch kind := m.GetType(); {
	case !n.checkHistory(p, m), n.dropsVoteRequest(m):
	case (kind == pb.MsgApp || kind == pb.MsgTimeoutNow) && !n.disk.Writable(): // its writes would pile up in memory
	case kind != pb.MsgHeartbeat && kind != pb.MsgSnap && !n.state.leading && n.writesBackedUp(): // likewise
	case kind == pb.MsgVoteResp:
		// Raft would let a node win an election before its own term and log are synced. After a power cut, the node
		// could lead the same term again with other entries. So a vote waits behind the queued writes.
		n.queueWrite(&pb.Message{Responses: []*pb.Message{m}})
	case kind == pb.MsgHeartbeatResp && n.dropsHeartbeatAnswer(p):
	default:
		_ = n.raft.Step(m) // it fails only if the sender is not a member
	}
}
