package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// With these sizes, segments start at entries 1, 5, 9 and so on.
const (
	batchSize    = 20
	entrySize    = 1 + segment.HeaderSize + batchSize
	smallSegment = 4 * entrySize
)

func batchFor(index uint64) []byte { return fmt.Appendf(nil, "batch %014d", index) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// on returns the options of a log that writes nothing in the background.
func on(fsys disk.FS, segmentSize int) Options {
	return Options{Disk: disk.Setup{FS: fsys, SegmentSize: segmentSize, RecordEvery: time.Hour}}
}

// openOn opens a log with small segments, and closes it when the test ends.
func openOn(t *testing.T, fsys disk.FS, dir string) *Log {
	t.Helper()
	l, err := Open(dir, on(fsys, smallSegment))
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func openSmall(t *testing.T, dir string) *Log {
	t.Helper()
	return openOn(t, disk.OS{}, dir)
}

// commit appends and syncs one batch at a time, up to entry last.
func commit(t *testing.T, l *Log, last uint64) {
	t.Helper()
	for l.LastIndex() < last {
		must(t, l.Append(batchFor(l.LastIndex()+1)))
		must(t, l.Sync())
	}
}

// kill lets go of l as a dying process would, recording nothing.
func kill(l *Log) {
	l.err = errors.New("killed")
	l.Close()
}

// killedLog returns a data directory whose owner died after syncing entry last.
func killedLog(t *testing.T, last uint64) string {
	t.Helper()
	dir := t.TempDir()
	l := openSmall(t, dir)
	commit(t, l, last)
	kill(l)
	return dir
}

// closedLog returns a data directory that was closed after entry last.
func closedLog(t *testing.T, last uint64) string {
	t.Helper()
	dir := t.TempDir()
	l := openSmall(t, dir)
	commit(t, l, last)
	must(t, l.Close())
	return dir
}

// wantEntries checks that l ends at last, and replays from after+1 to there.
func wantEntries(t *testing.T, l *Log, after, last uint64) {
	t.Helper()
	must(t, checkEntries(l, after, last))
}

func checkEntries(l *Log, after, last uint64) error {
	next := after + 1
	err := l.Replay(after, func(index uint64, batch []byte) error {
		if index != next || !bytes.Equal(batch, batchFor(next)) {
			return fmt.Errorf("replayed entry %d as %q, want entry %d", index, batch, next)
		}
		next++
		return nil
	})
	if err == nil && (next != last+1 || l.LastIndex() != last) {
		return fmt.Errorf("replay ended at %d and LastIndex is %d, want %d", next-1, l.LastIndex(), last)
	}
	return err
}

// wantRefused checks that Open fails with class, says each of mentions, and
// changes nothing.
func wantRefused(t *testing.T, dir string, class error, mentions ...string) {
	t.Helper()
	before := readTree(t, dir)
	l, err := Open(dir, on(disk.OS{}, smallSegment))
	if err == nil {
		kill(l)
	}
	if !errors.Is(err, class) {
		t.Fatalf("Open returned %v, want %v", err, class)
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("%q does not mention %q", err, mention)
		}
	}
	if !maps.Equal(before, readTree(t, dir)) {
		t.Error("the refused directory was changed")
	}
}

// readTree maps each path below dir to its contents, or to "/" for a folder.
func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			tree[name] = "/"
		default:
			tree[name] = string(readFile(t, filepath.Join(dir, name)))
		}
		return err
	}))
	return tree
}

func segmentPath(dir string, first uint64) string {
	return segment.Path(filepath.Join(dir, "log"), first)
}

func statePath(dir string) string { return filepath.Join(dir, "LOGSTATE") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.WriteFile(path, data, 0o600))
}

func flip(t *testing.T, path string, offset int, mask byte) {
	t.Helper()
	data := readFile(t, path)
	data[offset] ^= mask
	writeFile(t, path, data)
}
