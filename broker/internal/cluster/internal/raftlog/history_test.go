package raftlog

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal"
)

func TestTheHistoryOutlastsTheEntries(t *testing.T) {
	dir := t.TempDir()
	l := open(t, nil, dir)
	l.LearnTags(nodefile.History{{Term: 2, Tag: 22}, {Term: 3, Tag: 33}, {Term: 4, Tag: 44}, {Term: 5, Tag: 55}})
	found(t, l, 10, 2)
	must(t, errors.Join(l.Append(run(11, 30, 3)), l.Append(run(31, 33, 4)), l.Append(run(28, 40, 5)), l.Sync()))
	store, err := l.Checkpoints()
	must(t, err)
	must(t, store.Write(&checkpoint.Plan{Manifest: checkpoint.Manifest{Index: 25}}))
	must(t, l.DropThrough(25, Keep{After: math.MaxUint64}))
	want := nodefile.History{{Index: 1, Term: 1}, {Index: 2, Term: 2, Tag: 22}, {Index: 11, Term: 3, Tag: 33}, {Index: 28, Term: 5, Tag: 55}}
	for range 2 {
		if floor, _ := l.Bounds(); floor <= 11 || !reflect.DeepEqual(l.History(), want) {
			t.Fatalf("a log from entry %d has the history %v, want %v", floor, l.History(), want)
		}
		must(t, l.Close())
		l = open(t, nil, dir)
	}

	// A record of format 1 has none, and the first term must not be taken to last until the log's oldest entry.
	must(t, errors.Join(l.Update(func(r *nodefile.Record) { r.History = nil }), l.Close()))
	l = open(t, nil, dir)
	defer l.Close()
	floor, _ := l.Bounds()
	if want := (nodefile.History{{Index: floor, Term: 3}, {Index: 28, Term: 5}}); !reflect.DeepEqual(l.History(), want) {
		t.Fatalf("got %v, want %v", l.History(), want)
	}
}

func TestWhatIsCommittedSurvivesAKillAtOnceAndAPowerCutOnceSynced(t *testing.T) {
	d := powerloss.New(testserver.Scratch(t))
	l := open(t, d, d.Root())
	defer l.Close()
	found(t, l, 9, 2)
	expectCommitted := func(left *powerloss.Disk, err error) {
		t.Helper()
		must(t, err)
		started := open(t, left, left.Root())
		defer started.Close()
		if got, want := started.Committed(), (nodefile.Place{Index: 7, Term: 2}); got != want {
			t.Fatalf("got %v, want %v", got, want)
		} else if started.Append(run(7, 7, 3)) == nil {
			t.Fatal("a committed entry was replaced")
		}
		must(t, started.Append(run(8, 8, 3)))
	}
	must(t, l.NoteCommitted(7))
	expectCommitted(d.Kill(testserver.Scratch(t)))
	must(t, l.SyncCommitted())
	for seed := range uint64(10) {
		expectCommitted(d.CutPower(testserver.Scratch(t), rand.New(rand.NewPCG(seed, 0))))
	}
}

func TestALogThatEndsBeforeWhatWasCommittedIsDamaged(t *testing.T) {
	dir := t.TempDir()
	l := open(t, nil, dir)
	found(t, l, 9, 2)
	must(t, errors.Join(l.NoteCommitted(10), l.Close()))
	if _, err := Open(dir, "a", l.opts); !errors.Is(err, wal.ErrDamaged) {
		t.Fatalf("got %v, want damage", err)
	}
	// The file says nothing of the node that the directory becomes without its record.
	must(t, os.Remove(filepath.Join(dir, nodefile.Name)))
	must(t, open(t, nil, dir).Close())
}
