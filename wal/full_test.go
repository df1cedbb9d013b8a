package wal

import (
	"errors"
	"maps"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestWriteOnAFullDiskCanBeRetried(t *testing.T) {
	t.Parallel()
	for _, first := range []bool{true, false} {
		d := powerloss.New(testserver.Scratch(t))
		d.Buffered = !first
		l, s := openOn(t, d, d.Root()), snapshot{}
		if !first {
			s = populate(t, l)
		}
		commit(t, l, 14)
		plan, next := s.next(seeded(1), 14, nil, 300, 20)
		store, used, failures := l.Checkpoints(), d.Used(), 0
		// Steps this small make the disk fill up within every file.
		for room := int64(0); ; room += 31 {
			d.SetCapacity(used + room)
			err := store.Write(plan)
			if err == nil {
				break
			}
			if failures++; !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("with room for %d bytes: %v", room, err)
			}
			must(t, s.check(store))
			if left := d.Used() - used; !first && left != 0 {
				t.Fatalf("with room for %d bytes, the attempt left %d behind", room, left)
			}
		}
		if failures < 10 {
			t.Errorf("only %d attempts failed", failures)
		}
		d.SetCapacity(1 << 20)
		left, err := d.CutPower(testserver.Scratch(t), seeded(1))
		must(t, err)
		must(t, holdsOneOf(14, next)(left))
	}
}

// failAt makes one step fail, and returns where that step will be recorded.
func failAt(d *powerloss.Disk, step int, failure error) *powerloss.Op {
	failed := &powerloss.Op{}
	d.SetBefore(func(op powerloss.Op) error {
		if step--; step != -1 {
			return nil
		}
		*failed = op
		return failure
	})
	return failed
}

func TestFailedWriteIsFinalUnlessAFullDiskChangedNothing(t *testing.T) {
	t.Parallel()
	s := newSample(t, false)
	plan, next := s.next(seeded(1), 14, nil, 10)
	for _, failure := range []error{syscall.ENOSPC, errDisk} {
		for step := 0; ; step++ {
			d, err := s.disk.Kill(testserver.Scratch(t))
			must(t, err)
			l := openOn(t, d, d.Root())
			before, failed := readTree(t, d.Root()), failAt(d, step, failure)
			if err = l.Checkpoints().Write(plan); failed.Kind == "" {
				must(t, err)
				break
			}
			manifestChanged := before["MANIFEST"] != string(readFile(t, manifestPath(d.Root())))
			retry := errors.Is(failure, syscall.ENOSPC) && !manifestChanged
			if err == nil || errors.Is(err, syscall.ENOSPC) != retry || retry && !maps.Equal(before, readTree(t, d.Root())) {
				t.Fatalf("%v at %+v: Write returned %v", failure, *failed, err)
			}
			if err := l.Checkpoints().Write(plan); (err == nil) != retry {
				t.Fatalf("%v at %+v: the next Write returned %v", failure, *failed, err)
			}
			allowed := []snapshot{next}
			if !retry {
				allowed = append(allowed, s.snapshot)
			}
			left, err := d.CutPower(testserver.Scratch(t), seeded(uint64(step)))
			must(t, err)
			must(t, holdsOneOf(14, allowed...)(left))
			kill(l)
		}
	}
}

func TestRebuildOnAFullDiskCanBeRepeated(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	dir := s.copy(t)
	flip(t, segmentPath(dir, 9), entrySize+50, 1)
	d := loaded(t, dir)
	d.Buffered = true
	for room := int64(0); ; room += 101 {
		examined := examine(t, d, d.Root())
		if r, err := replayExamined(examined); err != nil || !r.equal(replayed{span(7, 9), span(11, 14), true}) {
			t.Fatalf("with room for %d bytes, the log is %+v: %v", room, r, err)
		}
		must(t, s.check(examined))
		plan, want := repairPlan(examined, s.snapshot)
		d.SetCapacity(d.Used() + room)
		_, err := examined.Rebuild(plan)
		must(t, examined.Close())
		if err == nil && room > 0 {
			d.SetCapacity(1 << 20)
			wantHealthy(t, d, d.Root(), want)
			return
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("with room for %d bytes, Rebuild returned %v", room, err)
		}
	}
}
