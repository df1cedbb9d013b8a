// Package shard runs one engine: its lock, its log, its checkpoints, and the requests that wait on it.
//
// Work enters through [Shard.Submit]. It runs at once in memory, one caller at a time, and its effects join the
// open batch. One goroutine, the committer, writes and syncs batch after batch. Every result depends on a
// [Commit], and must not be shown to a client before that has passed.
//
// A shard has a log of its own, or is a replica of a cluster's log. A replica follows the leader, may then lead,
// and is closed when it stops leading.
//
// It may import core, wal, config, and the packages access, commit, compact, diagnosis and pubsub beside it. It knows
// nothing of sockets or adapters.
package shard

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker/internal/audit"
	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/diagnosis"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/disk"
)

// Options is what a Shard gets from its node.
type Options struct {
	// Config gives the data directory, the memory, the sync interval and the limits.
	Config *config.Config
	Logger *slog.Logger
	Disk   disk.Setup
	Meter  *Meter
	Audit  *audit.Log
	// Budget, if set, makes Feeds read less while it is tight.
	Budget *budget.Budget
	// Live has the subscriptions that receive what the shard publishes.
	Live *Subscriptions
}

// Shard is safe for concurrent use.
type Shard struct {
	cfg          *config.Config
	logger       *slog.Logger
	meter        *Meter
	auditLog     *audit.Log
	clientMemory *budget.Budget
	log          batchLog // guarded by committing
	gate         *commit.Gate
	replica      *replicaState // nil if the shard has a log of its own

	// mu guards the engine and the fields down to the next blank line. Its holder never waits for a client.
	// It waits for the disk only in a step that has already made a change or been isolated.
	mu       lock
	engine   *core.Engine
	sealed   sync.Cond // signals that the committer has taken the open batch
	closed   bool
	waits    waits
	offers   offers
	keepers  keepers
	givenUp  givenUp
	onRename []func(tx *Tx, from, to string)
	members  map[memberKey]*Member
	timers   timers
	notices  notices
	readers  diagnosis.Readers
	unheard  diagnosis.Unheard
	appended bool // the current step has added entries
	task     Task // the lock's holder, if that is an event loop's task and has not detached

	draining    atomic.Bool  // the node is ending this shard's connections
	yieldedAt   atomic.Int64 // when a long job last released mu, in Unix nanoseconds
	paused      pausedFeeds
	checkpoints checkpointer
	disk        diskState
	sampler     sampler
	memory      memoryLimits
	stopping    chan struct{} // closed to end the goroutines in background
	background  sync.WaitGroup

	work          chan struct{} // asks the committer to commit the open batch
	jobs          chan logJob
	committerDone chan struct{}
	commitDue     atomic.Bool // the open batch is left for CommitHere

	// committing is held by whoever acts as the committer, and guards the fields below. It is taken before mu.
	committing sync.Mutex
	spareBatch []byte        // memory for a later batch
	commitTime time.Duration // a moving average
}

func newShard(opts Options) *Shard {
	s := &Shard{
		cfg: opts.Config, logger: opts.Logger, meter: opts.Meter, auditLog: opts.Audit, clientMemory: opts.Budget, offers: offers{live: opts.Live},
		members:     map[memberKey]*Member{},
		waits:       waits{streams: map[string]*streamWaits{}},
		notices:     notices{counters: map[string]int64{}},
		paused:      pausedFeeds{wake: make(chan struct{}, 1)},
		checkpoints: checkpointer{budget: budgetOf(opts.Config.Memory), due: make(chan struct{}, 1)},
		work:        make(chan struct{}, 1), jobs: make(chan logJob),
		stopping: make(chan struct{}), committerDone: make(chan struct{}),
	}
	s.sealed.L, s.checkpoints.finished.L = &s.mu, &s.mu
	s.engine = core.New(core.Options{
		MaxEntrySize: s.cfg.Limits.MaxEntrySize, Readers: readerWaker{&s.waits, s.members}, Blocked: s.waits.blocked, GivenUp: s.givenUp.add,
		Dropped: s.notices.drop, TrimmedUnread: s.notices.trimUnread, Abandoned: s.notices.abandon, Stalled: s.notices.stall,
		IndexHindered: s.notices.hinderIndex,
		Changed: func(stream string, how core.Change) {
			s.sampler.note(stream)
			s.waits.wakeWatchers(stream, how)
		},
		MaxValueMemory: s.cfg.Limits.MaxValueMemory,
		MaxIndexMemory: s.cfg.Limits.MaxIndexMemory,
		ValueChanged:   s.waits.wakeForValue,
		Displaced: func(key, to string) {
			s.logger.Warn("a value had the name of a declared stream, and has been renamed", "key", key, "to", to)
		},
		HiddenAppended: func() { s.appended = true },
		Appended: func(stream string, entry core.Entry) {
			s.appended = true
			s.offers.addEntry(s.engine, stream, entry)
		},
	})
	s.checkpoints.source = s.engine.Checkpoints()
	return s
}

// start starts the shard's goroutines, once the engine has been restored.
func (s *Shard) start() {
	s.checkDisk()
	go s.commitLoop()
	s.background.Go(s.checkpointLoop)
	s.background.Go(s.watchLoop)
	go s.resumeFeedsLoop() // Close must not wait for it: like any writer, it may wait for memory until s.closed is set
}

// RemoveMembers disconnects the push members that the stored state still has. Call it before the first
// configuration is applied, so that they leave under the policies that they had.
func (s *Shard) RemoveMembers() error {
	_, err := s.submit(func(tx *Tx) { s.engine.LeaveAll(&tx.Tx) })
	return err
}

// Activate starts the timers and the history, and ends recovery. Call it once every adapter has declared its groups, so that
// retention drops nothing that one of those groups needs.
func (s *Shard) Activate() error {
	_, err := s.submit(func(tx *Tx) {
		s.timers.running = true
		s.engine.ForgetGaps(&tx.Tx)
		s.startSampling(tx)
	})
	return err
}

// Drain says that the node is ending the shard's connections. From now on, a member that leaves uses up no
// delivery, and the log no longer waits for room on a full disk.
func (s *Shard) Drain() { s.draining.Store(true) }

// Done is closed when the shard has stopped committing, after Close or a failure.
func (s *Shard) Done() <-chan struct{} { return s.gate.Done() }

// Close commits the open batch and closes the log. It returns the failure that stopped the shard earlier,
// if there was one. Call it once.
func (s *Shard) Close() error {
	s.Drain()
	close(s.stopping)
	s.background.Wait()

	s.mu.Lock()
	s.closed = true
	s.checkpoints.finished.Broadcast()
	s.timers.stop()
	s.mu.Unlock()
	commit.Signal(s.work)
	<-s.committerDone
	s.report()

	s.committing.Lock() // CommitHere may still be writing, after a failure
	err := s.log.Close()
	s.committing.Unlock()
	if failure := s.gate.Err(); failure != nil {
		return failure
	}
	s.gate.Shut(commit.ErrClosed)
	return err
}

// Fail stops all commits and replies for good. It must not be called inside a Tx.
func (s *Shard) Fail(err error) {
	s.gate.Shut(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeAll()
}

// wakeAll wakes everybody who waits for room, so that they see that the shard has stopped.
func (s *Shard) wakeAll() {
	s.sealed.Broadcast()
	s.checkpoints.finished.Broadcast()
}

// Err returns why the shard is stopping or has stopped, or nil.
func (s *Shard) Err() error {
	if err := s.gate.Err(); err != nil {
		return err
	}
	select {
	case <-s.stopping:
		return commit.ErrClosed
	default:
		return nil
	}
}

// refusal returns why the shard takes no more work, or nil. The caller holds s.mu.
func (s *Shard) refusal() error {
	if err := s.gate.Err(); err != nil || !s.closed {
		return err
	}
	return commit.ErrClosed
}
