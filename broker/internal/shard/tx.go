package shard

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/audit"
	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// Commit is a position in the log that a result depends on. A greater one includes every lesser one, and the
// zero Commit has always passed.
type Commit = commit.Index

// never is a Commit that does not pass.
const never = ^Commit(0)

const (
	// longestHold is how long one caller may keep the shard before ShouldYield tells it to stop.
	longestHold = 2 * time.Millisecond
	// quickRequest is the mean time of a Tx's requests below which ShouldYield does not check after every one.
	quickRequest = 5 * time.Microsecond
	// longJobGap is how long after a caller has yielded it is expected back for more.
	longJobGap = 10 * longestHold
)

// Tx gives one function exclusive use of a shard. It has the engine's operations, and those of this package.
// Everybody else waits while the function runs, so it must not block, start another Tx, or keep this one.
//
// A Tx acts for a user or for the broker itself. If it acts for a user, each operation checks that user's rights.
//
// A Tx is one or more steps, separated by calls of Step. The changes of a step survive a crash together or not
// at all. There is no rollback.
//
// Before a step's first change, an operation that needs entries from the disk lets other callers run while the
// entries load. Call Prefetch or Isolate first if several operations must see one state.
type Tx struct {
	core.Tx
	s       *Shard
	actor   access.Actor
	caller  access.Actor // who started it; As does not change that
	denied  error        // see Denied
	earlier Commit       // what the steps before this one depend on
	began   time.Time
	asked   int // calls of ShouldYield
	checkAt int // the call at which it next reads the clock
	encoder pubsub.Encoder
	changes []audit.Change // the step's administrative changes
}

var txPool = sync.Pool{New: func() any { return new(Tx) }}

// Do runs fn, and waits until everything that it changed or read is durable. If the wait fails, fn's changes
// may or may not survive, and Do returns that error. Otherwise it returns the error of Tx.Denied, or else fn's.
func (s *Shard) Do(ctx context.Context, actor access.Actor, fn func(*Tx) error) (result error) {
	c, err := s.Submit(actor, func(tx *Tx) {
		failure := fn(tx)
		result = cmp.Or(tx.Denied(), failure)
	})
	if err == nil {
		err = s.Wait(ctx, c)
	}
	return cmp.Or(err, result)
}

// Submit runs fn and returns the Commit that its results depend on, without waiting for it. An error means that
// the shard takes no work, and fn did not run. After an append, Submit waits while checkpoints are behind.
func (s *Shard) Submit(actor access.Actor, fn func(*Tx)) (Commit, error) {
	return s.run(actor, nil, fn)
}

// Task is the task of an event loop that calls SubmitFromLoop.
type Task interface {
	// Detach lets the loop go on, because the task is about to wait or has taken long.
	Detach()
}

// SubmitFromLoop is Submit without the request to commit. The caller must call CommitHere soon afterwards.
func (s *Shard) SubmitFromLoop(actor access.Actor, task Task, fn func(*Tx)) error {
	_, err := s.run(actor, task, fn)
	return err
}

// leaveLoop is called with s.mu held, before its holder waits. The changes that it has made so far go on to commit.
func (s *Shard) leaveLoop() {
	if s.task != nil {
		s.task.Detach()
		s.task = nil
		s.requestCommit()
	}
}

// yield is leaveLoop for a long job, which is about to release s.mu and will take it again.
func (s *Shard) yield() {
	s.yieldedAt.Store(time.Now().UnixNano())
	s.mu.passOn()
	s.leaveLoop()
}

// lockFor takes s.mu for a task, which may be nil. While a long job is under way, a task detaches before it waits.
// Otherwise only one of the loop's clients would be waiting for the lock, and get in, each time that the job yields.
func (s *Shard) lockFor(task Task) {
	if task == nil {
		s.mu.Lock()
	} else if !s.mu.TryLock() {
		if time.Since(time.Unix(0, s.yieldedAt.Load())).Abs() < longJobGap {
			task.Detach()
			task = nil
		}
		s.mu.Lock()
	}
	s.task = task
}

func (s *Shard) run(actor access.Actor, task Task, fn func(*Tx)) (Commit, error) {
	s.lockFor(task)
	finished := false
	defer func() {
		s.task = nil
		if !finished {
			// If the caller recovers the panic, half an operation must not reach the log.
			s.gate.Shut(errors.New("an operation panicked"))
			s.wakeAll()
		}
		s.mu.Unlock()
	}()
	if err := s.awaitRoom(); err != nil {
		finished = true
		return 0, err
	}
	tx := txPool.Get().(*Tx)
	tx.s, tx.actor, tx.caller, tx.began = s, actor, actor, time.Now()
	s.engine.Begin(&tx.Tx, tx.began.UnixMilli())
	fn(tx)
	c := tx.endStep()
	s.armTimer(tx.Now())
	if time.Since(tx.began) > longestHold {
		s.yield()
	}
	s.requestCommit()
	*tx = Tx{encoder: tx.encoder}
	txPool.Put(tx)
	s.throttleAppends()
	finished = true
	return c, nil
}

// submit is Submit for the shard's own work.
func (s *Shard) submit(fn func(*Tx)) (Commit, error) { return s.Submit(access.Actor{}, fn) }

// Wait returns nil once c has passed, and otherwise the reason why it never will.
func (s *Shard) Wait(ctx context.Context, c Commit) error {
	if s.predates(c) {
		return replica.ErrDeposed
	} else if c == never {
		return cmp.Or(s.Err(), replica.ErrDeposed) // this shard or an earlier one has stopped
	}
	return s.gate.Wait(ctx, c)
}

// predates reports whether an earlier shard of this node gave out c.
func (s *Shard) predates(c Commit) bool { return s.replica != nil && c != 0 && c <= s.replica.after }

// Commit commits nothing. It returns the position in the log that everything done and read so far depends on.
//
// If the step has published a message that no stream stores, subscribers get it now instead of at the end of the
// step, because they may store it.
func (tx *Tx) Commit() Commit {
	if tx.s.offers.unstored {
		tx.s.offers.send(tx)
	}
	if r := tx.s.replica; r != nil {
		r.roundUsed = true
		return max(tx.earlier, r.round)
	}
	return max(tx.earlier, Commit(tx.Needs()))
}

// Step ends one atomic unit of work and starts the next, as between two commands of a pipeline. Blocked readers
// and subscribers are served in between. Other callers may run too.
func (tx *Tx) Step() {
	tx.earlier = tx.endStep()
	now := tx.Now()
	waited := tx.s.throttleAppends()
	if size, _ := tx.s.engine.Open(); waited || size >= fullBatch {
		if tx.s.awaitRoom() != nil {
			tx.earlier = never // the log may have ended before this step
		}
		now = time.Now().UnixMilli()
	}
	tx.s.engine.Begin(&tx.Tx, now)
}

// ShouldYield reports whether the Tx has kept others waiting for 2 ms. A function that runs many requests asks
// before each, and leaves the rest for another Tx. The first answer is always false.
func (tx *Tx) ShouldYield() bool {
	if tx.asked++; tx.asked < max(tx.checkAt, 2) {
		return false
	}
	held := time.Since(tx.began)
	if held > longestHold {
		tx.s.yield()
		return true
	} else if held < time.Duration(tx.asked)*quickRequest {
		tx.checkAt = tx.asked + 8 // reading the clock is a large part of a quick request
	}
	return false
}

func (tx *Tx) endStep() Commit {
	tx.s.givenUp.announce(tx)
	tx.sendAll()
	if tx.changes != nil {
		tx.s.auditLog.Add(tx.changes...)
		tx.changes = nil
	}
	c := tx.Commit()
	tx.s.serveWaiters(tx.Now())
	return c
}

// awaitRoom waits while the open batch is full. The caller holds s.mu.
func (s *Shard) awaitRoom() error {
	for {
		if err := s.refusal(); err != nil {
			return err
		} else if s.follows() {
			return replica.ErrNotLeader
		}
		if size, _ := s.engine.Open(); size < fullBatch {
			return nil
		}
		s.leaveLoop()
		commit.Signal(s.work)
		s.sealed.Wait()
	}
}

func (s *Shard) requestCommit() {
	size, awaited := s.engine.Open()
	switch wanted := awaited || s.replica != nil; {
	case size >= lazyBatch || wanted && s.task == nil:
		commit.Signal(s.work)
	case wanted:
		s.commitDue.Store(true)
	}
}
