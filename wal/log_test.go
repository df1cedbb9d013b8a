package wal

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/wal/internal/segment"
)

func TestBatchesSurviveRestart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing", "parents", "data")
	l, err := Open(dir, Options{})
	must(t, err)
	wantEntries(t, l, 0, 0)

	want := [][]byte{[]byte("one"), {}, bytes.Repeat([]byte("x"), segment.TargetSize), nil, []byte("five")}
	for _, batch := range want {
		reused := slices.Clone(batch)
		must(t, l.Append(reused))
		clear(reused)
	}
	must(t, l.Close())
	if !exists(segmentPath(dir, 4)) {
		t.Error("a full segment was not sealed")
	}

	l, err = Open(dir, Options{})
	must(t, err)
	defer l.Close()
	var got [][]byte
	must(t, l.Replay(0, func(_ uint64, batch []byte) error {
		got = append(got, slices.Clone(batch))
		return nil
	}))
	if !slices.EqualFunc(got, want, bytes.Equal) || l.LastIndex() != 5 {
		t.Fatalf("replayed %d batches up to %d, and not the 5 appended", len(got), l.LastIndex())
	}
}

func TestReopenAtEveryLength(t *testing.T) {
	dir := t.TempDir()
	for last := range uint64(10) {
		l := openSmall(t, dir)
		commit(t, l, last)
		must(t, l.Close())
		l = openSmall(t, dir)
		wantEntries(t, l, 0, last)
		kill(l)
	}
}

func TestReplayStartsAnywhere(t *testing.T) {
	l := openSmall(t, t.TempDir())
	commit(t, l, 9)
	must(t, l.Append(batchFor(10)))
	for after := range uint64(11) {
		wantEntries(t, l, after, 10)
	}
	must(t, l.Replay(math.MaxUint64, func(uint64, []byte) error { return errors.New("applied past the end") }))
}

func TestReplayStopsAtCallersError(t *testing.T) {
	l := openSmall(t, closedLog(t, 6))
	stop, calls := errors.New("stop"), 0
	err := l.Replay(0, func(uint64, []byte) error { calls++; return stop })
	if !errors.Is(err, stop) || calls != 1 {
		t.Fatalf("got %v after %d calls", err, calls)
	}
	commit(t, l, 7)
}

func TestClosedLogRefusesCalls(t *testing.T) {
	l := openSmall(t, t.TempDir())
	must(t, l.Close())
	for _, err := range []error{l.Append(nil), l.Sync(), l.DropThrough(1), l.Replay(0, nil), l.Close()} {
		if !errors.Is(err, errClosed) {
			t.Errorf("got %v, want %v", err, errClosed)
		}
	}
}

func TestDirectoryIsLocked(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	commit(t, l, 2)
	wantRefused(t, dir, ErrLocked, dir, "another Weir", "change data_dir")
	must(t, l.Close())
	wantEntries(t, openSmall(t, dir), 0, 2)
}

func TestUnusableDataDirectoryIsExplained(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	writeFile(t, file, nil)
	for _, dir := range []string{"", file, filepath.Join(file, "below")} {
		_, err := Open(dir, Options{})
		if err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "data_dir") {
			t.Errorf("Open(%q) returned %v", dir, err)
		}
	}
}

func TestRelativeDirectoryOutlivesChdir(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	l := openSmall(t, "data")
	t.Chdir(os.TempDir())
	commit(t, l, 6)
	must(t, l.Close())
	wantEntries(t, openSmall(t, filepath.Join(home, "data")), 0, 6)
}
