// Package replica is what a broker and its node of a cluster agree on.
//
// A node opens one broker after another on the same data directory. Each starts as
// a follower, may come to lead, and is closed when it stops leading: its memory may
// then be ahead of the log, so the next starts again from the checkpoint.
package replica

import (
	"context"
	"errors"
	"net"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

var (
	// ErrDeposed stops a broker whose node no longer leads. What it had not yet
	// answered may or may not take effect.
	ErrDeposed = errors.New("this node no longer leads the cluster")
	// ErrNotLeader means that nothing was done, because this node does not lead.
	ErrNotLeader = errors.New("this node does not lead the cluster")
)

// Node is safe for concurrent use, but for Store.
type Node interface {
	Operator
	// Store returns the data directory's checkpoints, for one broker.
	Store() (checkpoint.Store, error)
	// Next waits for committed batches, and returns some that follow the index
	// after. If there are none and the node leads, it returns a LeaderTerm instead.
	Next(ctx context.Context, after uint64, host Host) ([][]byte, LeaderTerm, error)
	// DropThrough says that a durable checkpoint holds the batches through index.
	// Some are kept for slow followers, unless the disk is tight.
	DropThrough(index uint64, tight bool) error
	// LowOnDisk reports whether the node leads, and too many of the others have less free
	// space than min_free_disk for appends to be taken.
	LowOnDisk() bool
	// Socket returns a listener for the adapter at that place in the configuration.
	// The port stays bound from one broker to the next.
	Socket(adapter int, typ, address string) (net.Listener, error)
	// Tunnel connects to the Host of the leader that view names.
	Tunnel(ctx context.Context, view View) (Tunnel, error)
}

// LeaderTerm is one broker's time as leader. One goroutine uses it.
type LeaderTerm interface {
	// Commit returns once the batch is synced here and on a majority. It does not keep it.
	Commit(batch []byte) error
	// Confirm returns once a majority has said, after the call began, that this node leads.
	Confirm() error
	// Done is closed when the LeaderTerm is over. Its methods then fail.
	Done() <-chan struct{}
}

// Host is a leading broker, as its node sees it.
type Host interface {
	// CommitExclusive commits the open batch, and then has commit put one entry of the node's
	// own in the log, which the engine takes for an empty batch. If commit fails, or
	// has not run, the result is false and the broker has stopped.
	CommitExclusive(commit func() error) bool
	// Admit takes over a connection that another node passes on.
	Admit(Tunnel)
}

// Tunnel is an authenticated and encrypted connection between two nodes. Close does not block.
type Tunnel interface {
	net.Conn
	CloseWrite() error
	// Socket returns the TCP connection beneath.
	Socket() net.Conn
}

type key struct{}

// With returns a context that makes a broker opened with it node's.
func With(ctx context.Context, node Node) context.Context { return context.WithValue(ctx, key{}, node) }

// From returns the Node given to With, or else nil.
func From(ctx context.Context) Node {
	node, _ := ctx.Value(key{}).(Node)
	return node
}
