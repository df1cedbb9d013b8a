package wal

import (
	"bytes"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestReadCachedBlockReturnsOnlyIntactBlocks(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	advance(t, l, snapshot{}, 1, 16, 16)
	store, extent := l.Checkpoints(), checkpoint.Extent{File: 1, Offset: checkpoint.FileHeaderSize, Size: 16}
	file := readFile(t, blockPath(dir, 1))
	f, err := disk.OS{}.Open(blockPath(dir, 1))
	must(t, err)
	defer f.Close()
	if !f.(disk.CachedReader).ReadCached(make([]byte, 1), 0) {
		t.Skip("this file system cannot tell what the page cache has")
	}
	testserver.Eventually(t, "a read from the page cache", func() bool {
		want, err := store.ReadBlock(extent)
		must(t, err)
		got, ok := store.ReadCachedBlock(extent)
		return ok && bytes.Equal(got, want)
	})
	file[extent.Offset+checkpoint.FrameSize] ^= 1
	writeFile(t, blockPath(dir, 1), file)
	if block, ok := store.ReadCachedBlock(extent); ok {
		t.Fatalf("it returned the damaged block %x", block)
	}
}
