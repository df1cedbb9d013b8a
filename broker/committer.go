package broker

import (
	"context"
	"fmt"
	"time"
)

const (
	// fullBatch is the size at which work waits for the committer to take the
	// open batch. One step is never split, so a batch can be larger.
	fullBatch = 1 << 20
	// lazyBatch is the size at which a batch that nobody waits for is committed.
	lazyBatch = 64 << 10
)

// Commit is a place in the log that a result rests on. A greater one includes
// every lesser, and the zero Commit has always passed.
type Commit uint64

// Wait returns nil once c has passed, and otherwise why it never will.
func (b *Broker) Wait(ctx context.Context, c Commit) error { return b.gate.Wait(ctx, uint64(c)) }

// commitLoop is the committer. There is no batching timer: a batch is whatever
// arrived while the one before was being written.
func (b *Broker) commitLoop() {
	defer close(b.committed)
	var syncs <-chan time.Time
	if b.cfg.SyncInterval > 0 {
		ticker := time.NewTicker(b.cfg.SyncInterval)
		defer ticker.Stop()
		syncs = ticker.C
	}
	var spare []byte
	for last := false; !last; {
		var err error
		select {
		case <-b.work:
			spare, last, err = b.commitOpenBatch(spare)
		case <-syncs:
			err = b.log.Sync()
		case <-b.gate.Done():
			return
		}
		if err != nil {
			b.fail(fmt.Errorf("the log failed, so nothing more is acknowledged: %w", err))
			return
		}
	}
}

// commitOpenBatch returns memory for a later batch, and whether the broker is
// closed so that none will follow.
func (b *Broker) commitOpenBatch(spare []byte) (_ []byte, last bool, _ error) {
	b.mu.Lock()
	last = b.closed
	if size, _ := b.engine.Open(); size == 0 || b.gate.Err() != nil {
		b.mu.Unlock()
		return spare, last, nil
	}
	index, batch := b.engine.Seal(spare)
	b.sealed.Broadcast()
	b.mu.Unlock()

	err := b.log.Append(batch)
	if err == nil && b.cfg.SyncInterval == 0 {
		err = b.log.Sync()
	}
	if err == nil {
		b.gate.Advance(index)
	}
	if cap(batch) > 4*fullBatch {
		batch = nil
	}
	return batch, last, err
}
