// Package cluster drives etcd's Raft for one node, and is most of a [replica.Node].
//
// Raft runs under one lock, on whichever goroutine has something for it. It waits for no
// disk but to read old entries: one goroutine writes the log, and each peer has its own for sending.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/iolock"
	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

var errStopped = errors.New("the node has stopped")

// Options is what a Node is made of.
type Options struct {
	Config *config.Cluster
	Log    *raftlog.Log
	// Tail is how many bytes of log to keep behind a checkpoint for followers.
	Tail int64
	// MinFreeDisk is the free space below which the disk is low.
	MinFreeDisk int64
	Logger      *slog.Logger
	Network     network.Network
	// Socket is the peer port.
	Socket net.Listener
	// Suspend closes the node's broker, runs do, and then has the next one opened.
	Suspend func(do func())
}

// Node is safe for concurrent use.
type Node struct {
	Options
	id  uint64
	key *link.Key

	life     context.Context
	end      context.CancelCauseFunc
	running  sync.WaitGroup
	ports    map[string]string // fixed by Start
	writes   queue
	warnings sync.Map // the time of the latest with each text
	applied  atomic.Uint64
	dropped  dropped
	brokers  atomic.Uint64             // counts those that have been closed
	arriving atomic.Pointer[link.Conn] // the latest copy
	start    uint64                    // the checkpoint's index at the start, and so committed

	space space
	// staying ends when the node starts to shut down, so that nothing waits for room any longer.
	staying context.Context
	leave   context.CancelCauseFunc

	founding  iolock.Mutex // held while the node becomes a cluster's
	changing  iolock.Mutex // held through a change of members
	receiving iolock.Mutex // held from the start of a copy until it is installed or discarded

	// mu guards Raft and the fields below.
	mu         iolock.Mutex
	raft       *raft.RawNode // nil for an outsider
	members    nodefile.Members
	peers      map[uint64]*peer
	last       uint64 // the last entry that Raft has handed over to be written
	committed  uint64 // the last that is committed and durable here
	state      state
	view       replica.View
	endView    chan struct{}
	moved      chan struct{} // made by whoever waits for any of these to change, and closed when one may have
	tenure     *tenure       // nil unless a broker leads
	resigning  int           // hand-overs under way, during which no tenure starts
	questions  uint64        // counts the confirmations of leadership
	promoting  bool
	yielding   bool          // it is handing over because of its disk
	disk       replica.Disk  // as of the last tick
	diskOKAt   time.Time     // when that was last DiskOK
	unapplied  []*pb.Message // committed entries, which may wait for a change of members to be recorded
	recording  bool          // that is under way
	installing bool          // Raft has taken a copy that is not in place yet
	waiting    string        // what an outsider waits for

	led      nodefile.Term  // the latest term that this node has led
	required nodefile.Place // a committed entry that any candidate must have
	withheld int            // requests for votes that were dropped for want of it
}

// New returns a Node that talks to nobody until Start.
func New(opts Options) (_ *Node, err error) {
	record := opts.Log.Record()
	n := &Node{Options: opts, id: record.ID, peers: map[uint64]*peer{}, endView: make(chan struct{}), waiting: "it has only just started"}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.staying, n.leave = context.WithCancelCause(n.life)
	n.space.free.Store(opts.Log.FreeSpace())
	n.view.Ended, n.writes.ready = n.endView, make(chan struct{}, 1)
	store, err := opts.Log.Checkpoints()
	if err != nil {
		return nil, err
	}
	n.start = store.Manifest().Index
	if n.key, err = link.NewKey(opts.Config.Secret, opts.Config.Node); err != nil {
		return nil, err
	}
	return n, nil
}

// Start starts to talk to the other nodes. ports is where the node's adapters listen, by type.
func (n *Node) Start(ports map[string]string) {
	n.ports = ports
	if n.Log.Record().Cluster == "" {
		n.running.Go(n.awaitCluster)
	} else {
		n.startRaft()
	}
	n.running.Go(func() { n.acceptLoop(n.Socket) })
	n.running.Go(n.writeLoop)
	n.running.Go(n.tickLoop)
	n.running.Go(n.diskLoop)
}

// Done is closed when the node has failed or been stopped.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// Stop returns once the node's goroutines have, with the failure that stopped it earlier if one did.
func (n *Node) Stop() error {
	n.end(errStopped)
	n.locked(func() {})
	n.running.Wait()
	if err := context.Cause(n.life); !errors.Is(err, errStopped) {
		return err
	}
	return unlessFull(n.Log.NoteCommitted(n.committed))
}

// Fail stops the node. Damage is recorded, so that a restart does not bring it back to vote.
func (n *Node) Fail(err error) {
	if errors.Is(err, wal.ErrDamaged) && n.life.Err() == nil {
		unsaved := n.Log.Update(func(r *nodefile.Record) { r.Damage = err.Error() })
		err = errors.Join(fmt.Errorf("%w\nThis is a node of a cluster, so do not repair it but %s", err, raftlog.Replacing), unsaved)
	}
	n.end(err)
}

// bar stops the node for good.
func (n *Node) bar(reason string) {
	n.end(errors.Join(errors.New(reason), n.Log.Update(func(r *nodefile.Record) { r.Barred = reason })))
}

// await returns once done, which is called under n.mu, reports true.
func (n *Node) await(ctx context.Context, done func() bool) error {
	for {
		n.mu.Lock()
		if n.life.Err() != nil {
			n.mu.Unlock()
			return context.Cause(n.life)
		} else if done() {
			n.mu.Unlock()
			return nil
		} else if n.moved == nil {
			n.moved = make(chan struct{})
		}
		moved := n.moved
		n.mu.Unlock()
		select {
		case <-moved:
		case <-n.life.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// wake has every await look again. The caller holds n.mu.
func (n *Node) wake() {
	if n.moved != nil {
		close(n.moved)
		n.moved = nil
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
