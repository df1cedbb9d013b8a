package replica

import (
	"context"
	"errors"
	"time"
)

// ErrRefused is matched by the error for a change that cannot be made as things are.
// Its text is for the operator.
var ErrRefused = errors.New("the cluster refused")

// Operator is a node as adapters see it. Its changes return [ErrNotLeader] on a
// follower, [ErrRefused], or [ErrDeposed] if their outcome is unknown.
type Operator interface {
	View() View
	Status() Status
	// Add makes the running, empty node at address a learner. It becomes a voter
	// by itself once it has caught up.
	Add(ctx context.Context, name, address string) error
	// Remove takes a node other than the leader out for good.
	Remove(ctx context.Context, name string) error
	// Transfer starts to hand leadership to a voter, or with "" to the one that is
	// furthest on, and returns its name. Requests that are under way are still answered.
	Transfer(name string) (string, error)
}

// View is who leads, as far as this node knows.
type View struct {
	// Leader is a node's name, and empty while none is known.
	Leader string
	// Local says that it is this node.
	Local bool
	// Ended is closed when that, or the term, has changed.
	Ended <-chan struct{}
}

// Role is what a node does.
type Role string

// A learner copies the log but has no vote. An outsider is not a member yet.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner"
	Outsider Role = "outsider"
)

// Status is the cluster as one node sees it.
type Status struct {
	// Cluster is the random name that it got when it was founded, and empty for an outsider.
	Cluster string
	Node    string
	Role    Role
	// Leader is empty while none is known.
	Leader string
	Term   uint64
	// LeaderSince is when this node learnt of its latest leader, and PreviousLeader is the other node that it knew to
	// lead before. They are zero if there was none since this node started.
	LeaderSince    time.Time
	PreviousLeader string
	// Committed is the last batch that this node has, and knows to be committed.
	// Applied is the last that its engine has.
	Committed, Applied uint64
	// Waiting says what an outsider is waiting for.
	Waiting string
	// Members are in the order of their names, this node included.
	Members []Member
}

// Disk is the condition of a node's disk. Greater values are worse, and nodes send them to each other.
type Disk byte

const (
	// DiskOK has room, and answers.
	DiskOK Disk = iota
	// DiskLow has less free space than min_free_disk.
	DiskLow
	// DiskFull has no room for what the node must write next.
	DiskFull
	// DiskStalled has left an operation unanswered for seconds.
	DiskStalled
)

// Writable reports whether the node can add to its log.
func (d Disk) Writable() bool { return d < DiskFull }

func (d Disk) String() string {
	return [...]string{"ok", "low", "full", "stalled"}[min(d, DiskStalled)]
}

// Member is one node of a cluster.
type Member struct {
	Name string
	// Address is where this node reaches its peer port.
	Address string
	Role    Role
	// Problem says why this node cannot reach it, and is empty if it can.
	Problem string
	// Disk is what it last said of its disk.
	Disk Disk
	// Ports has, by adapter type, the address for clients of its first listener of
	// that type. It is empty until the node has been reached.
	Ports map[string]string
	// LastSeen is when this node last heard from it, or zero.
	LastSeen time.Time
	// Position is the last batch that it is known to have had, or 0.
	Position uint64

	// These are known only on the leader.

	// Behind counts the committed batches beyond its Position, and Lag is about how old the first of them is. Both are
	// 0 unless Measured.
	Measured bool
	Behind   uint64
	Lag      time.Duration
	// Copying says that it is being sent a checkpoint.
	Copying bool
}
