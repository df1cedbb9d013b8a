// Package cluster runs one node of a cluster: its share in Raft, its ports, and one
// broker after another. docs/cluster.md describes it.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/cluster/internal/consensus"
	"github.com/weirmq/weir/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal"
)

// Node is safe for concurrent use.
type Node struct {
	opts       broker.Options
	log        *raftlog.Log
	raft       *consensus.Node
	ports      *ports
	addresses  []broker.Address
	done       chan struct{}
	close      func() error
	files      *config.Files // the certificates and credentials that the node has accepted
	standingIn atomic.Bool   // a stand-in serves the ports

	// mu is held while a broker is opened, reloaded or closed, and guards the fields below.
	mu      sync.Mutex
	cfg     *config.Config // with the streams and users of the latest Reload
	current *broker.Broker // nil once the node is ending
}

// Open locks and recovers the data directory, and binds every port. The node then
// finds its cluster by itself.
func Open(ctx context.Context, cfg *config.Config, opts broker.Options) (_ *Node, err error) {
	cfg, files := cfg.KeepingFiles()
	if err := broker.Check(cfg, opts); err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	n, c := &Node{opts: opts, cfg: cfg, files: files, ports: newPorts(), done: make(chan struct{})}, cfg.Cluster
	n.close = sync.OnceValue(n.shutDown)
	if n.log, err = openLog(ctx, cfg, opts.Logger); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			n.ports.close()
			_ = n.log.Close() // the first error is the one to report
		}
	}()
	if n.raft, err = consensus.New(consensus.Options{Config: c, Log: n.log, Tail: cfg.Memory, MinFreeDisk: cfg.Limits.MinFreeDisk, Logger: opts.Logger, Suspend: n.suspend}); err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", cmp.Or(c.Listen, c.Peers[c.Node]))
	if err != nil {
		return nil, fmt.Errorf("the peer port of node %q: %w; check cluster.peers, or set cluster.listen", c.Node, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.openBroker(); n.current == nil {
		return nil, errors.Join(n.raft.Stop(), socket.Close())
	}
	n.addresses = n.current.Addresses()
	host, _, _ := net.SplitHostPort(c.Peers[c.Node]) // which has been validated
	n.raft.Start(socket, n.ports.advertised(host))
	go func() {
		<-n.raft.Done()
		n.mu.Lock()
		defer n.mu.Unlock()
		n.closeBroker()
		close(n.done)
	}()
	return n, nil
}

// retryEvery is the time between attempts to open a data directory on a full disk.
const retryEvery = time.Second

// openLog waits for room if recovery needs some.
func openLog(ctx context.Context, cfg *config.Config, logger *slog.Logger) (*raftlog.Log, error) {
	for warned := false; ; warned = true {
		log, err := raftlog.Open(cfg.DataDir, cfg.Cluster.Node, wal.Options{Logger: logger, Disk: disk.From(ctx)})
		if !disk.Full(err) {
			return log, err
		} else if !warned {
			logger.Warn("the disk is full; this node waits for room, and then starts", "error", err)
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// seam is a [replica.Node].
type seam struct {
	*consensus.Node
	*ports
}

// open makes a broker, without any adapter that can no longer be made. The configuration has
// passed its check, so that takes an adapter that depends on something outside it.
func (n *Node) open(node replica.Node) (*broker.Broker, error) {
	opts, opening := n.opts, true
	defer func() { opening = false }() // a reload is as strict as a start
	opts.Adapters = slices.Clone(opts.Adapters)
	for i, t := range n.opts.Adapters {
		opts.Adapters[i].New = func(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
			adapter, err := t.New(cfg, item)
			if err == nil || !opening {
				return adapter, err
			}
			opts.Logger.Error("an adapter could not be made again, and this node goes on without it; mend the cause, and then restart the node", "adapter", item.Type, "error", err)
			return nil, nil //nolint:nilnil // the broker passes over a nil adapter
		}
	}
	return broker.Open(replica.With(context.Background(), node), n.cfg, opts)
}

// openBroker is called under n.mu. A failure stops the node.
func (n *Node) openBroker() {
	select {
	case <-n.raft.Done():
		return
	default:
	}
	b, err := n.open(seam{n.raft, n.ports})
	if n.current = b; err != nil {
		n.raft.Fail(err)
		return
	}
	go func() {
		<-b.Done()
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.current == b {
			n.rebuild(func() {})
		}
	}()
}

// closeBroker is called under n.mu.
func (n *Node) closeBroker() {
	if n.current == nil {
		return
	}
	err := n.current.Close()
	n.current = nil
	if n.raft.Release(); err != nil && !errors.Is(err, replica.ErrDeposed) {
		n.raft.Fail(err)
	}
}

func (n *Node) suspend(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == nil {
		do()
	} else {
		n.rebuild(do)
	}
}

// rebuild closes the broker, runs between, and opens the next. It is called under n.mu.
func (n *Node) rebuild(between func()) {
	defer n.standBy()()
	n.closeBroker()
	between()
	n.raft.AwaitDisk() // a broker that is stuck in opening would take connections from the stand-in
	n.openBroker()
}

// Addresses returns where the adapters listen.
func (n *Node) Addresses() []broker.Address { return n.addresses }

// Reload is that of [broker.Broker]. A follower's streams take effect when it leads.
func (n *Node) Reload(ctx context.Context, cfg *config.Config) error {
	if n.standingIn.Load() {
		return errors.New("the node's disk is stalled or full; reload when it takes writes again")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == nil {
		return broker.ErrClosed
	}
	if err := n.files.Refresh(func() error { return n.current.Reload(ctx, cfg) }); err != nil {
		return err
	}
	n.cfg = n.current.Config()
	// This reads the bridges' files too, for the next broker. It fails only if the new configuration names others.
	_ = n.files.Refresh(func() error { return broker.Check(n.cfg, n.opts) })
	return nil
}

// Done is closed when the node has failed or been closed. Close then returns the reason.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close hands leadership over if the node has it, and then stops the node.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.raft.HandOver(0, true)
	n.mu.Lock()
	n.closeBroker()
	n.mu.Unlock()
	n.ports.close()
	err := n.raft.Stop()
	<-n.done
	if unclosed := n.log.Close(); !disk.Full(unclosed) { // what did not fit was never acknowledged
		err = cmp.Or(err, unclosed)
	}
	return err
}
