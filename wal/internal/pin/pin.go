// Package pin delays the removal or truncation of a file while a snapshot is reading it.
//
// A crash loses a delayed change, so use it only for changes that the next start would
// make anyway. The name of a pinned file must never be reused.
//
// Of Weir's packages, it may import only internal/storage.
package pin

import (
	"log/slog"
	"maps"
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

// Set is the files that one snapshot has pinned. It is safe for concurrent use.
type Set struct {
	fs    *FS
	paths map[string]bool // guarded by fs.mu
}

// NewSet returns an empty Set. A file stays while any Set has it.
func (f *FS) NewSet() *Set { return &Set{fs: f, paths: map[string]bool{}} }

// Pin adds files that are not in the set. The caller must make sure that no Remove of them has begun.
func (s *Set) Pin(paths ...string) {
	s.fs.mu.Lock()
	defer s.fs.mu.Unlock()
	for _, path := range paths {
		s.paths[path] = true
		s.fs.pins[path]++
	}
}

// Unpin removes a file from the set, and carries out a change that was waiting for that.
func (s *Set) Unpin(path string) {
	if change := s.remove(path); change != nil {
		defer s.fs.running.Done()
		s.fs.runDeferred(change)
	}
}

// remove returns the change that is now due, if any, and counts it in fs.running.
func (s *Set) remove(path string) (change func() error) {
	f := s.fs
	f.mu.Lock()
	defer f.mu.Unlock()
	if !s.paths[path] {
		return nil
	}
	delete(s.paths, path)
	f.pins[path]--
	if f.pins[path] > 0 {
		return nil
	}
	change = f.deferred[path]
	delete(f.pins, path)
	delete(f.deferred, path)
	if change != nil {
		f.running.Add(1)
	}
	return change
}

// Release unpins every file.
func (s *Set) Release() {
	s.fs.mu.Lock()
	paths := maps.Clone(s.paths)
	s.fs.mu.Unlock()
	for path := range paths {
		s.Unpin(path)
	}
}

// KeepsDeletedFiles reports whether the removal or truncation of a file in the set is waiting.
func (s *Set) KeepsDeletedFiles() bool {
	s.fs.mu.Lock()
	defer s.fs.mu.Unlock()
	for path := range s.fs.deferred {
		if s.paths[path] {
			return true
		}
	}
	return false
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
