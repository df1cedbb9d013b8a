//go:build unix

package wal

import (
	"syscall"
	"testing"

	"github.com/weirmq/weir/wal/internal/segment"
)

func TestOversizedBatchIsRefused(t *testing.T) {
	if MaxBatch != segment.MaxBatch {
		t.Fatal("Append's limit is not the format's")
	}
	// Unlike a slice from make, a mapping costs nothing until it is touched.
	huge, err := syscall.Mmap(-1, 0, MaxBatch+1, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(t, err)
	defer func() { must(t, syscall.Munmap(huge)) }()

	l := openSmall(t, t.TempDir())
	if err := l.Append(huge); err == nil {
		t.Fatal("Append took more than MaxBatch")
	}
	commit(t, l, 1)
	wantEntries(t, l, 0, 1)
}
