package broker

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/replica"
)

// Broker is a handle on a running node. It is safe for concurrent use.
//
// The Broker from [Open] works on whichever shard the node has at each moment. The one that an adapter gets stays
// with the shard that the adapter was opened on, and takes no work once that is gone. Both have every right.
// [Broker.For] returns one that acts for a client.
type Broker struct {
	node    *node
	term    *term // nil for the node's latest
	adapter int   // the index in the configuration of the adapter that was given this handle
	actor   access.Actor
}

// For returns a Broker that acts for a client. Every operation in its transactions checks the rights of the user
// that the client is logged in as at that moment.
func (b *Broker) For(c *Conn) *Broker { return &Broker{b.node, b.term, b.adapter, listen.ActorOf(c)} }

// ForUser returns a Broker that acts for one user, or has every right if u is nil.
func (b *Broker) ForUser(u *User) *Broker {
	return &Broker{b.node, b.term, b.adapter, access.ForUser(u)}
}

func (b *Broker) latest() *term { return cmp.Or(b.term, b.node.current.Load()) }

// shard returns the shard for the handle's work.
func (b *Broker) shard() (*shard.Shard, error) {
	if b.term != nil {
		return b.term.shard, nil
	}
	return b.node.servingShard()
}

// Do runs fn as a transaction, and waits until everything that fn changed or read is durable. If the wait fails,
// fn's changes may or may not survive, and Do returns that error. Otherwise it returns the error of Tx.Denied, or
// else fn's. On a follower in a cluster it returns ErrNotLeader, and fn does not run.
func (b *Broker) Do(ctx context.Context, fn func(*Tx) error) error {
	s, err := b.shard()
	if err != nil {
		return err
	}
	return s.Do(ctx, b.actor, fn)
}

// Submit runs fn as a transaction, and returns the Commit that its results depend on, without waiting for it.
// After an error fn has not run. If fn appends entries, Submit waits while checkpoints are behind.
func (b *Broker) Submit(fn func(*Tx)) (Commit, error) {
	s, err := b.shard()
	if err != nil {
		return 0, err
	}
	return s.Submit(b.actor, fn)
}

// Wait returns nil once c has passed, and otherwise the reason why it never will.
func (b *Broker) Wait(ctx context.Context, c Commit) error { return b.latest().shard.Wait(ctx, c) }

// Count is Tx.Count for a caller that has no Tx. It does not wait for the shard.
func (b *Broker) Count(counter string, n int64) { b.latest().shard.Count(counter, n) }

// Join adds a member to a group, in place of any that has its name. It returns core.ErrNoStream or core.ErrNoGroup
// unless the group exists.
func (b *Broker) Join(ctx context.Context, opts MemberOptions) (m *Member, err error) {
	err = b.Do(ctx, func(tx *Tx) (err error) {
		m, err = tx.AddMember(opts)
		return err
	})
	if err != nil && m != nil {
		m.Close()
		m = nil
	}
	return m, err
}

// Tail starts to follow a stream.
func (b *Broker) Tail(ctx context.Context, opts TailOptions) (t *Tail, err error) {
	if err = b.Do(ctx, func(tx *Tx) (err error) {
		t, err = tx.NewTail(opts)
		return err
	}); err != nil {
		return nil, err
	}
	return t, nil
}

// Backup writes an archive for `weir restore` to w. It holds the state at one moment after the call began. Only an
// admin may take one.
//
// Other work goes on, however slow w is. But files that are deleted meanwhile keep their space until they have been
// copied, and the backup fails if appends are refused for want of that space. Damaged data fails it with
// wal.ErrDamaged. After any error, what w has received cannot be restored.
//
// When ctx ends or the broker stops, Backup releases the files at once, and returns as soon as any write to w that
// is under way does.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	s, err := b.shard()
	if err = cmp.Or(b.actor.User().MayAdminister(), err); err != nil {
		return err
	}
	return s.Backup(ctx, w)
}

// LocalState returns this node's copy of what Tx.SetState stored under a key, or "". It is for an Attendant, and
// needs no leader. The value may be out of date, or not yet durable.
func (b *Broker) LocalState(key string) string {
	if t := b.latest(); t != nil {
		return t.shard.LocalState(key)
	}
	return ""
}

// ClientMemory returns the bytes that count towards max_client_memory, and how many clients have been dropped at it.
func (b *Broker) ClientMemory() (bytes, drops int64) { return b.node.budget.Usage() }

// Activity may be called at any time, also by an Attendant during recovery.
func (b *Broker) Activity() Activity {
	a := b.node.meter.Read()
	a.Connections, a.FailedLogins, a.FreeDisk = map[string]int{}, b.node.users.FailedLogins(), -1
	for _, p := range b.node.ports.All() {
		a.Connections[p.Type()] += p.Connections()
	}
	if t := b.latest(); t != nil {
		a.FreeDisk = t.shard.FreeDisk()
	}
	return a
}

// Address is where one adapter listens.
type Address struct {
	// Type is the adapter's.
	Type string
	Addr net.Addr
	TLS  bool
}

// Addresses returns where the adapters listen, in the order of the configuration.
func (b *Broker) Addresses() (addresses []Address) {
	for _, p := range b.node.ports.All() {
		addresses = append(addresses, Address{p.Type(), p.Addr(), p.Secure()})
	}
	return addresses
}

// Config returns the running configuration, which must not be changed.
func (b *Broker) Config() *config.Config { return b.node.running.Load() }

// Logger returns the broker's logger.
func (b *Broker) Logger() *slog.Logger { return b.node.opts.Logger }

// NeedsLogin reports whether the configuration has users.
func (b *Broker) NeedsLogin() bool { return b.node.users.NeedsLogin() }

// HasUser reports whether the configuration has a user with that name.
func (b *Broker) HasUser(name string) bool { return b.node.users.Has(name) }

// User returns the user with a name, for work that goes on while that user is not connected. The User has no rights
// while the configuration lacks it. The name "" gives the user of a client that has not logged in.
func (b *Broker) User(name string) *User { return b.node.users.Named(name) }

// Cluster returns the node's membership in its cluster, or nil for a single node. It is for use within this module.
func (b *Broker) Cluster() replica.Operator {
	if b.node.cluster == nil {
		return nil
	}
	return b.node.cluster.raft
}

// Done is closed when the broker has stopped for good: after Close, or because its log or an adapter failed. Close
// then returns the reason. For an adapter on a cluster node, Done is also closed when the node stops leading.
func (b *Broker) Done() <-chan struct{} {
	if b.term == nil && b.node.cluster != nil {
		return b.node.cluster.done
	}
	return b.latest().shard.Done()
}

// Close stops the adapters, which first answer the requests that they have accepted. It then syncs the log and
// unlocks the data directory. A cluster's leader first hands over to another node. Close returns the failure that
// stopped the broker earlier, if there was one. It may be called more than once.
func (b *Broker) Close() error { return b.node.close() }
