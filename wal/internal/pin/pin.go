// Package pin delays the removal or truncation of a file while a snapshot is reading it.
//
// A crash loses a delayed change, so use it only for changes that the next start would
// make anyway. The name of a pinned file must never be reused.
//
// Of Weir's packages, it may import only internal/storage.
package pin

import (
	"log/slog"
	"sync"

	"github.com/weirmq/weir/internal/storage/disk"
)

// FS puts off the removal of pinned files. It is safe for concurrent use.
type FS struct {
	disk.FS
	logger *slog.Logger

	mu       sync.Mutex // guards what follows, and is never held over a file operation
	pins     map[string]int
	deferred map[string]func() error // the changes that wait for pins
	running  sync.WaitGroup
}

// New returns an FS with nothing pinned.
func New(fsys disk.FS, logger *slog.Logger) *FS {
	return &FS{FS: fsys, logger: logger, pins: map[string]int{}, deferred: map[string]func() error{}}
}

// Pin keeps each file until Unpin has been called once for every Pin. The caller must
// make sure that no Remove of the file has begun.
func (f *FS) Pin(paths ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, path := range paths {
		f.pins[path]++
	}
}

// Unpin undoes one Pin, and carries out a change that was waiting for that.
func (f *FS) Unpin(path string) {
	f.mu.Lock()
	if f.pins[path]--; f.pins[path] > 0 {
		f.mu.Unlock()
		return
	}
	change, deferred := f.deferred[path]
	delete(f.pins, path)
	delete(f.deferred, path)
	if deferred {
		f.running.Add(1)
		defer f.running.Done()
	}
	f.mu.Unlock()
	if deferred {
		f.runDeferred(change)
	}
}

// HasDeferredChange reports whether a removal or truncation of the file is waiting for Unpin.
func (f *FS) HasDeferredChange(path string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.deferred[path] != nil
}

// Remove implements [disk.FS].
func (f *FS) Remove(path string) error {
	return f.WhenUnpinned(path, func() error { return f.FS.Remove(path) })
}

// WhenUnpinned changes a file now if it has no pin, and otherwise once it has none.
// The change replaces any that was waiting.
func (f *FS) WhenUnpinned(path string, change func() error) error {
	f.mu.Lock()
	pinned := f.pins[path] > 0
	if pinned {
		f.deferred[path] = change
	}
	f.mu.Unlock()
	if pinned {
		return nil
	}
	return change()
}

// Close carries out every change that is waiting, so that no Unpin touches the
// directory afterwards. Remove must not be called again.
func (f *FS) Close() {
	f.mu.Lock()
	deferred := f.deferred
	f.deferred = nil
	f.mu.Unlock()
	for _, change := range deferred {
		f.runDeferred(change)
	}
	f.running.Wait()
}

func (f *FS) runDeferred(change func() error) {
	if err := change(); err != nil {
		f.logger.Warn("leaving a file that a backup kept until the next start", "error", err)
	}
}
