package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/compact"
	"github.com/weirmq/weir/broker/internal/intercept"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// recover fills the engine from the checkpoint and the log after it.
func (b *Broker) recover(ctx context.Context) error {
	if b.cluster != nil {
		return b.restore()
	} else if err := nodefile.CheckAlone(disk.From(ctx).FS, b.cfg.DataDir); err != nil {
		return err
	}
	log, err := wal.Open(b.cfg.DataDir, wal.Options{Logger: b.logger, Disk: disk.From(ctx)})
	if err != nil {
		return err
	}
	c := &b.checkpoints
	c.store, c.source = log.Checkpoints(), b.engine.Checkpoints()
	manifest := c.store.Manifest()
	if err = c.source.Restore(b.blockAccess(), manifest, c.store.Sections); err == nil {
		err = log.Replay(manifest.Index, func(_ uint64, batch []byte) error { return b.replay(ctx, batch) })
	}
	if missing := c.source.Missing(); err == nil && len(missing) > 0 {
		err = errFreed(missing[0])
	}
	if err == nil {
		err = log.DropThrough(c.store.Manifest().Index)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("recovering %s: %w", b.cfg.DataDir, err), log.Close())
	}
	b.gate = commit.NewGate(log.LastIndex())
	b.log = intercept.Apply(ctx, waitingLog{log, b})
	return nil
}

func errFreed(file uint64) error {
	return fmt.Errorf("%w: block file %d was freed, and the log has lost the record that its entries were removed; run `weir repair`", wal.ErrDamaged, file)
}

// replay applies a batch. A log that was written with more memory than there is
// now is checkpointed on the way.
func (b *Broker) replay(ctx context.Context, batch []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := b.engine.Apply(batch); err != nil {
		return err
	}
	c := &b.checkpoints
	if c.logged += int64(len(batch)); c.plan != nil || c.source.Usage().Fresh < c.budget.unwritten+c.budget.cache/2 {
		return nil
	}
	c.makePlan(compact.Round{})
	return b.writePlan()
}
