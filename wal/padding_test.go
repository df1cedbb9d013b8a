package wal

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// filling is a disk that fills up after it has been asked for its free space.
type filling struct{ *powerloss.Disk }

func (filling) FreeSpace(string) (int64, error) { return minFreeSpace, nil }

func TestEntriesThatFitAreSyncedWithoutRoomForZeros(t *testing.T) {
	for _, room := range []int64{2 * entrySize, 2*entrySize + 7} {
		d := powerloss.New(testserver.Scratch(t))
		l := openOn(t, filling{d}, d.Root())
		d.SetCapacity(d.Used() + room)
		commit(t, l, 2)
		wantEntries(t, l, 0, 2)
		left, err := d.CutPower(testserver.Scratch(t), seeded(1))
		must(t, err)
		wantEntries(t, openOn(t, left, left.Root()), 0, 2)
		must(t, l.Close())
		wantEntries(t, openOn(t, d, d.Root()), 0, 2)
	}
}

func TestANearlyFullDiskGetsNoZeros(t *testing.T) {
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	d.SetCapacity(d.Used() + minFreeSpace - 1)
	commit(t, l, 1)
	if size := len(readFile(t, segmentPath(d.Root(), 1))); size != entrySize {
		t.Errorf("the segment has %d bytes", size)
	}
}

// noDescriptors cannot open a segment for writing.
type noDescriptors struct{ disk.OS }

func (fsys noDescriptors) Edit(path string) (disk.File, error) {
	if strings.HasSuffix(filepath.Dir(path), "log") {
		return nil, syscall.EMFILE
	}
	return fsys.OS.Edit(path)
}

func TestSyncNeedsNoFileDescriptor(t *testing.T) {
	l := openOn(t, noDescriptors{}, closedLog(t, 1))
	commit(t, l, 3)
	wantEntries(t, l, 0, 3)
	must(t, l.Close())
}

func TestMoreZerosThanALogKeepsAreSetAside(t *testing.T) {
	dir := killedLog(t, 2)
	must(t, os.Truncate(segmentPath(dir, 1), 2*entrySize+64<<10+1))
	wantCut(t, dir, 2)
}

func TestZerosMayHideEntriesOnceTheStateRecordIsLost(t *testing.T) {
	dir := newSample(t, true).copy(t)
	data := readFile(t, segmentPath(dir, 13))
	clear(data[entrySize:])
	writeFile(t, segmentPath(dir, 13), data)
	must(t, os.Remove(statePath(dir)))
	if r, err := replayExamined(examine(t, nil, dir)); err != nil || !r.lost {
		t.Errorf("without entry 14 the log is %+v: %v", r, err)
	}
}

func TestPaddingIsNoLossEvenWithoutTheStateRecord(t *testing.T) {
	for _, last := range []uint64{1, 3} {
		dir := t.TempDir()
		l, err := Open(dir, Options{})
		must(t, err)
		commit(t, l, last)
		kill(l)
		must(t, os.Remove(statePath(dir)))
		examined, err := Examine(dir, Options{})
		must(t, err)
		if r, err := replayExamined(examined); err != nil || r.lost {
			t.Errorf("with %d entries the log is %+v: %v", last, r, err)
		}
		must(t, examined.Close())
	}
}
