package wal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
)

// replayed is what an Examination makes of the log.
type replayed struct {
	whole, beyond []uint64
	lost          bool
}

func span(first, last uint64) (indexes []uint64) {
	for i := first; i <= last; i++ {
		indexes = append(indexes, i)
	}
	return indexes
}

func (r replayed) equal(other replayed) bool {
	return r.lost == other.lost && slices.Equal(r.whole, other.whole) && slices.Equal(r.beyond, other.beyond)
}

func replayExamined(s *Examination) (r replayed, err error) {
	r.lost, err = s.Replay(func(index uint64, batch []byte, whole bool) error {
		if !bytes.Equal(batch, batchFor(index)) {
			return fmt.Errorf("entry %d is %q", index, batch)
		}
		if whole {
			r.whole = append(r.whole, index)
		} else {
			r.beyond = append(r.beyond, index)
		}
		return nil
	})
	return r, err
}

// examine opens an Examination, checks that this changes nothing, and closes it when
// the test ends.
func examine(t *testing.T, fsys disk.FS, dir string) *Examination {
	t.Helper()
	before := readTree(t, dir)
	s, err := Examine(dir, on(fsys, smallSegment))
	must(t, err)
	t.Cleanup(func() { s.Close() })
	if !maps.Equal(before, readTree(t, dir)) {
		t.Fatal("Examine changed the directory")
	}
	return s
}

// checkExamined checks that s holds all of want but blocks of its damaged files.
func checkExamined(s *Examination, want snapshot) error {
	return checkAllBut(s, want, s.DamagedFiles)
}

// checkAllBut is want.check, but lets blocks of the given files be reported as damaged.
func checkAllBut(s checkpointReader, want snapshot, damagedFiles []uint64) error {
	want.blocks = maps.Clone(want.blocks)
	for extent := range want.blocks {
		if _, err := s.ReadBlock(extent); errors.Is(err, ErrDamaged) && slices.Contains(damagedFiles, extent.File) {
			delete(want.blocks, extent)
		}
	}
	return want.check(s)
}

// repairPlan gives up the damaged block files of s, whose checkpoint is from.
func repairPlan(s *Examination, from snapshot) (*checkpoint.Plan, snapshot) {
	return from.next(seeded(s.LastIndex), s.LastIndex+1, s.DamagedFiles, 33)
}

// wantHealthy checks that dir has no damage, and opens as want with an empty log
// that can be written.
func wantHealthy(t *testing.T, fsys disk.FS, dir string, want snapshot) {
	t.Helper()
	s := examine(t, fsys, dir)
	if damage := s.Damage; len(damage) > 0 {
		t.Fatalf("there is still damage: %v", damage)
	}
	must(t, s.Close())
	l := openOn(t, fsys, dir)
	must(t, want.check(l.Checkpoints()))
	wantEntries(t, l, want.Index, want.Index)
	commit(t, l, want.Index+1)
	wantEntries(t, l, want.Index, want.Index+1)
	must(t, l.Close())
}
