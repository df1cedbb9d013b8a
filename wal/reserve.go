package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
)

// releaseStep is how much of the reserve an append that meets a full disk frees,
// beyond its own size. Whatever filled the disk may take all that is freed.
const releaseStep = 128 << 10

// reserve is disk space that other programs cannot take. It is safe for concurrent use.
type reserve struct {
	mu     sync.Mutex
	held   disk.Reservation // nil until some is asked for
	size   int64
	closed bool
}

// grow makes the reserve at least that size, if the disk allows it.
func (r *reserve) grow(dir recovery.Dir, size, leave int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if size <= r.size || r.closed {
		return
	}
	if free, err := dir.FS.FreeSpace(dir.Path); err != nil || free-(size-r.size) < leave {
		return
	}
	var err error
	if r.held == nil {
		r.held, err = dir.FS.Reserve(dir.Path)
	}
	if err == nil {
		err = r.held.Resize(size)
	}
	if err == nil {
		r.size = size
	}
	r.closed = errors.Is(err, errors.ErrUnsupported)
}

// release frees up to that many bytes beyond those to keep, and reports whether there were any.
func (r *reserve) release(bytes, keep int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	size := max(r.size-bytes, keep)
	if size >= r.size || r.held.Resize(size) != nil {
		return false
	}
	r.size = size
	return true
}

func (r *reserve) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held != nil {
		_ = r.held.Close() // it holds no data
	}
	r.held, r.size, r.closed = nil, 0, true
}

func (c checkpoints) Reserve(size, leave int64) { c.log.reserve.grow(c.log.dir, size, leave) }

func (c checkpoints) Unreserve(bytes, keep int64) { c.log.reserve.release(bytes, keep) }

// makeRoom follows an append that has failed, and returns nil if it should be tried
// again. A write or a new segment that a full disk refused can be undone. After any
// other failure, a sync's included, nobody knows what the disk holds.
func (l *Log) makeRoom(failure error, size int) error {
	op, ok := errors.AsType[*fs.PathError](failure)
	rolling := ok && op.Op == "open" && op.Path == segment.Path(l.dir.LogPath(), l.last+2)
	if !disk.Full(failure) || !ok || op.Op != "write" && !rolling {
		return l.fail("writing", failure)
	}
	released := l.reserve.release(int64(size)+releaseStep, 0)
	// An appender that was rolling has synced and closed its segment already.
	if err := l.appender.Close(); err != nil && !rolling {
		return l.fail("syncing", err)
	}
	if err := l.cutFailedWrite(); err != nil {
		return l.fail("writing", errors.Join(failure, err))
	} else if !released {
		return fmt.Errorf("%w in %s: %w", ErrNoRoom, l.dir.Path, failure)
	}
	return nil
}

// cutFailedWrite makes the newest segment end with its last whole entry, and continues it.
func (l *Log) cutFailedWrite() error {
	file, err := l.dir.FS.Edit(l.tailPath())
	if err != nil {
		return err
	}
	if err = file.Truncate(int64(l.tail.written)); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return l.openAppender(l.tail.written)
}
