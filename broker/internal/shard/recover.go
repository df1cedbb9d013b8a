package shard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/compact"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// Open returns a Shard with a log of its own. It locks the data directory, and recovers the engine from the
// checkpoint and the log after it. The context can cut the recovery short.
func Open(ctx context.Context, opts Options) (*Shard, error) {
	dir := opts.Config.DataDir
	if err := nodefile.CheckAlone(opts.Disk.FS, dir); err != nil {
		return nil, err
	}
	log, err := wal.Open(dir, wal.Options{Logger: opts.Logger, Disk: opts.Disk})
	if err != nil {
		return nil, err
	}
	s := newShard(opts)
	s.checkpoints.store = log.Checkpoints()
	if err := s.recover(ctx, log); err != nil {
		return nil, errors.Join(fmt.Errorf("recovering %s: %w", dir, err), log.Close())
	}
	s.gate, s.log = commit.NewGate(Commit(log.LastIndex())), localLog{log, s}
	s.start()
	return s, nil
}

func (s *Shard) recover(ctx context.Context, log *wal.Log) error {
	c := &s.checkpoints
	manifest := c.store.Manifest()
	if err := c.source.Restore(s.blockAccess(), manifest, c.store.Sections); err != nil {
		return err
	}
	if err := log.Replay(manifest.Index, func(_ uint64, batch []byte) error { return s.replay(ctx, batch) }); err != nil {
		return err
	}
	if missing := c.source.Missing(); len(missing) > 0 {
		return errFreed(missing[0])
	}
	return log.DropThrough(c.store.Manifest().Index)
}

func errFreed(file uint64) error {
	return fmt.Errorf("%w: block file %d was freed, and the log has lost the record that its entries were removed; run `weir repair`", wal.ErrDamaged, file)
}

// replay applies one batch of the log. If the log was written with more memory than there is now, replay writes
// checkpoints on the way.
func (s *Shard) replay(ctx context.Context, batch []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.engine.Apply(batch); err != nil {
		return err
	}
	c := &s.checkpoints
	c.logged += int64(len(batch))
	if c.plan != nil || c.source.Usage().Unplanned < c.budget.unwritten+c.budget.cache/2 {
		return nil
	}
	c.makePlan(compact.Round{})
	return s.writePlan()
}

// localLog is a batchLog whose Append waits while the disk has no room for the batch.
type localLog struct {
	*wal.Log
	s *Shard
}

func (l localLog) Append(batch []byte) error {
	err := l.Log.Append(batch)
	if !errors.Is(err, wal.ErrNoRoom) {
		return err
	}
	l.s.logger.Error("the disk is full, so every client waits; free some space", "error", err)
	for errors.Is(err, wal.ErrNoRoom) && !l.s.draining.Load() {
		time.Sleep(watchEvery)
		err = l.Log.Append(batch)
	}
	if err == nil {
		l.s.logger.Info("the disk has room for the log again")
	}
	return err
}
