package wal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var checkpointScenarios = map[string]scenario{
	"first": func(o *outage) {
		d := powerloss.New(testserver.Scratch(o.t))
		checkpointUnder(o, d, openOn(o.t, d, d.Root()), snapshot{}, nil)
	},
	"dropping a block file": func(o *outage) {
		d := powerloss.New(testserver.Scratch(o.t))
		l := openOn(o.t, d, d.Root())
		checkpointUnder(o, d, l, populate(o.t, l), []uint64{1})
	},
	"merging the state": func(o *outage) {
		d := powerloss.New(testserver.Scratch(o.t))
		l, s := openOn(o.t, d, d.Root()), snapshot{}
		for index := range uint64(16) {
			s = advance(o.t, l, s, index)
		}
		must(o.t, l.DropThrough(s.Index))
		checkpointUnder(o, d, l, s, nil)
		if exists(sectionsPath(d.Root(), 1)) {
			o.t.Error("the state was not merged")
		}
	},
	"start after a kill between the renames": func(o *outage) {
		startAfterKill(o, powerloss.Op{Kind: powerloss.Rename, Path: "MANIFEST.twin"})
	},
	"start after a kill before the last sync": func(o *outage) {
		startAfterKill(o, powerloss.Op{Kind: powerloss.SyncDir, Path: "."})
	},
	"start with the twin ahead": func(o *outage) {
		s := newSample(o.t, false)
		dir := s.copy(o.t)
		old := readFile(o.t, manifestPath(dir))
		l := openSmall(o.t, dir)
		ahead := advance(o.t, l, s.snapshot, 14, 10)
		kill(l)
		writeFile(o.t, manifestPath(dir), old)
		d := loaded(o.t, dir)
		o.during(d, holdsOneOf(14, s.snapshot, ahead), func() { kill(openOn(o.t, d, d.Root())) })
		o.finish(d, holdsOneOf(14, s.snapshot))
	},
	"start with a damaged twin": func(o *outage) {
		s := newSample(o.t, true)
		dir := s.copy(o.t)
		flip(o.t, manifestPath(dir)+".twin", 40, 1)
		d, evidence := loaded(o.t, dir), string(readFile(o.t, manifestPath(dir)+".twin"))
		kept := func(left *powerloss.Disk) error {
			return errors.Join(checkKept(o.t, left.Root(), evidence), opensAsOneOf(left, 14, s.snapshot))
		}
		o.during(d, kept, func() { kill(openOn(o.t, d, d.Root())) })
		o.finish(d, holdsOneOf(14, s.snapshot))
	},
}

func TestCheckpointSurvivesPowerLossAtEachStep(t *testing.T) {
	t.Parallel()
	wantNoBrokenPromise(t, checkpointScenarios)
}

func TestCheckpointNeedsEachOfItsSyncs(t *testing.T) {
	t.Parallel()
	wantEachSyncNeeded(t, 15, checkpointScenarios, "first", "start with the twin ahead", "start with a damaged twin")
}

// checkpointUnder takes the checkpoint after s, and lets go of all that it replaces.
func checkpointUnder(o *outage, d *powerloss.Disk, l *Log, s snapshot, drop []uint64) {
	last := l.LastIndex() + 3
	commit(o.t, l, last)
	plan, next := s.next(seeded(last), last-1, drop, 600, 20)
	o.during(d, holdsOneOf(last, s, next), func() { must(o.t, l.Checkpoints().Write(plan)) })
	o.during(d, holdsOneOf(last, next), func() {
		must(o.t, l.DropThrough(next.Index))
		for _, number := range drop {
			must(o.t, l.Checkpoints().Remove(number))
		}
	})
	o.finish(d, holdsOneOf(last, next))
}

// startAfterKill starts on what a kill leaves before one step of a checkpoint
// whose manifest is already visible.
func startAfterKill(o *outage, at powerloss.Op) {
	d := powerloss.New(testserver.Scratch(o.t))
	l := openOn(o.t, d, d.Root())
	s := populate(o.t, l)
	var killed *powerloss.Disk
	d.SetBefore(func(op powerloss.Op) (err error) {
		if op == at {
			killed, err = d.Kill(testserver.Scratch(o.t))
		}
		return err
	})
	plan, next := s.next(seeded(1), 14, []uint64{1}, 10)
	must(o.t, l.Checkpoints().Write(plan))
	d.SetBefore(nil)
	o.during(killed, holdsOneOf(14, s, next), func() { kill(openOn(o.t, killed, killed.Root())) })
	o.finish(killed, holdsOneOf(14, next))
}

// holdsOneOf promises an undamaged directory with one of the given checkpoints and
// a log up to last, whose twin would do as well if it lost its manifest.
func holdsOneOf(last uint64, allowed ...snapshot) promise {
	return func(d *powerloss.Disk) error {
		if err := examinesAsOneOf(d, last, "", allowed); err != nil {
			return err
		}
		if path := manifestPath(d.Root()); exists(path) && exists(path+".twin") {
			// The model does not see this, and the name is back before it matters.
			err := errors.Join(os.Rename(path, path+".hidden"), examinesAsOneOf(d, last, path, allowed), os.Rename(path+".hidden", path))
			if err != nil {
				return fmt.Errorf("without the manifest: %w", err)
			}
		}
		return opensAsOneOf(d, last, allowed...)
	}
}

func examinesAsOneOf(d *powerloss.Disk, last uint64, mayBeDamaged string, allowed []snapshot) error {
	s, err := Examine(d.Root(), on(d, smallSegment))
	if err != nil {
		return err
	}
	defer s.Close()
	if slices.ContainsFunc(s.Damage, func(d checkpoint.Damage) bool { return d.Path != mayBeDamaged }) {
		return fmt.Errorf("there is damage: %v", s.Damage)
	}
	r, err := replayExamined(s)
	if err == nil && !r.equal(replayed{whole: span(s.Manifest().Index+1, last)}) {
		err = fmt.Errorf("the log is %+v", r)
	}
	return errors.Join(err, checkOneOf(s, allowed))
}

func opensAsOneOf(d *powerloss.Disk, last uint64, allowed ...snapshot) error {
	l, err := Open(d.Root(), on(d, smallSegment))
	if err != nil {
		return err
	}
	defer kill(l)
	return errors.Join(checkOneOf(l.Checkpoints(), allowed), checkEntries(l, l.Checkpoints().Manifest().Index, last))
}

func checkOneOf(r checkpointReader, allowed []snapshot) error {
	i := slices.IndexFunc(allowed, func(s snapshot) bool { return s.is(r.Manifest()) })
	return allowed[max(i, 0)].check(r)
}
