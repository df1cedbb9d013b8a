package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal"
)

// openRetry is the time between attempts to open a data directory on a full disk.
const openRetry = time.Second

// Open locks and recovers the data directory, and binds the peer port. It fills in the Options that come from cfg.
// The Node talks to nobody until Start.
func Open(ctx context.Context, cfg *config.Config, setup disk.Setup, opts Options) (n *Node, err error) {
	c := cfg.Cluster
	opts.Config, opts.Tail, opts.MinFreeDisk = c, cfg.Memory, cfg.Limits.MinFreeDisk
	if opts.Log, err = openLog(ctx, cfg, wal.Options{Logger: opts.Logger, Disk: setup}); err != nil {
		return nil, err
	}
	if opts.Socket, err = opts.Network.Listen(cmp.Or(c.Listen, c.Peers[c.Node])); err != nil {
		err = fmt.Errorf("the peer port of node %q: %w; check cluster.peers, or set cluster.listen", c.Node, err)
	} else if n, err = New(opts); err != nil {
		err = errors.Join(err, opts.Socket.Close())
	}
	if err != nil {
		_ = opts.Log.Close() // the first error is the one to report
	}
	return n, err
}

// openLog waits for room if recovery needs some.
func openLog(ctx context.Context, cfg *config.Config, opts wal.Options) (*raftlog.Log, error) {
	for warned := false; ; warned = true {
		log, err := raftlog.Open(cfg.DataDir, cfg.Cluster.Node, opts)
		if !disk.Full(err) {
			return log, err
		} else if !warned {
			opts.Logger.Warn("the disk is full; this node waits for room, and then starts", "error", err)
		}
		if !pause(ctx, openRetry) {
			return nil, ctx.Err()
		}
	}
}

// Close closes the peer port and the data directory of a Node that has stopped.
func (n *Node) Close() error {
	_ = n.Socket.Close()             // it is closed already if the Node was started
	return unlessFull(n.Log.Close()) // what did not fit was never acknowledged
}
