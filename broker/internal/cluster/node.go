// Package cluster replicates a node's log with etcd's Raft. A [Node] holds elections, changes members, sends
// copies of the data to nodes that are far behind, and carries clients' connections to the leader.
//
// Raft runs under one lock, on whichever goroutine has input for it. One goroutine writes the log, and each peer
// has goroutines that send to it. So Raft rarely waits for a disk, and never for the network.
//
// It may import config, wal and the packages under internal, but no other part of the broker.
package cluster

import (
	"cmp"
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
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

const (
	// openRetry is the time between attempts to open a data directory on a full disk.
	openRetry = time.Second
	// warnEvery is the least time between two warnings with the same message.
	warnEvery = 30 * time.Second
)

var errStopped = errors.New("the node has stopped")

// Options is what a Node needs beyond its configuration.
type Options struct {
	Logger  *slog.Logger
	Network network.Network
	// Suspend closes the node's shard, calls do, and then opens a new shard.
	Suspend func(do func())
}

// Node is a [replica.Node], a [replica.Operator] and a [replica.Router]. It is safe for concurrent use.
type Node struct {
	Options
	cfg        *config.Config
	name       string
	id         uint64
	key        *link.Key
	log        *raftlog.Log
	socket     net.Listener      // the peer port
	ports      map[string]string // fixed by Start
	startIndex uint64            // of the checkpoint that Open found

	ctx     context.Context // ends when the node stops
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	writes       queue
	space        space
	warnedAt     sync.Map                  // by message
	applied      atomic.Uint64             // the last entry that the shard has
	droppedFiles sync.Map                  // the numbers of block files that have left the manifest, but not the disk
	closedShards atomic.Uint64             // counts the calls of Release
	incomingCopy atomic.Pointer[link.Conn] // the latest

	founding  iolock.Mutex // held while the node founds or joins a cluster
	changing  iolock.Mutex // held during a change of members
	receiving iolock.Mutex // held from the start of a copy until it is installed or discarded

	// mu guards Raft and the fields below.
	mu        iolock.Mutex
	changed   chan struct{} // made by await, and closed by wake
	raft      *raft.RawNode // nil until the node belongs to a cluster
	members   nodefile.Members
	peers     map[uint64]*peer
	last      uint64        // the last entry that Raft has asked to have written
	committed uint64        // the last entry that is committed, and durable on this node
	unapplied []*pb.Message // committed entries that wait for a change of members to be saved
	state     state
	view      replica.View
	leaders   leaders
	endView   chan struct{} // closes view.Ended

	leaderTerm     *leaderTerm // nil unless a shard leads
	confirmations  uint64      // counts the calls of Confirm
	handOvers      int         // how many are under way; no leaderTerm starts meanwhile
	leavingForDisk bool        // one of them is because of the disk
	promoting      bool        // a learner is being made a voter
	savingMembers  bool        // a change of members is being written to the node's record
	installing     bool        // Raft has accepted a copy that is not in place yet
	whyNotMember   string      // for Status

	disk     replica.Disk // as of the last tick
	diskOKAt time.Time    // when disk was last DiskOK

	lastLed             nodefile.Term  // the latest term that this node has led
	required            nodefile.Place // a committed entry that any candidate must have
	droppedVoteRequests int            // from candidates that lack it
}

// Open locks and recovers the data directory, and binds the peer port. The Node talks to nobody until Start.
func Open(ctx context.Context, cfg *config.Config, setup disk.Setup, opts Options) (*Node, error) {
	c := cfg.Cluster
	key, err := link.NewKey(c.Secret, c.Node)
	if err != nil {
		return nil, err
	}
	log, err := openLog(ctx, cfg, wal.Options{Logger: opts.Logger, Disk: setup})
	if err != nil {
		return nil, err
	}
	socket, err := opts.Network.Listen(cmp.Or(c.Listen, c.Peers[c.Node]))
	if err != nil {
		_ = log.Close() // the first error is the one to report
		return nil, fmt.Errorf("the peer port of node %q: %w; check cluster.peers, or set cluster.listen", c.Node, err)
	}
	n := &Node{
		Options: opts, cfg: cfg, name: c.Node, id: log.Record().ID, key: key, log: log, socket: socket, startIndex: log.CheckpointIndex(),
		peers: map[uint64]*peer{}, endView: make(chan struct{}), whyNotMember: "it has only just started",
	}
	n.view.Ended = n.endView
	n.writes.ready = make(chan struct{}, 1)
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.space.waits, n.space.endWaits = context.WithCancelCause(n.ctx)
	n.space.free.Store(log.FreeSpace())
	return n, nil
}

// openLog waits for disk space if recovery needs some.
func openLog(ctx context.Context, cfg *config.Config, opts wal.Options) (*raftlog.Log, error) {
	for warned := false; ; warned = true {
		log, err := raftlog.Open(cfg.DataDir, cfg.Cluster.Node, opts)
		if !disk.Full(err) {
			return log, err
		} else if !warned {
			opts.Logger.Warn("the disk is full; this node waits for room, and then starts", "error", err)
		}
		if !sleep(ctx, openRetry) {
			return nil, ctx.Err()
		}
	}
}

// Start starts to talk to the other nodes. ports is where the node's adapters listen, by type.
func (n *Node) Start(ports map[string]string) {
	n.ports = ports
	if n.inCluster() {
		n.startRaft()
	} else {
		n.running.Go(n.awaitCluster)
	}
	n.running.Go(n.acceptLoop)
	n.running.Go(n.writeLoop)
	n.running.Go(n.tickLoop)
	n.running.Go(n.diskLoop)
}

// Done is closed when the node has failed or been stopped.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Stop waits for the node's goroutines to end. If the node had failed, Stop returns the reason.
func (n *Node) Stop() error {
	n.cancel(errStopped)
	n.locked(func() {}) // ends the leaderTerm and the view
	n.running.Wait()
	if err := context.Cause(n.ctx); !errors.Is(err, errStopped) {
		return err
	}
	return unlessFull(n.log.NoteCommitted(n.committed))
}

// Close closes the peer port and the data directory of a Node that has stopped.
func (n *Node) Close() error {
	_ = n.socket.Close()             // it is closed already if the Node was started
	return unlessFull(n.log.Close()) // what did not fit was never acknowledged
}

// Fail stops the node. It records any damage, so that the node cannot restart and vote with damaged data.
func (n *Node) Fail(err error) {
	if errors.Is(err, wal.ErrDamaged) && n.ctx.Err() == nil {
		unsaved := n.log.Update(func(r *nodefile.Record) { r.Damage = err.Error() })
		err = errors.Join(raftlog.AdviseReplacing(err), unsaved)
	}
	n.cancel(err)
}

// forbidRestart keeps the node from ever starting again on its data directory. It returns the error to stop with.
func (n *Node) forbidRestart(format string, args ...any) error {
	reason := fmt.Errorf(format, args...)
	return errors.Join(reason, n.log.Update(func(r *nodefile.Record) { r.Barred = reason.Error() }))
}

// await returns once done reports true. It calls done with n.mu held.
func (n *Node) await(ctx context.Context, done func() bool) error {
	for {
		n.mu.Lock()
		if err := context.Cause(n.ctx); err != nil || done() {
			n.mu.Unlock()
			return err
		}
		if n.changed == nil {
			n.changed = make(chan struct{})
		}
		changed := n.changed
		n.mu.Unlock()
		select {
		case <-changed:
		case <-n.ctx.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// wake makes every await check its condition again. The caller holds n.mu.
func (n *Node) wake() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// warn logs a message unless it did so lately. It remembers every message, so none may contain text from a stranger.
func (n *Node) warn(message string, args ...any) {
	if at, ok := n.warnedAt.Load(message); !ok || time.Since(at.(time.Time)) >= warnEvery {
		n.warnedAt.Store(message, time.Now())
		n.Logger.Warn(message, args...)
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
