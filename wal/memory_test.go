package wal

import (
	"runtime"
	"testing"

	"github.com/weirmq/weir/wal/internal/segment"
)

func TestAppendAndSyncDoNotAllocate(t *testing.T) {
	l, err := Open(t.TempDir(), Options{})
	must(t, err)
	defer l.Close()
	batch := batchFor(1)
	// The library's copy of the segment grows too seldom to reach 1 on average.
	allocs := testing.AllocsPerRun(100, func() {
		must(t, l.Append(batch))
		must(t, l.Sync())
	})
	if allocs != 0 {
		t.Fatalf("%v allocations per batch", allocs)
	}
}

func TestHugeBatchIsNotKeptInMemory(t *testing.T) {
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	dir, before := t.TempDir(), liveHeap()
	for range 2 {
		l, err := Open(dir, Options{})
		must(t, err)
		must(t, l.Append(make([]byte, segment.TargetSize+1)))
		must(t, l.Replay(0, func(uint64, []byte) error { return nil }))
		if kept := liveHeap() - before; kept > 1<<20 {
			t.Errorf("%d bytes are still held", kept)
		}
		must(t, l.Close())
	}
}

func BenchmarkAppendAndSync(b *testing.B) {
	l, err := Open(b.TempDir(), Options{})
	must(b, err)
	defer l.Close()
	batch := make([]byte, 64<<10)
	b.SetBytes(int64(len(batch)))
	b.ReportAllocs()
	for b.Loop() {
		must(b, l.Append(batch))
		must(b, l.Sync())
		must(b, l.DropThrough(l.LastIndex()))
	}
}
