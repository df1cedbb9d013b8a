package adaptertest

import (
	"sync"

	"github.com/weirmq/weir/internal/storage/disk"
)

// Hold keeps the log's syncs from finishing.
type Hold struct {
	b              *Broker
	reach, end     sync.Once
	reached, ended chan struct{}
	err            error
}

// HoldSync makes every sync from now on wait for Release or Fail.
func (b *Broker) HoldSync() *Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hold = &Hold{b: b, reached: make(chan struct{}), ended: make(chan struct{})}
	return b.hold
}

func (b *Broker) currentHold() *Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hold
}

// Reached waits until a sync is being held.
func (h *Hold) Reached() {
	h.b.t.Helper()
	await(h.b.t, h.reached, "a sync")
}

// Release lets syncs go on.
func (h *Hold) Release() { h.finish(nil) }

// Fail waits until a sync is being held, and fails it, which stops the broker.
// A reply that came too early has by then been sent, so a test can show without
// a timer that none was: the client sees its connection end instead.
func (h *Hold) Fail() {
	h.b.t.Helper()
	h.Reached()
	h.finish(errSync)
}

func (h *Hold) finish(err error) {
	h.end.Do(func() {
		h.b.mu.Lock()
		defer h.b.mu.Unlock()
		h.b.hold, h.err = nil, err
		close(h.ended)
	})
}

// holdingDisk is the real disk, with a log whose syncs wait for any Hold.
type holdingDisk struct {
	disk.OS
	b *Broker
}

func (d holdingDisk) OpenAppender(tail disk.Tail) (disk.Appender, error) {
	appender, err := d.OS.OpenAppender(tail)
	return heldLog{appender, d.b}, err
}

type heldLog struct {
	disk.Appender
	b *Broker
}

// Append counts as a sync if it fills a segment.
func (l heldLog) Append(index uint64, header, batch []byte) (rolled bool, err error) {
	if rolled, err = l.Appender.Append(index, header, batch); rolled && err == nil {
		err = l.awaitHold()
	}
	return rolled, err
}

func (l heldLog) Sync() error {
	if err := l.awaitHold(); err != nil {
		return err
	}
	return l.Appender.Sync()
}

func (l heldLog) awaitHold() error {
	h := l.b.currentHold()
	if h == nil {
		return nil
	}
	h.reach.Do(func() { close(h.reached) })
	<-h.ended
	return h.err
}
