// Package diskwatch notices a disk that has stopped answering without failing. It may import only package disk.
package diskwatch

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/storage/disk"
)

// An operation counts as stalled after quickLimit. An operation on a checkpoint's file can move many megabytes,
// so it gets bulkLimit.
const (
	quickLimit = 2 * time.Second
	bulkLimit  = 10 * time.Second
)

// FS times the operations of another FS. It is safe for concurrent use.
type FS struct {
	disk.FS

	mu        sync.Mutex // guards the fields below
	begun     uint64
	deadlines map[uint64]time.Time // of the operations under way
}

// New returns an FS that passes everything on to inner.
func New(inner disk.FS) *FS { return &FS{FS: inner, deadlines: map[uint64]time.Time{}} }

// Stalled reports whether an operation that is under way should have ended by now.
func (f *FS) Stalled(now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, deadline := range f.deadlines {
		if now.After(deadline) {
			return true
		}
	}
	return false
}

func limitFor(path string) time.Duration {
	if folder := filepath.Base(filepath.Dir(path)); folder == "blocks" || folder == "state" {
		return bulkLimit
	}
	return quickLimit
}

// begin starts to time an operation, and returns the number to pass to end.
func (f *FS) begin(limit time.Duration) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begun++
	f.deadlines[f.begun] = time.Now().Add(limit)
	return f.begun
}

func (f *FS) end(operation uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.deadlines, operation)
}

// Mkdir implements [disk.FS].
func (f *FS) Mkdir(path string) error {
	defer f.end(f.begin(quickLimit))
	return f.FS.Mkdir(path)
}

// List implements [disk.FS].
func (f *FS) List(path string) ([]string, error) {
	defer f.end(f.begin(bulkLimit))
	return f.FS.List(path)
}

// Link implements [disk.FS].
func (f *FS) Link(from, to string) error {
	defer f.end(f.begin(limitFor(to)))
	return f.FS.Link(from, to)
}

// Rename implements [disk.FS].
func (f *FS) Rename(from, to string) error {
	defer f.end(f.begin(limitFor(to)))
	return f.FS.Rename(from, to)
}

// Remove implements [disk.FS].
func (f *FS) Remove(path string) error {
	defer f.end(f.begin(limitFor(path)))
	return f.FS.Remove(path)
}

// SyncDir implements [disk.FS].
func (f *FS) SyncDir(path string) error {
	defer f.end(f.begin(limitFor(filepath.Join(path, "file"))))
	return f.FS.SyncDir(path)
}

// FreeSpace implements [disk.FS].
func (f *FS) FreeSpace(path string) (int64, error) {
	defer f.end(f.begin(quickLimit))
	return f.FS.FreeSpace(path)
}

// Edit implements [disk.FS].
func (f *FS) Edit(path string) (disk.File, error) { return f.openFile(f.FS.Edit, path) }

// Create implements [disk.FS].
func (f *FS) Create(path string) (disk.File, error) { return f.openFile(f.FS.Create, path) }

// CreateDirect implements [disk.FS].
func (f *FS) CreateDirect(path string) (disk.File, error) { return f.openFile(f.FS.CreateDirect, path) }

func (f *FS) openFile(open func(string) (disk.File, error), path string) (disk.File, error) {
	limit := limitFor(path)
	defer f.end(f.begin(limit))
	inner, err := open(path)
	if err != nil {
		return nil, err
	}
	return file{inner, f, limit}, nil
}

// Open implements [disk.FS].
func (f *FS) Open(path string) (disk.Reader, error) {
	defer f.end(f.begin(quickLimit))
	inner, err := f.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return reader{inner, f}, nil
}

// OpenAppender implements [disk.FS].
func (f *FS) OpenAppender(tail disk.Tail) (disk.Appender, error) {
	defer f.end(f.begin(quickLimit))
	inner, err := f.FS.OpenAppender(tail)
	if err != nil {
		return nil, err
	}
	return appender{inner, f}, nil
}
