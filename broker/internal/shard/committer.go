package shard

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
)

const (
	// fullBatch is the size at which new work waits for the committer to take the open batch. A step is never
	// split, so a batch can be larger.
	fullBatch = 1 << 20
	// lazyBatch is the size at which a batch is committed even though nobody waits for it.
	lazyBatch = 64 << 10
	// quickCommit is the mean time of commits up to which an event loop does them itself. Its other clients wait meanwhile.
	quickCommit = time.Millisecond
)

// batchLog makes batches durable. Only the committer uses it.
type batchLog interface {
	// Append hands the next batch to the operating system.
	Append(batch []byte) error
	// Sync makes everything that was appended survive a power cut.
	Sync() error
	// DropThrough removes batches that a durable checkpoint holds.
	DropThrough(index uint64) error
	// Close syncs, and unlocks the data directory.
	Close() error
}

// commitLoop is the committer. There is no batching timer: a batch is whatever arrived while the one before it was
// being written.
func (s *Shard) commitLoop() {
	defer close(s.committerDone)
	var syncs <-chan time.Time
	if s.cfg.SyncInterval > 0 {
		ticker := time.NewTicker(s.cfg.SyncInterval)
		defer ticker.Stop()
		syncs = ticker.C
	}
	for last := false; !last; {
		var work func() error
		select {
		case <-s.work:
			work = func() (err error) {
				last, err = s.commitOpenBatch(nil)
				return err
			}
		case job := <-s.jobs:
			work = func() (err error) {
				if err = job.run(); err == nil {
					close(job.done)
				}
				return err
			}
		case <-syncs:
			work = func() error { return s.sync(time.Now()) }
		case <-s.gate.Done():
			return
		}
		s.committing.Lock()
		err := s.gate.Err() // CommitHere may have failed
		if err == nil {
			err = s.failOn(work())
		}
		s.committing.Unlock()
		if err != nil {
			return
		}
	}
}

// CommitHere commits what SubmitFromLoop has left. While commits are quick, the caller acts as the committer, which
// saves waking two threads. Otherwise CommitHere only asks the committer.
func (s *Shard) CommitHere() {
	if !s.commitDue.Load() || !s.commitDue.Swap(false) {
		return
	}
	if s.committing.TryLock() {
		defer s.committing.Unlock()
		if s.commitTime <= quickCommit {
			_, err := s.commitOpenBatch(nil)
			_ = s.failOn(err)
			return
		}
	}
	commit.Signal(s.work)
}

func (s *Shard) failOn(err error) error {
	if err != nil {
		s.Fail(fmt.Errorf("the log failed, so nothing more is acknowledged: %w", err))
	}
	return err
}

// logJob is work on the log that another goroutine gives to the committer.
type logJob struct {
	run  func() error
	done chan struct{}
}

// onCommitter has the committer call run, and reports whether that succeeded. If it did not, the shard has stopped.
func (s *Shard) onCommitter(run func() error) bool {
	job := logJob{run, make(chan struct{})}
	select {
	case s.jobs <- job:
	case <-s.committerDone:
		return false
	}
	select {
	case <-job.done:
		return true
	case <-s.committerDone:
		return false
	}
}

// commitOpenBatch seals the open batch, makes it durable and releases the replies that depend on it. It reports
// whether the shard is closed, so that no batch will follow. If between is not nil, it is called under s.mu after
// the batch is sealed and before anything enters the next one.
func (s *Shard) commitOpenBatch(between func()) (last bool, err error) {
	batch, upTo, last := s.seal(between)
	started := time.Now()
	switch {
	case upTo == 0:
		return last, nil
	case len(batch) == 0: // only in a cluster, where reads wait for a majority to confirm the leader
		err = s.replica.term.Confirm()
	default:
		err = s.write(batch, started)
	}
	s.commitTime += (min(time.Since(started), 4*quickCommit) - s.commitTime) / 8 // one stall does not decide
	if err == nil {
		s.gate.Advance(upTo)
	}
	return last, err
}

// seal takes the open batch, which may be empty. upTo is the Commit that passes with it, or 0 if nothing does.
func (s *Shard) seal(between func()) (batch []byte, upTo Commit, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gate.Err() != nil {
		return nil, 0, true
	}
	s.commitDue.Store(false)
	if size, _ := s.engine.Open(); size > 0 {
		var index uint64
		index, batch = s.engine.Seal(s.spareBatch)
		upTo = Commit(index)
		s.checkpoints.logged += int64(size)
		s.sealed.Broadcast()
	}
	if s.replica != nil {
		upTo = s.replica.endRound(len(batch) > 0)
	}
	if between != nil {
		between()
	} else if s.checkpoints.wanted() {
		commit.Signal(s.checkpoints.due)
	}
	return batch, upTo, s.closed
}

func (s *Shard) write(batch []byte, started time.Time) error {
	err := s.log.Append(batch)
	s.meter.log(len(batch))
	if err == nil && s.cfg.SyncInterval == 0 {
		err = s.sync(started)
	}
	if err == nil {
		s.checkDiskAfter(len(batch))
	}
	if s.spareBatch = batch; cap(batch) > 4*fullBatch {
		s.spareBatch = nil
	}
	return err
}

// sync syncs the log, and records the time since started.
func (s *Shard) sync(started time.Time) error {
	err := s.log.Sync()
	s.meter.sync(time.Since(started))
	return err
}
