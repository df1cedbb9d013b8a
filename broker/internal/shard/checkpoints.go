package shard

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/compact"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// largestTrigger and largestUnwritten keep a restart quick however much memory there is.
	largestTrigger   = 32 << 20
	largestUnwritten = 128 << 20
	// lookEvery is the time between looks for garbage, and between attempts on a full disk.
	lookEvery = time.Second
	// sectionsPerPause is how much of a plan is made before other callers may run.
	sectionsPerPause = 4096
)

// memoryShares divides the configured memory. Its fields are in bytes.
type memoryShares struct {
	trigger   int64 // a checkpoint starts at this much of new entries, or of log
	unwritten int64 // writers wait at this much of entries that no block file has
	cache     int64 // for entries that were read from block files
}

func budgetOf(memory int64) memoryShares {
	unwritten := min(memory/2, largestUnwritten)
	return memoryShares{min(memory/4, largestTrigger), unwritten, memory - unwritten}
}

// checkpointer moves entries from memory and the log into block files.
type checkpointer struct {
	store  checkpoint.Store
	source checkpoint.Source // used under Shard.mu
	budget memoryShares
	due    chan struct{} // signals that a checkpoint may be due

	// These are guarded by Shard.mu.
	logged       int64     // bytes of batches since the latest plan
	finished     sync.Cond // signals that a checkpoint has freed memory, or that none can for now
	count        int64
	longestPause time.Duration

	// Only recovery uses these, and then only checkpointLoop.
	plan    *checkpoint.Plan // made and not yet written
	written func()
	files   compact.Planner
	// loggedAtLook is what logged was at the latest look for garbage.
	loggedAtLook int64
}

// wanted reports whether enough has happened for a checkpoint. The caller holds s.mu.
func (c *checkpointer) wanted() bool {
	return max(c.logged, c.source.Usage().Unplanned) >= c.budget.trigger
}

// planAhead does most of the work of a large plan, and lets other callers run every few milliseconds.
func (s *Shard) planAhead(round compact.Round) {
	c := &s.checkpoints
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if round.From > 0 && len(round.Move) > 0 {
		c.source.Shorten(round.Move[0], round.From)
	}
	c.source.PlanAhead(round.Move, round.Merge, sectionsPerPause, func() {
		c.longestPause = max(c.longestPause, time.Since(began))
		s.loadBlocks(runtime.Gosched)
		began = time.Now()
	})
	c.longestPause = max(c.longestPause, time.Since(began))
}

// makePlan decides what the checkpoint holds. The caller holds s.mu, and the open batch is empty.
func (c *checkpointer) makePlan(round compact.Round) {
	began := time.Now()
	c.plan, c.written = c.source.Plan(round.Move, round.Merge)
	c.logged, c.longestPause = 0, max(c.longestPause, time.Since(began))
}

// throttleAppends makes a step that has appended wait while checkpoints are behind.
// Readers and acknowledgements never wait here. The caller holds s.mu.
func (s *Shard) throttleAppends() (waited bool) {
	c, appended := &s.checkpoints, s.appended
	s.appended = false
	for appended && c.source.Usage().Unwritten >= c.budget.unwritten && !s.disk.blocked && s.refusal() == nil {
		s.leaveLoop()
		commit.Signal(s.work)
		commit.Signal(c.due)
		s.armTimer(time.Now().UnixMilli()) // timers go on meanwhile
		c.finished.Wait()
		waited = true
	}
	return waited
}

func (s *Shard) checkpointLoop() {
	c, looks := &s.checkpoints, time.NewTicker(lookEvery)
	defer looks.Stop()
	for look := false; ; {
		again, err := s.checkpointIfDue(look)
		if err != nil {
			s.Fail(fmt.Errorf("a checkpoint failed, so nothing more is acknowledged: %w", err))
			return
		}
		due := c.due
		if s.disk.blocked { // only this goroutine changes the field
			due = nil
		} else if again {
			commit.Signal(due)
		}
		select {
		case <-due:
			look = false
		case <-looks.C:
			look = true
		case <-s.stopping:
			return
		case <-s.gate.Done():
			return
		}
	}
}

// checkpointIfDue reports whether it wrote a checkpoint. With look, it also looks for garbage. An error is final.
func (s *Shard) checkpointIfDue(look bool) (bool, error) {
	c := &s.checkpoints
	if c.plan == nil {
		round, fits := s.chooseWork(look)
		// A plan cannot be undone, so none is made unless the disk has room for it.
		s.setBlocked(round.Due && !fits)
		if !round.Due {
			return false, s.removeUnused()
		} else if !fits {
			return false, s.releaseDead()
		}
		s.planAhead(round)
		if !s.syncLog(func() { c.makePlan(round) }) {
			c.plan = nil // it may hold what was never committed
			return false, nil
		}
	}
	index := c.plan.Index
	if err := s.writePlan(); err != nil {
		return false, err
	} else if c.plan != nil {
		return false, s.releaseDead()
	}
	if !s.onCommitter(func() error { return s.log.DropThrough(index) }) {
		return false, nil
	}
	defer s.checkDisk()
	return true, s.removeUnused()
}

// syncLog calls between under s.mu while the open batch is empty, and then makes all
// earlier changes durable. It reports false if the shard has stopped.
func (s *Shard) syncLog(between func()) (ok bool) {
	return s.onCommitter(func() error {
		_, err := s.commitOpenBatch(func() { between(); ok = true })
		if err == nil {
			err = s.log.Sync()
		}
		return err
	}) && ok
}

// writePlan makes the plan durable, or keeps it for later if the disk is full.
func (s *Shard) writePlan() error {
	c := &s.checkpoints
	err := s.checkRoom()
	if err == nil {
		err = c.store.Write(c.plan)
	}
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err == nil {
		c.written()
		c.plan, c.written = nil, nil
		s.mu.Lock()
		c.source.Finish()
		c.count++
		s.mu.Unlock()
	} else {
		s.unreserve(stateRoom) // the checkpoint's state files may need more than was set aside
	}
	s.setBlocked(err != nil)
	return nil
}

// setBlocked records whether a checkpoint is waiting for disk space. It also wakes the writers that wait
// for memory, because a deletion may have freed some.
func (s *Shard) setBlocked(blocked bool) {
	s.changeDisk(func(d *diskState) {
		d.blocked = blocked
		s.checkpoints.finished.Broadcast()
	})
}

// checkRoom keeps a checkpoint that cannot fit from taking the log's last space.
func (s *Shard) checkRoom() error {
	plan := s.checkpoints.plan
	if plan.Blocks == nil {
		return nil
	} else if size := plan.Files[len(plan.Files)-1].Size; s.findRoom(size) < size {
		return syscall.ENOSPC
	}
	return nil
}
