package broker

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/audit"
	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/admission"
	"github.com/weirmq/weir/internal/iolock"
	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/storage/disk"
)

// Options is what a broker needs beyond its configuration.
type Options struct {
	// Adapters are the types that the configuration may name.
	Adapters []AdapterType
	// Logger may be nil, which discards the log.
	Logger *slog.Logger

	// Disk and Network replace the operating system's. They are for this module's tests.
	Disk    disk.Setup
	Network network.Network
}

// node is everything that lasts from Open to Close. What depends on one shard is in a [term].
type node struct {
	opts    Options
	cfg     *config.Config                // as it was at the start
	running atomic.Pointer[config.Config] // cfg with the streams and users of the latest Reload
	users   *access.Users
	ports   *listen.Ports
	budget  *budget.Budget
	meter   shard.Meter
	audit   *audit.Log
	used    diskUse
	cluster *clusterNode // nil for a single node

	// adapters are those made at the start, by their index in cfg. One that is left out is nil.
	adapters  []Adapter
	attending []func() // each ends an Attendant's work

	current   atomic.Pointer[term] // the latest; nil until the data has been recovered
	reloading iolock.Mutex         // held during a Reload, and while a term takes the configuration
	close     func() error

	departures iolock.Mutex // held while a call of Pump.SubmitLast waits for the shard
}

// Open locks the data directory, recovers the state in it, and starts the configured adapters. With the key
// `cluster` it starts a node of that cluster, which goes on to find the others by itself. The context can cut the
// recovery short, and has no effect after Open returns. cfg must not be changed afterwards.
func Open(ctx context.Context, cfg *config.Config, opts Options) (*Broker, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Network = cmp.Or[network.Network](opts.Network, network.OS{})
	n := &node{opts: opts, cfg: cfg, audit: audit.New(opts.Logger)}
	start, stop := n.startAlone, n.stopAlone
	if cfg.Cluster != nil {
		n.cluster = &clusterNode{node: n, done: make(chan struct{})}
		n.cfg, n.cluster.files = cfg.KeepingFiles()
		start, stop = n.cluster.start, n.cluster.stop
	}
	n.running.Store(n.cfg)
	n.close = sync.OnceValue(func() error {
		defer n.audit.Flush()
		return stop()
	})

	var err error
	if n.adapters, err = newAdapters(n.cfg, opts.Adapters); err != nil {
		return nil, err
	}
	limits, err := connectionLimits(cfg)
	if err != nil {
		return nil, err
	}
	n.users = access.NewUsers(cfg.Users)
	access.LogUnfitNames(opts.Logger, cfg.Users)
	n.budget = budget.New(int(min(cfg.Limits.MaxClientMemory, math.MaxInt/8)))
	n.ports = &listen.Ports{Network: opts.Network, Logger: opts.Logger, Users: n.users, Gate: admission.New(limits), Budget: n.budget}
	if err := start(ctx); err != nil {
		return nil, err
	}
	return &Broker{node: n}, nil
}

// startAlone starts a node without a cluster. It has one term, which serves from the start.
func (n *node) startAlone(ctx context.Context) error {
	n.startAttendants()
	s, err := shard.Open(ctx, n.shardOptions())
	if err != nil {
		n.closePorts()
		return err
	}
	t := n.newTerm(s)
	if err := t.serve(ctx, n.adapters); err != nil {
		s.Fail(err)   // an Attendant that was opened may be waiting for Serve or Done
		_ = n.close() // the first error is the one to report
		return err
	}
	return nil
}

func (n *node) stopAlone() error {
	t := n.current.Load()
	t.stopAdapters()
	n.closePorts()
	return t.shard.Close()
}

func (n *node) startAttendants() {
	for i, adapter := range n.adapters {
		if a, ok := adapter.(Attendant); ok {
			n.attending = append(n.attending, a.Attend(&Broker{node: n, adapter: i}))
		}
	}
}

// closePorts ends the Attendants, and then closes every port and connection that is left.
func (n *node) closePorts() {
	for _, leave := range n.attending {
		leave()
	}
	n.ports.Close()
}

func (n *node) shardOptions() shard.Options {
	return shard.Options{Config: n.cfg, Logger: n.opts.Logger, Disk: n.opts.Disk, Meter: &n.meter, Audit: n.audit, Budget: n.budget, Live: new(shard.Subscriptions)}
}

// servingShard returns the shard for work that comes from no adapter.
func (n *node) servingShard() (*shard.Shard, error) {
	t := n.current.Load()
	switch {
	case n.cluster == nil || isClosed(t.serving) && !isClosed(t.ending.Done()):
		return t.shard, nil
	case n.cluster.stopping.Load():
		return nil, ErrClosed
	}
	return nil, ErrNotLeader
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// MaxConnections returns how many clients a broker with cfg takes in this process. That is limits.max_connections,
// or fewer if the limit on open files would leave too few for storage. It fails if that leaves room for no client.
func MaxConnections(cfg *config.Config) (int, error) {
	limits, err := connectionLimits(cfg)
	return limits.Clients, err
}

func connectionLimits(cfg *config.Config) (admission.Limits, error) {
	needs := admission.Node{MaxConnections: cfg.Limits.MaxConnections, Adapters: len(cfg.Adapters), Clustered: cfg.Cluster != nil}
	return needs.Limits(admission.OpenFiles())
}
