package wal

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// run returns the entries from first through last, as the leader of a term made them.
func run(first, last, term uint64) (entries []replica.Entry) {
	for index := first; index <= last; index++ {
		entries = append(entries, replica.Entry{Index: index, Term: term, Membership: index%3 == 0, Data: batchFor(term*100 + index)})
	}
	return entries
}

func appendAll(t *testing.T, l *Log, entries []replica.Entry) {
	t.Helper()
	for _, e := range entries {
		must(t, l.Replicated().Append(e))
	}
}

func readAll(t *testing.T, l *Log) (entries []replica.Entry) {
	t.Helper()
	segments := l.Replicated().Segments()
	for i, first := range segments {
		last := l.LastIndex()
		if i+1 < len(segments) {
			last = segments[i+1] - 1
		}
		read, err := l.Replicated().ReadSegment(first, last)
		must(t, err)
		entries = append(entries, read...)
	}
	return entries
}

// startsRun reports whether got is the start of all, and has at least its first least entries.
func startsRun(got, all []replica.Entry, least uint64) bool {
	return uint64(len(got)) >= least && len(got) <= len(all) && (len(got) == 0 || reflect.DeepEqual(got, all[:len(got)]))
}

func TestAReplicatedLogRefusesAnEntryOutOfPlace(t *testing.T) {
	t.Parallel()
	l := openSmall(t, t.TempDir())
	appendAll(t, l, run(1, 2, 1))
	for _, index := range []uint64{2, 4} {
		if err := l.Replicated().Append(run(index, index, 1)[0]); err == nil || l.LastIndex() != 2 {
			t.Errorf("entry %d was taken after entry 2", index)
		}
	}
}

// A log of three full segments and a part of a fourth is cut at every index, and then continued.
func TestPowerLossAtEachStepOfACut(t *testing.T) {
	t.Parallel()
	const last = 14
	for index := range uint64(last) {
		t.Run(fmt.Sprint("after", index), func(t *testing.T) {
			t.Parallel()
			d, random := powerloss.New(testserver.Scratch(t)), rand.New(rand.NewPCG(index, 0))
			l, old := openOn(t, d, d.Root()), run(1, last, 1)
			appendAll(t, l, old)
			must(t, l.Sync())

			// want is what the log may have the start of, and least how much of it is promised.
			want, least, crashes := old, index, 0
			check := func(left *powerloss.Disk, err error) {
				must(t, err)
				defer os.RemoveAll(left.Root())
				crashes++
				found, err := Open(left.Root(), on(left, smallSegment))
				must(t, err)
				defer kill(found)
				if got := readAll(t, found); !startsRun(got, want, least) {
					t.Fatalf("a crash left %v, want at least %d of %v", got, least, want)
				}
			}
			crash := func(powerloss.Op) error {
				check(d.Kill(testserver.Scratch(t)))
				for range 6 {
					check(d.CutPower(testserver.Scratch(t), random))
				}
				return nil
			}
			d.SetBefore(crash)
			must(t, l.Replicated().TruncateAfter(index))
			if want = append(old[:index:index], run(index+1, index+5, 2)...); crashes == 0 {
				t.Fatal("the cut did nothing to the disk")
			}
			appendAll(t, l, want[index:])
			must(t, l.Sync())
			least = uint64(len(want))
			d.SetBefore(nil)
			must(t, crash(powerloss.Op{}))
		})
	}
}

func TestAFailedCutIsFinalAndLosesNothingBeforeIt(t *testing.T) {
	t.Parallel()
	for failing := 0; ; failing++ {
		d, steps := powerloss.New(testserver.Scratch(t)), 0
		l := openOn(t, d, d.Root())
		appendAll(t, l, run(1, 14, 1))
		must(t, l.Sync())
		d.SetBefore(func(powerloss.Op) error {
			if steps++; steps == failing+1 {
				return errCrash
			}
			return nil
		})
		err := l.Replicated().TruncateAfter(2)
		if steps <= failing {
			must(t, err)
			return
		} else if err == nil || l.Append(nil) == nil {
			t.Fatalf("the log went on after step %d had failed", failing)
		}
		kill(l)
		if got := readAll(t, openOn(t, disk.OS{}, d.Root())); !startsRun(got, run(1, 14, 1), 2) {
			t.Fatalf("a failure of step %d left %v", failing, got)
		}
	}
}
