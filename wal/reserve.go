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

// releaseStep is how many bytes of the reserve an append frees on a full disk, in addition
// to its own size. It is small because another program may take whatever is freed.
const releaseStep = 128 << 10

// reserve is disk space that other programs cannot take. It is safe for concurrent use.
type reserve struct {
	mu     sync.Mutex
	held   disk.Reservation // nil until some is asked for
	size   int64
	closed bool
}

// grow raises the reserve to size bytes, if that leaves at least leave bytes free.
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

// release shrinks the reserve by up to bytes, but not below keep. It reports whether it
// freed anything.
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

// makeRoom handles a failed append, and returns nil if the append should be tried again.
// If a full disk refused the write or the next segment, makeRoom undoes the append and
// frees some of the reserve. Any other failure is final, as is every failed sync, because
// what reached the disk is unknown.
func (l *Log) makeRoom(failure error, size int) error {
	op, ok := errors.AsType[*fs.PathError](failure)
	rolling := ok && op.Op == "open" && op.Path == segment.Path(l.dir.LogPath(), l.last+2)
	if !disk.Full(failure) || !ok || op.Op != "write" && !rolling {
		return l.fail("writing", failure)
	}
	released := l.reserve.release(int64(size)+releaseStep, 0)
	// If creating the next segment failed, the appender has already synced and closed this one.
	if err := l.appender.Close(); err != nil && !rolling {
		return l.fail("syncing", err)
	}
	err := disk.Truncate(l.dir.FS, l.tailPath(), int64(l.tail.written), true)
	if err == nil {
		err = l.openAppender(l.tail.written)
	}
	if err != nil {
		return l.fail("writing", errors.Join(failure, err))
	}
	if !released {
		return fmt.Errorf("%w in %s: %w", ErrNoRoom, l.dir.Path, failure)
	}
	return nil
}
