package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// Raft's messages go one way on a connection. The receiver sends back a disk report every diskReportEvery: one
	// byte with the condition of its disk. The sender reconnects after peerTimeout without a report.
	diskReportEvery = 250 * time.Millisecond
	peerTimeout     = 2 * time.Second
	// redialPause is the time between attempts to reach a peer, and refusedPause the time after a refusal.
	redialPause  = 100 * time.Millisecond
	refusedPause = time.Second
	// maxQueued is how many messages may wait for a connection. Further ones are dropped, and Raft sends them again.
	maxQueued = 2048
)

// peer is another node. Entries have a connection of their own, so that a large one does not delay a heartbeat.
type peer struct {
	id               uint64
	name, address    string
	ctx              context.Context // ends when the peer is removed, or this node stops
	cancel           context.CancelFunc
	entries, control queue
	reportedDisk     atomic.Uint32
	reportedAt       atomic.Int64 // in Unix milliseconds

	// Node.mu guards these.
	problem      string // why it cannot be reached
	ports        map[string]string
	older        bool      // it cannot read this node's entries
	heardAt      time.Time // its latest message
	resentAt     time.Time // when its answer to a heartbeat last made Raft send it entries
	unwritableAt time.Time // when its disk was last known to be full or stalled
	target       target
	position     uint64 // the last entry that it is known to have had, or 0; it outlasts a change of leader
	copying      bool
	copyEnd      uint64 // the last entry in the latest copy for it
	sentThrough  uint64 // the index at which the latest MsgApp for it ended
	toldCommit   uint64 // the commit index in that, or in commitNotice
	// commitNotice is a MsgApp with nothing new but a commit index. Raft makes one for each commit, which would
	// double the messages of a busy cluster. So it waits for the next tick, and is dropped if entries follow first.
	commitNotice *pb.Message
}

func (p *peer) disk() replica.Disk { return replica.Disk(p.reportedDisk.Load()) }

// live reports whether the peer answers this leader. The caller holds Node.mu.
func (p *peer) live() bool { return p != nil && time.Since(p.heardAt) < electionTime }

// takesEntries reports whether the peer could read and store entries. The caller holds Node.mu.
func (p *peer) takesEntries() bool { return !p.older && p.disk().Writable() }

// working reports whether the peer can help this leader to commit. The caller holds Node.mu.
func (p *peer) working() bool { return p.live() && p.problem == "" && p.takesEntries() }

// ensurePeer returns the peer with an ID, and starts to connect to it if it is new. The caller holds n.mu.
func (n *Node) ensurePeer(id uint64, name, address string) *peer {
	if p := n.peers[id]; p != nil {
		return p
	}
	p := &peer{
		id: id, name: name, address: cmp.Or(n.cfg.Cluster.Peers[name], address),
		problem: "it has not been reached yet", target: target{n.committed, time.Now()},
	}
	p.ctx, p.cancel = context.WithCancel(n.ctx)
	n.peers[id] = p
	for _, q := range []*queue{&p.entries, &p.control} {
		q.ready = make(chan struct{}, 1)
		n.running.Go(func() { n.sendLoop(p, q) })
	}
	return p
}

// send queues or drops a message, and never waits. The caller holds n.mu.
func (n *Node) send(m *pb.Message) {
	switch p := n.peers[m.GetTo()]; {
	case p == nil || n.dropsVoteRequest(m):
	case asksForVote(m) && !n.disk.Writable(): // this node could not lead
	case m.GetType() == pb.MsgSnap:
		n.startCopy(p, m)
	case m.GetType() != pb.MsgApp:
		p.control.put(m, maxQueued)
	case len(m.GetEntries()) == 0 && m.GetIndex() == p.sentThrough && m.GetCommit() > p.toldCommit:
		p.commitNotice, p.toldCommit = m, m.GetCommit()
	default:
		n.sendEntries(p, m)
	}
}

// sendEntries sends a MsgApp, which also says all that p.commitNotice would. The caller holds n.mu.
func (n *Node) sendEntries(p *peer, m *pb.Message) {
	p.commitNotice, p.sentThrough, p.toldCommit = nil, m.GetIndex()+uint64(len(m.GetEntries())), m.GetCommit()
	if !p.entries.put(m, maxQueued) {
		n.raft.ReportUnreachable(p.id)
	}
}

// sendCommitNotices is called at each tick. The caller holds n.mu.
func (n *Node) sendCommitNotices() {
	for _, p := range n.peers {
		if p.commitNotice != nil {
			n.sendEntries(p, p.commitNotice)
		}
	}
}

// sendLoop keeps up the connection for one of p's queues.
func (n *Node) sendLoop(p *peer, q *queue) {
	for wait := time.Duration(0); sleep(p.ctx, wait); {
		conn, err := n.dial(p.ctx, link.Raft, p.name, p.id, p.address)
		if err == nil {
			if q == &p.control {
				n.withRaft(func() { n.noteReached(p, conn.Other) })
			}
			err = n.sendMessages(p, conn, q)
		}
		q.take(nil)
		// The two messages differ so that a recent warning of one kind does not suppress the other.
		warning := "cannot reach node "
		wait = redialPause
		if errors.As(err, new(link.Refusal)) {
			warning, wait = "cannot link up with node ", refusedPause
		}
		n.withRaft(func() {
			n.raft.ReportUnreachable(p.id)
			if q == &p.control && p.ctx.Err() == nil {
				p.problem = err.Error()
				n.warn(warning+p.name, "address", p.address, "reason", p.problem)
			}
		})
	}
}

func (n *Node) noteReached(p *peer, answer link.Hello) {
	p.problem, p.ports, p.older = "", answer.Ports, isOlder(answer)
	n.Logger.Info("reached a node", "node", p.name)
}

// sendMessages sends what is put in q until the connection fails, and returns why.
func (n *Node) sendMessages(p *peer, conn *link.Conn, q *queue) error {
	ctx, cancel := context.WithCancelCause(p.ctx)
	conn.CloseWith(ctx)
	go func() { cancel(p.readDiskReports(conn)) }()
	var codec link.Codec
	var messages []*pb.Message
	var describedTerm uint64
	for {
		select {
		case <-q.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		messages = q.take(messages)
		if isOlder(conn.Other) {
			messages = forOlder(messages)
		}
		if err := codec.Write(conn, n.attachDescriptions(messages, &describedTerm)...); err != nil {
			cancel(err)
		}
		clear(messages)
	}
}

// readDiskReports returns when the connection fails.
func (p *peer) readDiskReports(conn *link.Conn) error {
	for report := make([]byte, 1); ; {
		_ = conn.SetReadDeadline(time.Now().Add(peerTimeout)) // a closed socket fails the read too
		if _, err := conn.Read(report); errors.Is(err, io.EOF) {
			return errors.New("it has closed the connection")
		} else if err != nil {
			return err
		}
		p.reportedDisk.Store(uint32(report[0]))
		p.reportedAt.Store(time.Now().UnixMilli())
	}
}

// dial connects to another node. id is 0 if that node's ID is not known yet.
func (n *Node) dial(ctx context.Context, purpose link.Purpose, name string, id uint64, address string) (*link.Conn, error) {
	hello := n.hello()
	hello.Purpose, hello.To, hello.ToID = purpose, name, id
	conn, answer, err := n.key.Dial(ctx, n.Network, address, hello)
	if answer.Removed {
		n.stopRemoved()
	}
	return conn, err
}

func (n *Node) hello() link.Hello {
	_, last := n.log.Bounds()
	peers := n.cfg.Cluster.Peers
	return link.Hello{
		Node: n.name, ID: n.id, Cluster: n.log.Record().Cluster, Address: peers[n.name], Ports: n.ports,
		Peers: slices.Sorted(maps.Keys(peers)), HasData: last > 0, Committed: n.log.Committed(), Format: checkpoint.FormatVersion,
	}
}
