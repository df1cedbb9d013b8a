package wal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// linkless is a file system without hard links.
type linkless struct{ disk.FS }

func (linkless) Link(string, string) error { return errors.ErrUnsupported }

var repairScenarios = map[string]scenario{
	"manifest, without hard links": func(o *outage) {
		s := newSample(o.t, true)
		dir := s.copy(o.t)
		flip(o.t, manifestPath(dir), 40, 1)
		d := loaded(o.t, dir)
		repairUnder(o, d, linkless{d}, s.snapshot)
	},
	"state file": repairOf(func(t *testing.T, dir string) { flip(t, sectionsPath(dir, 1), 41, 1) }),
	"block":      repairOf(func(t *testing.T, dir string) { flip(t, blockPath(dir, 1), 45, 1) }),
	"segment":    repairOf(func(t *testing.T, dir string) { flip(t, segmentPath(dir, 9), entrySize+50, 1) }),
	"record":     repairOf(func(t *testing.T, dir string) { must(t, os.Remove(statePath(dir))) }),
	"log with no checkpoint": func(o *outage) {
		dir := closedLog(o.t, 6)
		flip(o.t, segmentPath(dir, 1), entrySize+50, 1)
		d := loaded(o.t, dir)
		repairUnder(o, d, d, snapshot{})
	},
}

func TestRebuildSurvivesPowerLossAtEachStep(t *testing.T) {
	t.Parallel()
	wantNoBrokenPromise(t, repairScenarios)
}

func TestRebuildNeedsEachOfItsSyncs(t *testing.T) {
	t.Parallel()
	wantEachSyncNeeded(t, 17, repairScenarios, "manifest, without hard links", "state file")
}

func repairOf(spoil func(t *testing.T, dir string)) scenario {
	return func(o *outage) {
		s := newSample(o.t, false)
		dir := s.copy(o.t)
		spoil(o.t, dir)
		d := loaded(o.t, dir)
		repairUnder(o, d, d, s.snapshot)
	}
}

// repairing is what a directory held before a repair, and is to hold after it.
type repairing struct {
	t             *testing.T
	before, after snapshot
	log           replayed
	damage        []string // paths within the directory
	damagedFiles  []uint64
	evidence      []string // the contents of the damaged files
}

// repairUnder repairs d, which has the checkpoint before, through fsys.
func repairUnder(o *outage, d *powerloss.Disk, fsys disk.FS, before snapshot) {
	s := examine(o.t, fsys, d.Root())
	log, err := replayExamined(s)
	must(o.t, err)
	plan, after := repairPlan(s, before)
	r := repairing{t: o.t, before: before, after: after, log: log, damage: damagedPaths(s, d), damagedFiles: s.DamagedFiles}
	for _, damage := range s.Damage {
		if exists(damage.Path) {
			r.evidence = append(r.evidence, string(readFile(o.t, damage.Path)))
		}
	}
	kept := r.canBeFinished
	if o.omit != "" {
		// This part of the promise is quicker to check, and is enough to break.
		kept = func(left *powerloss.Disk) error {
			return r.examine(left, func(*Examination, snapshot) error { return nil })
		}
	}
	o.during(d, kept, func() {
		_, err := s.Rebuild(plan)
		must(o.t, errors.Join(err, s.Close()))
	})
	o.finish(d, func(left *powerloss.Disk) error { return r.checkFinished(left, after) })
}

// canBeFinished is the promise of an interrupted repair.
func (r repairing) canBeFinished(d *powerloss.Disk) error {
	refused, err := r.tryToOpen(d)
	if err != nil {
		return err
	}
	return r.examine(d, func(s *Examination, found snapshot) error {
		if refused && len(s.Damage) == 0 {
			return errors.New("the directory is refused, but has no damage")
		}
		plan, want := repairPlan(s, found)
		if _, err := s.Rebuild(plan); err != nil {
			return err
		}
		return errors.Join(s.Close(), r.checkFinished(d, want))
	})
}

// tryToOpen checks that a copy of d is refused as damaged, or opens correctly.
func (r repairing) tryToOpen(d *powerloss.Disk) (refused bool, err error) {
	root := testserver.Scratch(r.t)
	defer os.RemoveAll(root)
	d, err = d.Kill(root)
	must(r.t, err)
	l, err := Open(root, on(d, smallSegment))
	if errors.Is(err, ErrDamaged) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer kill(l)
	store := l.Checkpoints()
	if r.after.is(store.Manifest()) {
		return false, errors.Join(r.after.check(store), checkEntries(l, r.after.Index, r.after.Index))
	}
	if r.log.lost {
		return false, errors.New("the directory opens as if nothing had been lost")
	}
	return false, errors.Join(checkAllBut(store, r.before, r.damagedFiles), checkEntries(l, r.before.Index, slices.Max(r.log.whole)))
}

// examine checks that d has no further loss or damage, and passes it on to then with
// the checkpoint that it holds.
func (r repairing) examine(d *powerloss.Disk, then func(*Examination, snapshot) error) error {
	s, err := Examine(d.Root(), on(d, smallSegment))
	if err != nil {
		return err
	}
	defer s.Close()
	want, wantLog, mayBeDamaged := r.before, r.log, r.damage
	if r.after.is(s.Manifest()) {
		// The log may be yet to be replaced.
		want, wantLog, mayBeDamaged = r.after, replayed{}, []string{"LOGSTATE"}
	}
	log, err := replayExamined(s)
	further := slices.ContainsFunc(damagedPaths(s, d), func(path string) bool { return !slices.Contains(mayBeDamaged, path) })
	if err == nil && (further || !log.equal(wantLog)) {
		err = fmt.Errorf("the log is %+v, with damage %v", log, s.Damage)
	}
	if err := errors.Join(err, checkExamined(s, want), checkKept(r.t, d.Root(), r.evidence...)); err != nil {
		return err
	}
	return then(s, want)
}

func damagedPaths(s *Examination, d *powerloss.Disk) (paths []string) {
	for _, damage := range s.Damage {
		paths = append(paths, strings.TrimPrefix(damage.Path, d.Root()+string(filepath.Separator)))
	}
	return paths
}

func (r repairing) checkFinished(d *powerloss.Disk, want snapshot) error {
	return errors.Join(
		examinesAsOneOf(d, want.Index, "", []snapshot{want}),
		opensAsOneOf(d, want.Index, want),
		checkKept(r.t, filepath.Join(d.Root(), "set-aside"), r.evidence...))
}

// checkKept checks that each of contents is in a file below dir.
func checkKept(t *testing.T, dir string, contents ...string) error {
	var kept []string
	if exists(dir) {
		kept = slices.Collect(maps.Values(readTree(t, dir)))
	}
	for _, want := range contents {
		if !slices.Contains(kept, want) {
			return fmt.Errorf("no copy is left of a damaged file of %d bytes", len(want))
		}
	}
	return nil
}
