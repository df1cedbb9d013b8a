package raftlog

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open uses segments of a few entries.
func open(t *testing.T, fsys disk.FS, dir string) *Log {
	t.Helper()
	l, err := Open(dir, "a", wal.Options{Disk: disk.Setup{FS: fsys, SegmentSize: 300, RecordEvery: time.Hour}})
	must(t, err)
	return l
}

// run returns the entries from first through last, as the leader of a term made them.
func run(first, last, term uint64) (entries []replica.Entry) {
	for index := first; index <= last; index++ {
		entries = append(entries, replica.Entry{Index: index, Term: term, Data: fmt.Appendf(nil, "entry %d of term %d", index, term)})
	}
	return entries
}

// found gives a log the entries from 2 through last.
func found(t *testing.T, l *Log, last, term uint64) {
	t.Helper()
	must(t, l.Found("cluster", nil))
	must(t, l.Append(run(2, last, term)))
	must(t, l.Sync())
}

// readFrom returns the entries from index on, and checks their terms.
func readFrom(t *testing.T, l *Log, index uint64) (entries []replica.Entry) {
	t.Helper()
	floor, last := l.Bounds()
	for index <= last {
		read, err := l.Read(index, last)
		must(t, err)
		entries, index = append(entries, read...), index+uint64(len(read))
	}
	for _, e := range entries {
		if term, err := l.Term(e.Index); e.Index >= floor && (err != nil || term != e.Term) {
			t.Fatalf("entry %d has term %d, and Term says %d: %v", e.Index, e.Term, term, err)
		}
	}
	return entries
}

func TestALaterLeadersEntriesReplaceOthersForGood(t *testing.T) {
	dir := t.TempDir()
	l := open(t, nil, dir)
	found(t, l, 20, 2)
	must(t, l.Append(run(15, 25, 3)))
	must(t, l.Append(run(7, 9, 4)))
	want := append(run(2, 6, 2), run(7, 9, 4)...)
	for range 2 {
		if got := readFrom(t, l, 2); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		must(t, l.Close())
		l = open(t, nil, dir)
	}
	must(t, l.Close())
}

// meddling calls between, once, after a segment's size has been read and before its bytes are.
type meddling struct {
	disk.OS
	between func()
}

type meddled struct {
	disk.Reader
	fs *meddling
}

func (m *meddling) Open(path string) (disk.Reader, error) {
	r, err := m.OS.Open(path)
	if err == nil && strings.Contains(path, "/log/") {
		r = meddled{r, m}
	}
	return r, err
}

func (m meddled) ReadAt(p []byte, offset int64) (int, error) {
	if between := m.fs.between; between != nil {
		m.fs.between = nil
		between()
	}
	return m.Reader.ReadAt(p, offset)
}

// A deposed leader reads its committed entries again just as the rest are cut off.
func TestAReadOutlastsACutOfItsSegment(t *testing.T) {
	fsys, dir := &meddling{}, t.TempDir()
	l := open(t, fsys, dir)
	found(t, l, 4, 2)
	must(t, l.Close())
	l = open(t, fsys, dir)
	defer l.Close()
	fsys.between = func() { must(t, l.Append(run(3, 3, 3))) }
	got, err := l.Read(2, 2)
	if err != nil || fsys.between != nil || !reflect.DeepEqual(got, run(2, 2, 2)) {
		t.Fatalf("got %v: %v", got, err)
	}
}

// Machines may be made from an image in which a node has run. Raft would take them all for one.
func TestCopiesOfANonMembersDirectoryBecomeDifferentNodes(t *testing.T) {
	dir := t.TempDir()
	idAs := func(name string) uint64 {
		l, err := Open(dir, name, wal.Options{})
		must(t, err)
		must(t, l.Close())
		return l.Record().ID
	}
	if a, again, b := idAs("a"), idAs("a"), idAs("b"); a != again || a == b {
		t.Fatalf("node a has the IDs %d and %d, and node b %d", a, again, b)
	}
}
