// Package replica has the types that a shard, its node's consensus code and the adapters share in a cluster.
// It may import only other packages under internal.
//
// A node opens one shard after another on the same data directory. Each starts as a follower, and may come to lead.
// When it stops leading, its memory may be ahead of the log. So it is closed, and the next starts from the checkpoint.
package replica

import (
	"context"
	"errors"
	"net"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

var (
	// ErrDeposed stops a shard whose node no longer leads. Requests that it had not yet answered may or may not
	// take effect.
	ErrDeposed = errors.New("this node no longer leads the cluster")
	// ErrNotLeader means that nothing was done, because this node does not lead.
	ErrNotLeader = errors.New("this node does not lead the cluster")
)

// Node is the replicated log as a shard sees it. Apart from Store, it is safe for concurrent use.
type Node interface {
	// Store returns the data directory's checkpoints, for one shard.
	Store() (checkpoint.Store, error)
	// Next waits for committed batches, and returns some that follow the index after. If there are none and the node
	// leads, it returns a LeaderTerm instead.
	Next(ctx context.Context, after uint64, host Host) ([][]byte, LeaderTerm, error)
	// DropThrough says that a durable checkpoint holds the batches through index. Some of them are kept for slow
	// followers, unless tight says that the disk is short of room.
	DropThrough(index uint64, tight bool) error
	// LowOnDisk reports whether the node leads, and must refuse appends because too many other nodes have less free
	// space than min_free_disk.
	LowOnDisk() bool
}

// LeaderTerm is one shard's time as the leader. One goroutine uses it.
type LeaderTerm interface {
	// Commit returns once the batch is synced here and on a majority. It does not keep the slice.
	Commit(batch []byte) error
	// Confirm returns once a majority has said, after the call began, that this node leads.
	Confirm() error
	// Done is closed when the term is over. Commit and Confirm then fail.
	Done() <-chan struct{}
}

// Host is what consensus needs of a leading broker.
type Host interface {
	// CommitExclusive commits the open batch, and then calls commit, which adds one entry of the node's own to the
	// log. The engine counts that entry as an empty batch. If commit fails or is not called, the result is false and
	// the shard has stopped.
	CommitExclusive(commit func() error) bool
	// Admit takes over a client's connection that another node passes on. If it admits the client, it calls
	// counted before anything is served.
	Admit(tunnel Tunnel, counted func())
}

// Router finds the leader for a follower's clients.
type Router interface {
	View() View
	// Tunnel connects to the Host of the leader that view names.
	Tunnel(ctx context.Context, view View) (Tunnel, error)
}

// Tunnel is an authenticated and encrypted connection between two nodes. Close does not block.
type Tunnel interface {
	net.Conn
	CloseWrite() error
	// Socket returns the TCP connection beneath.
	Socket() net.Conn
}
