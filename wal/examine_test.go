package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// sample is a populated data directory, of which tests damage copies.
type sample struct {
	snapshot
	disk *powerloss.Disk
}

func newSample(t *testing.T, clean bool) sample {
	t.Helper()
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	s := populate(t, l)
	if clean {
		must(t, l.Close())
	}
	kill(l)
	return sample{s, d}
}

// copy returns a real directory. Only the real file system sees changes to it.
func (s sample) copy(t *testing.T) string {
	t.Helper()
	d, err := s.disk.Kill(testserver.Scratch(t))
	must(t, err)
	writeFile(t, filepath.Join(d.Root(), "LOCK"), nil)
	return d.Root()
}

// files returns the paths within the directory of all that has contents.
func (s sample) files(t *testing.T) []string {
	tree := readTree(t, s.disk.Root())
	maps.DeleteFunc(tree, func(_, contents string) bool { return contents == "/" || contents == "" })
	return slices.Sorted(maps.Keys(tree))
}

// loaded returns a simulated disk with the contents of the real directory dir, all durable.
func loaded(t *testing.T, dir string) *powerloss.Disk {
	t.Helper()
	d, tree := powerloss.New(testserver.Scratch(t)), readTree(t, dir)
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		path := filepath.Join(d.Root(), name)
		if tree[name] == "/" {
			must(t, d.Mkdir(path))
		} else {
			must(t, disk.WriteFile(d, path, []byte(tree[name])))
		}
		must(t, d.SyncDir(filepath.Dir(path)))
	}
	return d
}

// wantHarmlessOrReported opens a copy of the sample that has been damaged.
func (s sample) wantHarmlessOrReported(t *testing.T, dir string) {
	t.Helper()
	d := loaded(t, dir)
	before := readTree(t, d.Root())
	l, err := Open(d.Root(), on(d, smallSegment))
	if err != nil {
		wantRefused(t, d.Root(), ErrDamaged, "weir verify", "weir repair")
	} else {
		if err := s.check(l.Checkpoints()); err != nil && !errors.Is(err, ErrDamaged) {
			t.Error(err)
		}
		wantEntries(t, l, 6, 14)
		must(t, l.Close())
	}
	after := slices.Collect(maps.Values(readTree(t, d.Root())))
	for name, contents := range before {
		if !slices.Contains(after, contents) {
			t.Errorf("%s was deleted or changed", name)
		}
	}
}

// wantRepairable repairs a copy of the sample in which only the file name is damaged.
func (s sample) wantRepairable(t *testing.T, dir, name string) {
	t.Helper()
	d := loaded(t, dir)
	before := readTree(t, d.Root())
	examined := examine(t, d, d.Root())
	if damage := examined.Damage; len(damage) != 1 || damage[0].Path != filepath.Join(d.Root(), name) {
		t.Fatalf("the damage is %v, want only %s", damage, name)
	}
	must(t, checkExamined(examined, s.snapshot))
	r, err := replayExamined(examined)
	must(t, err)
	inLog := strings.HasPrefix(name, "log/")
	if complete := slices.Equal(r.whole, span(7, 14)); r.lost == complete || !complete && !inLog {
		t.Errorf("with %s damaged, the log is %+v", name, r)
	}
	plan, want := repairPlan(examined, s.snapshot)
	setAside, err := examined.Rebuild(plan)
	must(t, errors.Join(err, examined.Close()))

	var kept, wantKept []string
	for _, path := range setAside {
		kept = append(kept, string(readFile(t, path)))
	}
	for _, other := range slices.Sorted(maps.Keys(before)) {
		if other == name || (inLog || name == "LOGSTATE") && (strings.HasPrefix(other, "log/") || other == "LOGSTATE") {
			wantKept = append(wantKept, before[other])
		}
	}
	if !slices.Equal(kept, wantKept) {
		t.Errorf("with %s damaged, %q were set aside", name, setAside)
	}
	wantHealthy(t, d, d.Root(), want)
}

func TestFlippedBitOrMissingFileIsReportedAndRepaired(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	for _, name := range s.files(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := s.copy(t)
			path := filepath.Join(dir, name)
			whole := readFile(t, path)
			check := func() {
				s.wantHarmlessOrReported(t, dir)
				s.wantRepairable(t, dir, name)
				writeFile(t, path, whole)
			}
			// These reach the version, a frame's size, and both ends.
			for _, offset := range []int{0, 8, 33, len(whole) / 2, len(whole) - 1} {
				flip(t, path, offset, 2)
				check()
			}
			writeFile(t, path, whole[:len(whole)-1])
			check()
			must(t, os.Remove(path))
			check()
		})
	}
}

func TestEveryByteOfACheckpointIsCovered(t *testing.T) {
	t.Parallel()
	dir := newSample(t, true).copy(t)
	for _, path := range []string{manifestPath(dir), sectionsPath(dir, 2) + ".twin", blockPath(dir, 2)} {
		for offset := range readFile(t, path) {
			flip(t, path, offset, 1<<(offset%8))
			wantOnlyDamage(t, dir, path)
			flip(t, path, offset, 1<<(offset%8))
		}
	}
}

func removeAll(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, os.RemoveAll(filepath.Join(dir, name)))
	}
}

func TestDirectoryWithCheckpointsNeverLooksNew(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	parts := []string{"MANIFEST", "MANIFEST.twin", "blocks", "state"}
	for i, part := range parts {
		dir := s.copy(t)
		removeAll(t, dir, slices.Concat(parts[:i], parts[i+1:], []string{"log", "LOGSTATE"})...)
		wantRefused(t, dir, ErrDamaged)
		if len(examine(t, nil, dir).Damage) == 0 {
			t.Errorf("no damage with only %s left", part)
		}
	}
}

func TestLosingBothCopiesIsBeyondRepair(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	for _, name := range []string{"MANIFEST", "state/00000000000000000001"} {
		dir := s.copy(t)
		path := filepath.Join(dir, name)
		flip(t, path, 40, 1)
		must(t, os.Remove(path+".twin"))
		wantRefused(t, dir, ErrDamaged, path)
		before, examined := readTree(t, dir), examine(t, nil, dir)
		beyond := examined.Unrepairable
		if !errors.Is(beyond, ErrDamaged) || !strings.Contains(beyond.Error(), path) || len(examined.Damage) != 2 {
			t.Fatalf("Unrepairable is %v, with damage %v", beyond, examined.Damage)
		}
		if _, err := examined.Rebuild(&checkpoint.Plan{}); !errors.Is(err, beyond) || !maps.Equal(before, readTree(t, dir)) {
			t.Errorf("Rebuild returned %v", err)
		}
	}
}

func TestFileFromAnotherDirectoryIsDamage(t *testing.T) {
	t.Parallel()
	s, other := newSample(t, true), newSample(t, true)
	for _, name := range s.files(t) {
		dir := s.copy(t)
		writeFile(t, filepath.Join(dir, name), readFile(t, filepath.Join(other.disk.Root(), name)))
		s.wantHarmlessOrReported(t, dir)
		s.wantRepairable(t, dir, name)
	}
}

func TestManifestFromAnEarlierTimeIsDamage(t *testing.T) {
	t.Parallel()
	for later := range uint64(2) {
		d := powerloss.New(testserver.Scratch(t))
		dir := d.Root()
		l := openOn(t, d, dir)
		s := advance(t, l, snapshot{}, 1, 10)
		old := readFile(t, manifestPath(dir))
		for i := range later + 1 {
			s = advance(t, l, s, 5+i, 10)
		}
		must(t, l.DropThrough(5))
		commit(t, l, 14)
		must(t, l.Close())
		writeFile(t, manifestPath(dir), old)
		wantRefused(t, dir, ErrDamaged)
		examined := examine(t, nil, dir)
		must(t, s.check(examined))
		if damage := examined.Damage; len(damage) != 1 || damage[0].Path != manifestPath(dir) {
			t.Errorf("the damage is %v", damage)
		}
	}
}

func TestManifestAStepBehindIsNotBlamedForOtherDamage(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	dir := s.copy(t)
	old := readFile(t, manifestPath(dir))
	l := openSmall(t, dir)
	advance(t, l, s.snapshot, 14, 10)
	kill(l)
	writeFile(t, manifestPath(dir), old)
	flip(t, sectionsPath(dir, 1), 41, 1)
	wantOnlyDamage(t, dir, sectionsPath(dir, 1))
}

func TestLogFromAnEarlierTimeIsDamage(t *testing.T) {
	t.Parallel()
	dir := closedLog(t, 2)
	old := readTree(t, dir)
	l := openSmall(t, dir)
	advance(t, l, snapshot{}, 3)
	must(t, l.Close())
	for _, name := range []string{"LOGSTATE", "log/00000000000000000001"} {
		writeFile(t, filepath.Join(dir, name), []byte(old[name]))
	}
	wantRefused(t, dir, ErrDamaged, "ends at entry 2")
	if r, err := replayExamined(examine(t, nil, dir)); !r.lost || err != nil {
		t.Errorf("Replay gave %+v, %v", r, err)
	}
}

func TestNewerVersionOfACheckpointFileIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	for _, name := range []string{
		"MANIFEST", "MANIFEST.twin", "state/00000000000000000002", "state/00000000000000000002.twin",
		"blocks/00000000000000000002", "blocks/00000000000000000003",
	} {
		dir := s.copy(t)
		writeFile(t, blockPath(dir, 3), readFile(t, blockPath(dir, 1)))
		path := filepath.Join(dir, name)
		data := readFile(t, path)
		data[8]++
		binary.LittleEndian.PutUint32(data[28:], crc32.Checksum(data[:28], crc32.MakeTable(crc32.Castagnoli)))
		writeFile(t, path, data)
		wantNewer(t, dir, path)
	}
}

func TestExamineReadsPastABadHeaderOrLength(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	dir := s.copy(t)
	flip(t, blockPath(dir, 1), 3, 1)
	writeFile(t, blockPath(dir, 2), append(readFile(t, blockPath(dir, 2)), 0))
	examined := examine(t, nil, dir)
	must(t, s.check(examined))
	if files := examined.DamagedFiles; !slices.Equal(files, []uint64{1, 2}) {
		t.Errorf("the damaged files are %v", files)
	}
}

func TestExamineTellsALossFromACrash(t *testing.T) {
	t.Parallel()
	var dir string
	remove := func(path func() string) func() { return func() { must(t, os.Remove(path())) } }
	noRecord := remove(func() string { return statePath(dir) })
	noNewest := remove(func() string { return segmentPath(dir, 13) })
	tear := func() { must(t, os.Truncate(segmentPath(dir, 13), 2*entrySize-1)) }
	spoil := func(first uint64, offset int) func() {
		return func() { flip(t, segmentPath(dir, first), offset, 0x80) }
	}
	samples := map[bool]sample{true: newSample(t, true), false: newSample(t, false)}
	for name, c := range map[string]struct {
		clean, harmless bool
		changes         []func()
		want            replayed
		last            uint64
	}{
		"nothing":                   {harmless: true, want: replayed{whole: span(7, 14)}, last: 14},
		"torn tail":                 {harmless: true, changes: []func(){tear}, want: replayed{whole: span(7, 13)}, last: 14},
		"cut after a clean stop":    {clean: true, changes: []func(){tear}, want: replayed{span(7, 13), nil, true}, last: 14},
		"no record":                 {changes: []func(){noRecord}, want: replayed{whole: span(7, 14)}, last: 14},
		"no record, torn tail":      {changes: []func(){noRecord, tear}, want: replayed{span(7, 13), nil, true}, last: 14},
		"no record, no newest":      {changes: []func(){noRecord, noNewest}, want: replayed{span(7, 12), nil, true}, last: 12},
		"no newest":                 {changes: []func(){noNewest}, want: replayed{span(7, 12), nil, true}, last: 12},
		"before the checkpoint":     {changes: []func(){spoil(5, entrySize)}, want: replayed{whole: span(7, 14)}, last: 14},
		"the same with a torn tail": {changes: []func(){spoil(5, 9), tear}, want: replayed{whole: span(7, 13)}, last: 14},
		"length of entry 10":        {changes: []func(){spoil(9, entrySize)}, want: replayed{span(7, 9), span(11, 14), true}, last: 14},
		"vouched for in the tail":   {changes: []func(){spoil(13, 50)}, want: replayed{span(7, 12), span(14, 14), true}, last: 14},
	} {
		dir = samples[c.clean].copy(t)
		for _, change := range c.changes {
			change()
		}
		s := examine(t, nil, dir)
		got, err := replayExamined(s)
		must(t, err)
		if !got.equal(c.want) || s.LastIndex != c.last || c.harmless != (len(s.Damage) == 0) {
			t.Errorf("%s: replayed %+v up to %d, with damage %v", name, got, s.LastIndex, s.Damage)
		}
	}
}

func TestRebuildRefusesABadPlanAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	dir := s.copy(t)
	flip(t, blockPath(dir, 1), 45, 1)
	before, examined := readTree(t, dir), examine(t, nil, dir)
	early, _ := s.next(seeded(1), 14, []uint64{1})
	keeping, _ := s.next(seeded(1), 15, nil)
	for _, plan := range []*checkpoint.Plan{early, keeping} {
		if _, err := examined.Rebuild(plan); err == nil || !maps.Equal(before, readTree(t, dir)) {
			t.Fatalf("Rebuild of %+v returned %v", plan.Manifest, err)
		}
	}
	plan, want := repairPlan(examined, s.snapshot)
	_, err := examined.Rebuild(plan)
	must(t, errors.Join(err, examined.Close()))
	wantHealthy(t, nil, dir, want)
}

func TestExamineRefusesWhatIsNotItsToRead(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "notes"), []byte("not Weir's"))
	for _, path := range []string{dir, filepath.Join(dir, "absent"), filepath.Join(dir, "notes")} {
		if _, err := Examine(path, Options{}); !strings.Contains(fmt.Sprint(err), "not a data directory") || countFiles(t, dir) != 1 {
			t.Errorf("Examine(%s) returned %v", path, err)
		}
	}
	l := openSmall(t, dir)
	if _, err := Examine(dir, Options{}); !errors.Is(err, ErrLocked) {
		t.Errorf("Examine of an open log returned %v", err)
	}
	must(t, l.Close())
	examine(t, nil, dir)
	wantRefused(t, dir, ErrLocked)
}
