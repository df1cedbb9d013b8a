package broker

import (
	"errors"
	"fmt"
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
func (c *checkpointer) makePlan(round compact.Round) {
	began := time.Now()
	if round.From > 0 && len(round.Move) > 0 {
		c.source.Shorten(round.Move[0], round.From)
	}
	c.plan, c.written = c.source.Plan(round.Move, round.Merge)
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
		if b.disk.stuck { // which only this goroutine changes
			due = nil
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
		round, fits := b.chooseWork(look)
		// A plan cannot be taken back, so none is made that would have to wait.
		if b.setStuck(round.Due && !fits); !round.Due {
			return false, b.removeUnused()
		} else if !fits {
			return false, b.releaseDead()
		}
		if !b.syncLog(func() { c.makePlan(round) }) {
			c.plan = nil // it may hold what was never committed
			return false, nil
		}
	}
	index := c.plan.Index
	if err := b.writePlan(); err != nil {
		return false, err
	} else if c.plan != nil {
		return false, b.releaseDead()
	}
	if !b.chore(func(spare []byte) ([]byte, error) { return spare, b.log.DropThrough(index) }) {
		return false, nil
	}
	defer b.checkDisk()
	return true, b.removeUnused()
}

// syncLog calls between under b.mu, with the open batch empty, and makes all that
// came before durable. It reports false if the broker has stopped.
func (b *Broker) syncLog(between func()) (ok bool) {
	return b.chore(func(spare []byte) ([]byte, error) {
		spare, _, err := b.commitOpenBatch(spare, func() { between(); ok = true })
		if err == nil {
			err = b.log.Sync()
		}
		return spare, err
	}) && ok
}

// writePlan makes the plan durable, or keeps it for later if the disk is full.
func (b *Broker) writePlan() error {
	c := &b.checkpoints
	err := b.checkRoom()
	if err == nil {
		err = c.store.Write(c.plan)
	}
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err == nil {
		c.written()
		c.plan, c.written = nil, nil
		b.mu.Lock()
		c.source.Finish()
		c.count++
		b.mu.Unlock()
	} else {
		b.unreserve(stateRoom) // its state files may be larger than that
	}
	b.setStuck(err != nil)
	return nil
}

// setStuck also wakes the writers that wait for memory, which a deletion can free
// as well as a checkpoint.
func (b *Broker) setStuck(stuck bool) {
	b.changeDisk(func(d *diskState) {
		d.stuck = stuck
		b.checkpoints.finished.Broadcast()
	})
}

// checkRoom keeps a checkpoint that cannot fit from taking the log's last space.
func (b *Broker) checkRoom() error {
	plan := b.checkpoints.plan
	if plan.Blocks == nil {
		return nil
	} else if size := plan.Files[len(plan.Files)-1].Size; b.findRoom(size) < size {
		return syscall.ENOSPC
	}
	return nil
}
