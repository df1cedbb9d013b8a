package wal

import (
	"errors"
	"math"
	"path/filepath"
	"testing"
)

func TestDropThroughRemovesOnlyWholeSealedSegments(t *testing.T) {
	for index, oldest := range map[uint64]uint64{0: 1, 3: 1, 4: 5, 7: 5, 8: 9, 10: 9, math.MaxUint64: 9} {
		dir := closedLog(t, 10)
		before := readTree(t, filepath.Join(dir, "log"))
		l := openSmall(t, dir)
		must(t, l.DropThrough(index))
		after := readTree(t, filepath.Join(dir, "log"))
		for _, first := range []uint64{1, 5, 9} {
			name := filepath.Base(segmentPath(dir, first))
			if data, kept := after[name]; kept != (first >= oldest) || kept && data != before[name] {
				t.Errorf("DropThrough(%d) left segment %d as %q", index, first, data)
			}
		}
		commit(t, l, 14)
		kill(l)
		wantEntries(t, openSmall(t, dir), oldest-1, 14)
	}
}

func TestLogWithEveryEntryDroppedKeepsItsIndex(t *testing.T) {
	dir := closedLog(t, 8)
	l := openSmall(t, dir)
	must(t, l.DropThrough(8))
	must(t, l.Close())
	l = openSmall(t, dir)
	wantEntries(t, l, 8, 8)
	commit(t, l, 9)
	wantEntries(t, l, 8, 9)
}

func TestReplayFromBeforeTheLogFails(t *testing.T) {
	l := openSmall(t, closedLog(t, 6))
	must(t, l.DropThrough(4))
	err := l.Replay(3, func(uint64, []byte) error { return errors.New("applied across a gap") })
	if !errors.Is(err, ErrDamaged) {
		t.Fatalf("Replay returned %v", err)
	}
}

func TestOpenFinishesAnInterruptedDrop(t *testing.T) {
	dir := closedLog(t, 10)
	first := readFile(t, segmentPath(dir, 1))
	l := openSmall(t, dir)
	must(t, l.DropThrough(8))
	kill(l)
	writeFile(t, segmentPath(dir, 1), first)
	wantEntries(t, openSmall(t, dir), 8, 10)
	if exists(segmentPath(dir, 1)) {
		t.Error("the dropped segment is still there")
	}
}
