package broker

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

// Backup writes to w an archive for `weir restore`, of the state at one moment
// after the call began. Other work goes on, however slow w is, but files that it
// deletes keep their space until they have been copied. If appends are refused
// for want of that space, the backup fails. Damage fails it too, with
// [wal.ErrDamaged], and what w has after any error cannot be restored.
//
// When ctx ends or the broker stops, the files are let go at once, and Backup
// returns as soon as any write to w that is under way does.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	taken := make(chan checkpoint.Snapshot)
	go func() { cancel(b.holdSnapshot(ctx, taken)) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case snapshot := <-taken:
		defer snapshot.Release()
		context.AfterFunc(ctx, snapshot.Release) // only then, so that a lost file is not taken for damage
		err := backup.Write(ctx, w, snapshot)
		if err != nil && b.halted() != nil {
			return b.halted()
		} else if errors.Is(err, wal.ErrDamaged) {
			b.logger.Error("a backup failed", "error", err)
		}
		return err
	}
}

// holdSnapshot hands over a snapshot, and returns when and why it must be let go.
func (b *Broker) holdSnapshot(ctx context.Context, taken chan<- checkpoint.Snapshot) error {
	var snapshot checkpoint.Snapshot
	if !b.hasTenure() {
		return replica.ErrNotLeader
	}
	if b.halted() != nil || !b.chore(func(spare []byte) ([]byte, error) {
		spare, _, err := b.commitOpenBatch(spare, nil)
		if err != nil {
			return spare, err
		}
		if snapshot = b.checkpoints.store.Snapshot(); b.cluster != nil {
			// Under a later leader, the log could lack acknowledged entries, or have uncommitted ones.
			if err = b.cluster.tenure.Confirm(); err != nil {
				snapshot.Release()
			}
		}
		return spare, err
	}) {
		return b.halted()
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
		case <-b.stopping:
			return b.halted()
		case <-b.gate.Done():
			return b.halted()
		case <-looks.C:
			b.mu.Lock()
			full := b.disk.refusal != ""
			b.mu.Unlock()
			if full && snapshot.KeepsDeletedFiles() {
				b.logger.Warn(errBackupInTheWay.Error())
				return errBackupInTheWay
			}
		}
	}
}

// halted returns why the broker is stopping or has stopped, or nil. It needs no lock.
func (b *Broker) halted() error {
	if err := b.gate.Err(); err != nil {
		return err
	}
	select {
	case <-b.stopping:
		return ErrClosed
	default:
		return nil
	}
}
