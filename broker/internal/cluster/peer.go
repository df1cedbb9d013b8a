package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

const (
	// The node that takes Raft's messages sends back a byte, the condition of its disk, every pulseEvery.
	// The sender starts afresh after pulseTime without one.
	pulseEvery = 250 * time.Millisecond
	pulseTime  = 2 * time.Second
	// redial is the pause between attempts to reach a peer, and redialRefused that after a refusal.
	redial        = 100 * time.Millisecond
	redialRefused = time.Second
	// mostQueued is how many messages wait for a connection. Raft makes up for those beyond it.
	mostQueued = 2048
)

// peer is another node. Entries have a connection of their own, so that a large one holds up no heartbeat.
type peer struct {
	id            uint64
	name, address string
	life          context.Context
	forget        context.CancelFunc
	entries, rest queue
	pulse         atomic.Uint32 // the latest

	// These are guarded by Node.mu.
	problem string
	ports   map[string]string
	older   bool // it could not read this node's entries
	heard   time.Time
	prodded time.Time // when its answer to a heartbeat last had it sent an append
	mark    mark
	copying bool
	copied  uint64 // where the latest copy for it ends

	unwritableAt time.Time // when its disk was last known to be full or stalled
}

func (p *peer) disk() replica.Disk { return replica.Disk(p.pulse.Load()) }

// meet returns the peer with that ID, and starts to call it if it is new. The caller holds n.mu.
func (n *Node) meet(id uint64, name, address string) *peer {
	if p := n.peers[id]; p != nil {
		return p
	}
	p := &peer{id: id, name: name, address: cmp.Or(n.Config.Peers[name], address), problem: "it has not been reached yet", mark: mark{n.committed, time.Now()}}
	p.life, p.forget = context.WithCancel(n.life)
	n.peers[id] = p
	for _, q := range []*queue{&p.entries, &p.rest} {
		q.ready = make(chan struct{}, 1)
		n.running.Go(func() { n.sendLoop(p, q) })
	}
	return p
}

// send never waits. The caller holds n.mu.
func (n *Node) send(m *pb.Message) {
	switch p := n.peers[m.GetTo()]; {
	case p == nil || n.unelectable(m):
	case asksForVote(m) && !n.disk.Writable(): // it could not lead
	case m.GetType() == pb.MsgSnap:
		n.startCopy(p, m)
	case m.GetType() != pb.MsgApp:
		p.rest.put(m, mostQueued)
	case !p.entries.put(m, mostQueued):
		n.raft.ReportUnreachable(p.id)
	}
}

func (n *Node) sendLoop(p *peer, q *queue) {
	for wait := time.Duration(0); pause(p.life, wait); {
		conn, err := n.dial(p.life, link.Raft, p.name, p.id, p.address)
		if err == nil {
			n.reached(p, q, conn.Other, nil)
			err = n.pump(p, conn, q)
		}
		q.take(nil)
		n.reached(p, q, link.Hello{}, err)
		if wait = redial; errors.As(err, new(link.Refusal)) {
			wait = redialRefused
		}
	}
}

// pump sends what q is given until the connection fails.
func (n *Node) pump(p *peer, conn *link.Conn, q *queue) error {
	ctx, cancel := context.WithCancelCause(p.life)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		for pulse := make([]byte, 1); ctx.Err() == nil; {
			_ = conn.SetReadDeadline(time.Now().Add(pulseTime)) // a closed socket fails the read too
			if _, err := conn.Read(pulse); errors.Is(err, io.EOF) {
				cancel(errors.New("it has closed the connection"))
			} else if err != nil {
				cancel(err)
			} else {
				p.pulse.Store(uint32(pulse[0]))
			}
		}
	}()
	var coder link.Coder
	var messages []*pb.Message
	var described uint64
	for {
		select {
		case <-q.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if messages = q.take(messages); isOlder(conn.Other) {
			messages = forOlder(messages)
		}
		if err := coder.Write(conn, n.introduce(messages, &described)...); err != nil {
			cancel(err)
		}
		clear(messages)
	}
}

// reached records how an attempt to reach p went.
func (n *Node) reached(p *peer, q *queue, answer link.Hello, err error) {
	n.step(func() {
		if err != nil {
			n.raft.ReportUnreachable(p.id)
		}
		if q != &p.rest || p.life.Err() != nil {
			return
		}
		if err == nil {
			p.problem, p.ports, p.older = "", answer.Ports, isOlder(answer)
			n.Logger.Info("reached a node", "node", p.name)
			return
		}
		what := "cannot reach node "
		if _, refused := errors.AsType[link.Refusal](err); refused {
			what = "cannot link up with node " // which a recent warning of the other kind does not hold back
		}
		p.problem = err.Error()
		n.warn(what+p.name, "address", p.address, "reason", p.problem)
	})
}

// dial takes 0 for the ID of a node that is not known yet.
func (n *Node) dial(ctx context.Context, purpose link.Purpose, name string, id uint64, address string) (*link.Conn, error) {
	hello := n.hello()
	hello.Purpose, hello.To, hello.ToID = purpose, name, id
	conn, answer, err := n.key.Dial(ctx, n.Network, address, hello)
	if answer.Removed {
		n.barRemoved()
	}
	return conn, err
}

// farewell is how long a removed node runs on: the request to remove it may have come through it, and be owed its answer.
const farewell = 500 * time.Millisecond

func (n *Node) barRemoved() {
	reason := fmt.Sprintf("node %q has been removed from its cluster; to bring it back, empty its data directory, start it, and run `weir cluster add`", n.Config.Node)
	unsaved := n.Log.Update(func(r *nodefile.Record) { r.Barred = reason })
	time.AfterFunc(farewell, func() { n.end(errors.Join(errors.New(reason), unsaved)) })
}

func (n *Node) barForgetful() {
	n.bar(fmt.Sprintf("the log of node %q has lost entries that it had told the leader were synced; %s", n.Config.Node, raftlog.Replacing))
}

func (n *Node) hello() link.Hello {
	_, last := n.Log.Bounds()
	c := n.Config
	return link.Hello{
		Node: c.Node, ID: n.id, Cluster: n.Log.Record().Cluster, Address: c.Peers[c.Node], Ports: n.ports,
		Peers: slices.Sorted(maps.Keys(c.Peers)), HasData: last > 0, Committed: n.Log.Committed(), Format: checkpoint.FormatVersion,
	}
}

// warnEvery is the least time between two warnings with one text.
const warnEvery = 30 * time.Second

// warn is for messages that have nothing of a stranger's in them.
func (n *Node) warn(message string, args ...any) {
	if at, ok := n.warnings.Load(message); !ok || time.Since(at.(time.Time)) >= warnEvery {
		n.warnings.Store(message, time.Now())
		n.Logger.Warn(message, args...)
	}
}
