package broker

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/compact"
	"github.com/weirmq/weir/internal/checkpoint"
)

const (
	// largestTrigger and largestUnwritten keep a restart quick however much memory there is.
	largestTrigger   = 32 << 20
	largestUnwritten = 128 << 20
	// largestCopy is the most that a checkpoint copies out of older files.
	largestCopy = 64 << 20
	// lookEvery is the time between looks for garbage, and between attempts on a full disk.
	lookEvery = time.Second
)

// budget shares out the configured memory.
type budget struct {
	trigger   int64 // of new entries or of log, at which a checkpoint starts
	unwritten int64 // of entries that only memory and the log have, at which writers wait
	cache     int64
}

func budgetOf(memory int64) budget {
	unwritten := min(memory/2, largestUnwritten)
	return budget{min(memory/4, largestTrigger), unwritten, memory - unwritten}
}

// checkpointer moves entries from memory and the log into block files.
type checkpointer struct {
	store  checkpoint.Store
	source checkpoint.Source // used under Broker.mu
	budget budget
	due    chan struct{} // a checkpoint may be

	// These are guarded by Broker.mu.
	logged       int64     // bytes of batches since the latest plan
	finished     sync.Cond // a checkpoint has freed memory, or none can for now
	count        int64
	longestPause time.Duration

	// These belong to recovery, and then to checkpointLoop.
	plan    *checkpoint.Plan // made and not yet written
	written func()
	files   compact.Planner
}

// wanted reports whether enough has happened for a checkpoint. The caller holds b.mu.
func (c *checkpointer) wanted() bool {
	return max(c.logged, c.source.Usage().Fresh) >= c.budget.trigger
}

// makePlan is the only part of a checkpoint that everything else waits for. The
// caller holds b.mu, and the open batch is empty.
func (c *checkpointer) makePlan(move []uint64) {
	began := time.Now()
	c.plan, c.written = c.source.Plan(move)
	c.logged, c.longestPause = 0, max(c.longestPause, time.Since(began))
}

// slowWriter holds back a step that has appended while checkpoints are behind.
// Readers and acknowledgements never wait here. The caller holds b.mu.
func (b *Broker) slowWriter() (waited bool) {
	c, appended := &b.checkpoints, b.appended
	b.appended = false
	for appended && c.source.Usage().Unwritten >= c.budget.unwritten && !b.disk.stuck && b.stopped() == nil {
		commit.Signal(b.work)
		commit.Signal(c.due)
		c.finished.Wait()
		waited = true
	}
	return waited
}

func (b *Broker) checkpointLoop() {
	c, looks := &b.checkpoints, time.NewTicker(lookEvery)
	defer looks.Stop()
	for look := false; ; {
		again, err := b.checkpointIfDue(look)
		if err != nil {
			b.fail(fmt.Errorf("a checkpoint failed, so nothing more is acknowledged: %w", err))
			return
		}
		due := c.due
		if c.plan != nil {
			due = nil // the disk is full
		} else if again {
			commit.Signal(due)
		}
		select {
		case <-due:
			look = false
		case <-looks.C:
			look = true
		case <-b.stopping:
			return
		case <-b.gate.Done():
			return
		}
	}
}

// checkpointIfDue reports whether it made one. Its error is final.
func (b *Broker) checkpointIfDue(look bool) (bool, error) {
	c := &b.checkpoints
	if c.plan == nil {
		move, due := b.chooseWork(look)
		if !due {
			return false, b.removeUnused()
		}
		planned := b.chore(func(spare []byte) ([]byte, error) {
			spare, _, err := b.commitOpenBatch(spare, func() { c.makePlan(move) })
			if err == nil {
				err = b.log.Sync()
			}
			return spare, err
		})
		if !planned || c.plan == nil {
			return false, nil
		}
	}
	index := c.plan.Index
	if err := b.writePlan(); err != nil || c.plan != nil {
		return false, err
	}
	if !b.chore(func(spare []byte) ([]byte, error) { return spare, b.log.DropThrough(index) }) {
		return false, nil
	}
	defer b.checkDisk()
	return true, b.removeUnused()
}

// chooseWork says whether a checkpoint is due, and which files it should empty.
func (b *Broker) chooseWork(look bool) (move []uint64, due bool) {
	c := &b.checkpoints
	b.mu.Lock()
	files, wanted, low, logged := c.source.Files(), c.wanted(), b.disk.low, c.logged
	b.mu.Unlock()
	if look {
		c.files.Look(files)
	}
	limits := compact.Limits{Worth: c.budget.trigger, Copy: largestCopy}
	if free, err := c.store.FreeSpace(); err == nil {
		limits.Copy = min(limits.Copy, free/4)
	}
	if low {
		// The log may hold entries that have been trimmed since.
		limits.Worth, wanted = 1, wanted || look && logged > 0
	}
	round := c.files.Plan(files, limits)
	if !wanted && !round.Due {
		return nil, false
	}
	return slices.DeleteFunc(round.Move, b.damaged), true
}

// damaged checks a file before its blocks are copied, and leaves a bad one for
// `weir repair`.
func (b *Broker) damaged(file uint64) bool {
	err := b.checkpoints.store.CheckFile(file)
	if err != nil {
		b.logger.Error("a block file is damaged and stays as it is; see weir verify", "error", err)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.checkpoints.source.Distrust(file)
	}
	return err != nil
}

// writePlan makes the plan durable, or keeps it for later if the disk is full.
func (b *Broker) writePlan() error {
	c := &b.checkpoints
	err := c.checkRoom()
	if err == nil {
		err = c.store.Write(c.plan)
	}
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err == nil {
		c.written()
		c.plan, c.written = nil, nil
	}
	b.changeDisk(func(d *diskState) {
		if d.stuck = err != nil; err == nil {
			c.source.Finish()
			c.count++
		}
		c.finished.Broadcast()
	})
	return nil
}

// checkRoom keeps a checkpoint that cannot fit from taking the log's last space.
func (c *checkpointer) checkRoom() error {
	if free, err := c.store.FreeSpace(); err == nil && c.plan.Blocks != nil && free < c.plan.Files[len(c.plan.Files)-1].Size {
		return syscall.ENOSPC
	}
	return nil
}

func (b *Broker) removeUnused() error {
	b.mu.Lock()
	unused := b.checkpoints.source.Unused()
	b.mu.Unlock()
	for _, file := range unused {
		if err := b.checkpoints.store.Remove(file); err != nil {
			return err
		}
	}
	return nil
}
