package broker

import (
	"errors"
	"time"

	"github.com/weirmq/weir/wal"
)

// waitingLog is a log whose Append waits while the disk has no room for the batch.
type waitingLog struct {
	*wal.Log
	b *Broker
}

func (l waitingLog) Append(batch []byte) error {
	err := l.Log.Append(batch)
	if !errors.Is(err, wal.ErrNoRoom) {
		return err
	}
	l.b.logger.Error("the disk is full, so every client waits; free some space", "error", err)
	for errors.Is(err, wal.ErrNoRoom) && !l.b.isDraining() {
		time.Sleep(watchEvery)
		err = l.Log.Append(batch)
	}
	if err == nil {
		l.b.logger.Info("the disk has room for the log again")
	}
	return err
}
