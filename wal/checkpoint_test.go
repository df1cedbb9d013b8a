package wal

import (
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// buffered is the real file system, as if it had no O_DIRECT.
type buffered struct{ disk.OS }

func (buffered) CreateDirect(string) (disk.File, error) { return nil, errors.ErrUnsupported }

func TestBlocksSurviveARestart(t *testing.T) {
	t.Parallel()
	const fillsAChunk = 1<<20 - checkpoint.FileHeaderSize - checkpoint.FrameSize
	simulated := powerloss.New(testserver.Scratch(t))
	for dir, fsys := range map[string]disk.FS{t.TempDir(): disk.OS{}, t.TempDir(): buffered{}, simulated.Root(): simulated} {
		l, s := openOn(t, fsys, dir), snapshot{}
		for i, sizes := range [][]int{{0}, {1, 4096, 32760}, {fillsAChunk}, {fillsAChunk - 3, 10}, nil} {
			s = advance(t, l, s, uint64(i), sizes...)
		}
		must(t, s.check(l.Checkpoints()))
		must(t, l.Close())
		store := openOn(t, fsys, dir).Checkpoints()
		must(t, s.check(store))
		for _, f := range s.Files {
			must(t, store.CheckFile(f.Number))
		}
		if free, err := store.FreeSpace(); free <= 0 {
			t.Errorf("%T has %d bytes free: %v", fsys, free, err)
		}
	}
}

func countFiles(t *testing.T, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	return len(entries)
}

func TestStateFollowsAModelThroughMerges(t *testing.T) {
	t.Parallel()
	d := powerloss.New(testserver.Scratch(t))
	l, s, most := openOn(t, d, d.Root()), snapshot{}, 0
	for index := range uint64(70) {
		s = advance(t, l, s, index)
		if index%9 == 0 {
			must(t, l.Close())
			l = openOn(t, d, d.Root())
		}
		must(t, s.check(l.Checkpoints()))
		most = max(most, countFiles(t, filepath.Join(d.Root(), "state")))
	}
	if most != 2*16 {
		t.Errorf("there were up to %d state files and twins, want 32", most)
	}
}

func TestHeavyChangesAreMergedAndDeletionsFreeTheirSpace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openSmall(t, dir).Checkpoints()
	write := func(kind checkpoint.Kind, key string, size, wantFiles int) {
		t.Helper()
		plan := &checkpoint.Plan{Sections: &checkpoint.Sections{}}
		plan.Sections.Add(kind, []byte(key), make([]byte, size))
		must(t, store.Write(plan))
		if got := countFiles(t, filepath.Join(dir, "state")); got != 2*wantFiles {
			t.Fatalf("%d state files and twins after %q, want %d", got, key, 2*wantFiles)
		}
	}
	write(checkpoint.Put, "a1", 1200<<10, 1)
	write(checkpoint.Put, "a2", 1100<<10, 2)
	write(checkpoint.DeleteTree, "a", 0, 3)
	write(checkpoint.Put, "b", 200<<10, 1)
	if size := len(readFile(t, sectionsPath(dir, 4))); size > 201<<10 {
		t.Errorf("the merged file has %d bytes", size)
	}
}

func TestALargeStateIsSeldomRewritten(t *testing.T) {
	t.Parallel()
	d := powerloss.New(testserver.Scratch(t))
	store := openOn(t, d, d.Root()).Checkpoints()
	write := func(kind checkpoint.Kind, size int, keys ...string) {
		plan := &checkpoint.Plan{Sections: &checkpoint.Sections{}}
		for _, key := range keys {
			plan.Sections.Add(kind, []byte(key), make([]byte, size))
		}
		must(t, store.Write(plan))
	}
	write(checkpoint.Put, 300<<10, "a1", "a2", "b", "c")
	write(checkpoint.Put, 1, "a3", "d")
	write(checkpoint.DeleteTree, 0, "a")
	write(checkpoint.Delete, 0, "b", "d")
	for size := 1; size <= 240; size++ {
		if write(checkpoint.Put, size, "e"); size%40 != 0 {
			continue
		}
		var got []any
		must(t, store.Sections(func(key, value []byte) error {
			got = append(got, string(key), len(value))
			return nil
		}))
		_, err := os.Stat(sectionsPath(d.Root(), 1))
		if !slices.Equal(got, []any{"c", 300 << 10, "e", size}) || (err == nil) != (size < 240) || countFiles(t, filepath.Join(d.Root(), "state")) > 2*16 {
			t.Fatalf("after %d small checkpoints the state is %v, and looking for the first file gives %v", size, got, err)
		}
	}
}

func TestBadPlanIsRefused(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*checkpoint.Plan){
		"fewer bytes than planned": func(p *checkpoint.Plan) { p.Files[2].Size++ },
		"more bytes than planned":  func(p *checkpoint.Plan) { p.Files[2].Size-- },
		"new file not listed":      func(p *checkpoint.Plan) { p.Files = p.Files[:2] },
		"new file without blocks":  func(p *checkpoint.Plan) { p.Blocks = nil },
		"number used again":        func(p *checkpoint.Plan) { p.Files, p.LastFile = p.Files[:2], 2 },
		"old file resized":         func(p *checkpoint.Plan) { p.Files[0].Size++ },
		"files out of order":       func(p *checkpoint.Plan) { p.Files[0], p.Files[1] = p.Files[1], p.Files[0] },
		"earlier index":            func(p *checkpoint.Plan) { p.Index = 5 },
		"blocks that fail":         func(p *checkpoint.Plan) { p.Blocks = func(func([]byte) error) error { return errDisk } },
	} {
		d := powerloss.New(testserver.Scratch(t))
		l := openOn(t, d, d.Root())
		s := populate(t, l)
		plan, _ := s.next(seeded(1), 14, nil, 10)
		spoil(plan)
		if l.Checkpoints().Write(plan) == nil {
			t.Errorf("%s: the plan was written", name)
		}
		must(t, l.Close())
		must(t, s.check(openOn(t, d, d.Root()).Checkpoints()))
	}
}

func TestBlockFileStaysUntilItIsUnlistedAndRemoved(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	s, store := populate(t, l), l.Checkpoints()
	if store.Remove(1) == nil {
		t.Fatal("a listed file was removed")
	}
	plan, _ := s.next(seeded(1), 14, []uint64{1, 2})
	must(t, store.Write(plan))
	_, err := store.ReadBlock(checkpoint.Extent{File: 1, Offset: checkpoint.FileHeaderSize, Size: 40})
	must(t, err)
	must(t, store.Remove(1))
	must(t, l.Close())
	if store.Remove(2) == nil || store.Write(plan) == nil {
		t.Error("the store changed a directory that is no longer locked")
	}
	if exists(blockPath(dir, 1)) || !exists(blockPath(dir, 2)) {
		t.Error("Remove did not remove exactly the file it was given")
	}
}

func TestOpenRemovesWhatACrashExplainsAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	s := populate(t, l)
	must(t, l.Close())
	for _, path := range []string{blockPath(dir, 3) + ".twin", sectionsPath(dir, 3) + ".bak", filepath.Join(dir, "blocks", "3")} {
		writeFile(t, path, []byte("not Weir's"))
	}
	want := readTree(t, dir)
	for _, path := range []string{blockPath(dir, 3), sectionsPath(dir, 3), sectionsPath(dir, 3) + ".twin"} {
		writeFile(t, path, []byte("unfinished"))
	}
	l = openSmall(t, dir)
	must(t, s.check(l.Checkpoints()))
	must(t, l.Close())
	if !maps.Equal(want, readTree(t, dir)) {
		t.Error("the directory is not as it was before the unfinished checkpoint")
	}
}

func TestEmptyFoldersNeedNotBeCopied(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	s := advance(t, l, snapshot{}, 1)
	must(t, l.Close())
	must(t, os.Remove(filepath.Join(dir, "blocks")))
	l = openSmall(t, dir)
	must(t, advance(t, l, s, 2, 10).check(l.Checkpoints()))
}

func TestReadBlockCatchesAFrameFromElsewhere(t *testing.T) {
	const size, second = 16, checkpoint.FileHeaderSize + checkpoint.FrameSize + 16
	dir, other := t.TempDir(), t.TempDir()
	advance(t, openSmall(t, other), snapshot{}, 1, size, size)
	l := openSmall(t, dir)
	advance(t, l, advance(t, l, snapshot{}, 1, size, size), 2, size, size)
	own := readFile(t, blockPath(dir, 1))
	for name, data := range map[string][]byte{
		"another log":    readFile(t, blockPath(other, 1)),
		"another file":   readFile(t, blockPath(dir, 2)),
		"another offset": append(own[:second:second], own[checkpoint.FileHeaderSize:second]...),
		"zeros":          make([]byte, len(own)),
		"cut short":      own[:len(own)-1],
	} {
		writeFile(t, blockPath(dir, 1), data)
		_, err := l.Checkpoints().ReadBlock(checkpoint.Extent{File: 1, Offset: second, Size: size})
		if !errors.Is(err, ErrDamaged) || !errors.Is(l.Checkpoints().CheckFile(1), ErrDamaged) {
			t.Fatalf("%s: ReadBlock returned %v", name, err)
		}
		if text := err.Error(); !strings.Contains(text, "blocks/00000000000000000001") || !strings.Contains(text, "offset 56") ||
			strings.Contains(text, "\n") || strings.Contains(text, dir) {
			t.Errorf("%s: %q is not for a client", name, text)
		}
	}
}

func TestLogCheckpointsAndReadersShareADisk(t *testing.T) {
	t.Parallel()
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	first, store := populate(t, l), l.Checkpoints()
	last := first
	var group sync.WaitGroup
	var errs [2]error
	group.Go(func() {
		for i := 0; i < 20 && errs[0] == nil; i++ {
			var plan *checkpoint.Plan
			plan, last = last.next(seeded(uint64(i)), 14, nil, 100)
			errs[0] = store.Write(plan)
		}
	})
	group.Go(func() {
		for range 50 {
			for extent := range first.blocks {
				_, readErr := store.ReadBlock(extent)
				_, spaceErr := store.FreeSpace()
				errs[1] = errors.Join(errs[1], readErr, spaceErr)
			}
		}
	})
	commit(t, l, 60)
	group.Wait()
	must(t, errors.Join(errs[:]...))
	after, err := d.CutPower(testserver.Scratch(t), seeded(1))
	must(t, err)
	l = openOn(t, after, after.Root())
	must(t, last.check(l.Checkpoints()))
	wantEntries(t, l, 14, 60)
}

// BenchmarkLoadSections starts on 400,000 sections that interleave over 16 files.
func BenchmarkLoadSections(b *testing.B) {
	const total, later = 400_000, 10_000
	dir := b.TempDir()
	l, err := Open(dir, Options{})
	must(b, err)
	plans := make([]checkpoint.Sections, 16)
	for i := range uint64(total) {
		file := i % (total / later)
		if file >= uint64(len(plans)) {
			file = 0
		}
		plans[file].Add(checkpoint.Put, binary.BigEndian.AppendUint64([]byte("s"), i), make([]byte, 40))
	}
	for i := range plans {
		must(b, l.Checkpoints().Write(&checkpoint.Plan{Sections: &plans[i]}))
	}
	must(b, l.Close())
	b.ReportAllocs()
	for b.Loop() {
		l, err := Open(dir, Options{})
		must(b, err)
		count := 0
		must(b, l.Checkpoints().Sections(func(_, _ []byte) error { count++; return nil }))
		must(b, l.Close())
		if count != total {
			b.Fatalf("loaded %d sections", count)
		}
	}
}
