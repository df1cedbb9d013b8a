package wal

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var errDisk = errors.New("simulated disk error")

// watch returns a function that checks the operations on d since its last call.
func watch(t *testing.T, d *powerloss.Disk) (want func(ops ...string)) {
	var got []string
	d.Before = func(op powerloss.Op) error {
		got = append(got, fmt.Sprintf("%s %s", op.Kind, strings.TrimLeft(path.Base(op.Path), "0")))
		return nil
	}
	return func(ops ...string) {
		t.Helper()
		if !slices.Equal(got, ops) {
			t.Fatalf("did %q, want %q", got, ops)
		}
		got = nil
	}
}

func TestEachCallSyncsNoMoreThanItMust(t *testing.T) {
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	want := watch(t, d)

	must(t, l.Sync())
	want()
	must(t, l.Append(batchFor(1)))
	must(t, l.Append(batchFor(2)))
	want("write 1", "write 1")
	must(t, l.Sync())
	must(t, l.Sync())
	want("write 1", "sync 1") // zeros for later entries to overwrite
	commit(t, l, 3)
	want("write 1", "sync 1")
	commit(t, l, 4)
	want("write 1", "sync 1", "create 5", "syncdir log", "write LOGSTATE", "sync LOGSTATE")
	must(t, l.DropThrough(3))
	want()
	must(t, l.DropThrough(4))
	want("write LOGSTATE", "sync LOGSTATE", "remove 1", "syncdir log")
}

func TestOpenSyncsWhatAKilledProcessLeft(t *testing.T) {
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	must(t, l.Append(batchFor(1)))
	kill(l)
	want := watch(t, d)
	wantEntries(t, openOn(t, d, d.Root()), 0, 1)
	want("mkdir .", "write 1", "sync 1", "syncdir log", "write LOGSTATE", "sync LOGSTATE", "syncdir .")
}

// failStep makes only the step'th operation from now fail, counting from 0. It
// returns the number of operations attempted after that one, or less than 0.
func failStep(d *powerloss.Disk, step int) (since func() int) {
	n := -step - 1
	d.Before = func(powerloss.Op) error {
		if n++; n == 0 {
			return errDisk
		}
		return nil
	}
	return func() int { return n }
}

// The disk recovers at once, so a retry would succeed if one were made.
func TestFirstFailedWriteOrSyncIsFinal(t *testing.T) {
	for step := 0; ; step++ {
		d := powerloss.New(testserver.Scratch(t))
		l := openOn(t, d, d.Root())
		commit(t, l, 2)
		since := failStep(d, step)

		var failure error
		for _, call := range []func() error{
			func() error { return l.Append(batchFor(3)) }, l.Sync,
			func() error { return l.Append(batchFor(4)) }, l.Sync,
			func() error { return l.DropThrough(4) },
			func() error { return l.Append(batchFor(5)) }, l.Close,
		} {
			err := call()
			if failure == nil {
				failure = err
			}
			if since() >= 0 && (!errors.Is(err, errDisk) || !errors.Is(err, failure)) {
				t.Fatalf("step %d failed with %v, and a call returned %v", step, failure, err)
			}
		}
		if since() < 0 {
			must(t, failure)
			return
		}
		if since() > 0 {
			t.Fatalf("step %d failed, and %d more were tried", step, since())
		}
		reopened := openOn(t, d, d.Root())
		wantEntries(t, reopened, reopened.segments[0]-1, max(reopened.LastIndex(), l.synced))
	}
}

func TestOpenCanFailAtEveryStepAndBeRepeated(t *testing.T) {
	for name, prepare := range map[string]func(*powerloss.Disk) (last uint64){
		"creation": func(*powerloss.Disk) uint64 { return 0 },
		"torn tail": func(d *powerloss.Disk) uint64 {
			l := openOn(t, d, d.Root())
			commit(t, l, 2)
			failStep(d, 0)
			_ = l.Append(batchFor(3))
			kill(l)
			return 2
		},
		"unfinished roll": func(d *powerloss.Disk) uint64 {
			l := openOn(t, d, d.Root())
			commit(t, l, 3)
			failStep(d, 1)
			_ = l.Append(batchFor(4))
			kill(l)
			return 4
		},
	} {
		t.Run(name, func(t *testing.T) {
			for step := 0; ; step++ {
				d := powerloss.New(testserver.Scratch(t))
				last := prepare(d)
				since := failStep(d, step)
				l, err := Open(d.Root(), on(d, smallSegment))
				if since() < 0 {
					must(t, err)
					kill(l)
					return
				}
				if !errors.Is(err, errDisk) {
					t.Fatalf("step %d failed, and Open returned %v", step, err)
				}
				l = openOn(t, d, d.Root())
				wantEntries(t, l, 0, last)
				commit(t, l, last+1)
				wantEntries(t, l, 0, last+1)
			}
		})
	}
}
