package broker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/intercept"
	"github.com/weirmq/weir/broker/internal/throttle"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// ErrClosed is returned for work that arrives after Close.
var ErrClosed = errors.New("the broker is closed")

// Options is what a broker needs beyond its configuration.
type Options struct {
	// Adapters are the types that the configuration may name.
	Adapters []AdapterType
	// Logger may be nil, which discards the log.
	Logger *slog.Logger
}

// Broker is safe for concurrent use.
type Broker struct {
	cfg          *config.Config                // as it was at the start
	running      atomic.Pointer[config.Config] // the same with the streams and users of the latest Reload
	adapterTypes []AdapterType
	logger       *slog.Logger
	log          intercept.Log // the committer's alone while that runs
	gate         *commit.Gate
	cluster      *replicated // nil on its own

	// mu guards the engine and every field down to the next blank line. Nothing
	// waits for a client while holding it, and only a step that has already made a
	// change or been isolated waits for a disk.
	mu       sync.Mutex
	engine   *core.Engine
	sealed   sync.Cond // the committer has taken the open batch
	closed   bool
	waits    waits
	subjects subjects
	members  map[memberKey]*Member
	timer    *time.Timer
	timerAt  int64 // 0: not set
	appended bool  // in this step
	notices  notices
	started  bool // timers may run
	draining bool // it is ending its connections

	recovered   atomic.Bool // the checkpointer has its store
	checkpoints checkpointer
	disk        diskState
	stopping    chan struct{} // closed to end the loops in background
	background  sync.WaitGroup

	work      chan struct{} // the open batch should be committed
	chores    chan chore
	committed chan struct{} // closed when the committer has ended

	reloading    sync.Mutex
	users        users
	logins       throttle.Throttle
	failedLogins atomic.Int64
	listeners    atomic.Pointer[[]*Listener] // in the order of the configuration
	shared       map[any]any                 // fixed once the adapters are open
	attending    []func()                    // fixed once Open returns
	attendants   []bool                      // by index in the configuration
	opening      int                         // the index of the adapter that may call Listen
	meter        meter
	stopAdapters context.CancelFunc
	serving      sync.WaitGroup
	close        func() error
}

// Open locks the data directory, recovers the state in it, and starts the
// configured adapters. The context can cut the recovery short, and has no
// bearing after that. cfg must not be changed afterwards. One with a Cluster is
// refused: a node of a cluster is run by weircmd.Run.
func Open(ctx context.Context, cfg *config.Config, opts Options) (*Broker, error) {
	adapters, err := newAdapters(cfg, opts.Adapters)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		cfg: cfg, adapterTypes: opts.Adapters, logger: opts.Logger, members: map[memberKey]*Member{}, shared: map[any]any{},
		work: make(chan struct{}, 1), committed: make(chan struct{}), stopAdapters: func() {},
		chores: make(chan chore), stopping: make(chan struct{}),
		checkpoints: checkpointer{budget: budgetOf(cfg.Memory), due: make(chan struct{}, 1)},
	}
	if node := replica.From(ctx); node != nil {
		b.cluster = &replicated{node: node, round: 1, stop: func() {}, leading: make(chan struct{})}
		b.running.Store(cfg)
	} else if cfg.Cluster != nil {
		return nil, errAlone
	}
	if b.logger == nil {
		b.logger = slog.New(slog.DiscardHandler)
	}
	b.sealed.L, b.checkpoints.finished.L = &b.mu, &b.mu
	b.users.set(cfg.Users)
	b.close = sync.OnceValue(b.shutDown)
	b.engine = b.newEngine()
	b.attend(adapters)
	if err := b.recover(ctx); err != nil {
		b.dismiss()
		return nil, err
	}
	b.recovered.Store(true)
	b.checkDisk()
	go b.commitLoop()
	b.background.Go(b.checkpointLoop)
	b.background.Go(b.watchLoop)
	if b.cluster != nil {
		err = b.startFollowing(adapters)
	} else {
		err = b.takeCharge(ctx, cfg, adapters)
	}
	if err != nil {
		_ = b.Close() // the first error is the one to report
		return nil, err
	}
	return b, nil
}

// takeCharge starts to serve from the recovered state.
func (b *Broker) takeCharge(ctx context.Context, cfg *config.Config, adapters []Adapter) error {
	// Members leave under the policies that they had.
	_, err := b.Submit(func(tx *Tx) { b.engine.LeaveAll(&tx.Tx) })
	if err == nil {
		err = b.configure(ctx, cfg)
	}
	if err == nil {
		err = b.startAdapters(adapters)
	}
	if err == nil {
		_, err = b.Submit(func(tx *Tx) { b.engine.ForgetGaps(&tx.Tx) })
	}
	return err
}

// Config returns the running configuration, which must not be changed.
func (b *Broker) Config() *config.Config { return b.running.Load() }

// Logger returns the broker's logger.
func (b *Broker) Logger() *slog.Logger { return b.logger }

// Done is closed when the broker has stopped committing: after Close, or
// because its log or an adapter failed. Close then returns the reason.
func (b *Broker) Done() <-chan struct{} { return b.gate.Done() }

// Close stops the adapters, which first answer what they have accepted, then
// syncs the log and unlocks the data directory. It returns the failure that
// stopped the broker earlier, if one did, and may be called more than once.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) shutDown() error {
	b.mu.Lock()
	b.draining = true
	b.mu.Unlock()
	if b.cluster != nil {
		b.cluster.stop()
		b.cluster.following.Wait()
	}
	b.stopAdapters()
	b.serving.Wait()
	b.dismiss()
	b.closeListeners()

	close(b.stopping)
	b.background.Wait()

	b.mu.Lock()
	b.closed = true
	b.checkpoints.finished.Broadcast()
	if b.timer != nil {
		b.timer.Stop()
	}
	b.mu.Unlock()
	commit.Signal(b.work)
	<-b.committed
	b.report()

	err := b.log.Close()
	if failure := b.gate.Err(); failure != nil {
		return failure
	}
	b.gate.Shut(ErrClosed)
	return err
}

// fail stops all commits and replies for good. The caller must not hold b.mu.
func (b *Broker) fail(err error) {
	b.gate.Shut(err)
	if b.cluster != nil {
		b.hangUp() // so that its clients look for the next leader at once
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wakeAll()
}

// wakeAll lets everybody who waits for room see that the broker has stopped.
func (b *Broker) wakeAll() {
	b.sealed.Broadcast()
	b.checkpoints.finished.Broadcast()
}

// stopped returns why the broker takes no more work, or nil. The caller holds b.mu.
func (b *Broker) stopped() error {
	if err := b.gate.Err(); err != nil || !b.closed {
		return err
	}
	return ErrClosed
}
