package shard

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

var errBackupInTheWay = errors.New("the backup was given up, because the disk is full and it was keeping deleted files; free some space, then try again")

// Backup writes an archive of the shard to w, as broker.Broker.Backup describes.
func (s *Shard) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	taken := make(chan checkpoint.Snapshot)
	go func() { cancel(s.holdSnapshot(ctx, taken)) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case snapshot := <-taken:
		defer snapshot.Release()
		context.AfterFunc(ctx, snapshot.Release) // only after ctx ends, so that a missing file is not taken for damage
		err := backup.Write(ctx, w, snapshot)
		if err != nil && s.Err() != nil {
			return s.Err()
		} else if errors.Is(err, wal.ErrDamaged) {
			s.logger.Error("a backup failed", "error", err)
		}
		return err
	}
}

// holdSnapshot sends a snapshot to taken. It returns when the snapshot must be released, with the reason.
func (s *Shard) holdSnapshot(ctx context.Context, taken chan<- checkpoint.Snapshot) error {
	s.mu.Lock()
	follows := s.follows()
	s.mu.Unlock()
	if follows {
		return replica.ErrNotLeader
	}
	var snapshot checkpoint.Snapshot
	if s.Err() != nil || !s.onCommitter(func() error {
		if _, err := s.commitOpenBatch(nil); err != nil {
			return err
		}
		snapshot = s.checkpoints.store.Snapshot()
		if s.replica == nil {
			return nil
		}
		// If another node leads by now, this log could lack acknowledged entries or have uncommitted ones.
		err := s.replica.term.Confirm()
		if err != nil {
			snapshot.Release()
		}
		return err
	}) {
		return s.Err()
	}
	select {
	case taken <- snapshot:
	case <-ctx.Done():
		snapshot.Release()
		return nil
	}
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.stopping:
			return s.Err()
		case <-s.gate.Done():
			return s.Err()
		case <-looks.C:
			if s.refusesAppends() && snapshot.KeepsDeletedFiles() {
				s.logger.Warn(errBackupInTheWay.Error())
				return errBackupInTheWay
			}
		}
	}
}
