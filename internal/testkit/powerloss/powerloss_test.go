package powerloss

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantOutcomes checks every way in which a power cut can leave the file "f".
func wantOutcomes(t *testing.T, d *Disk, want ...string) {
	t.Helper()
	random, seen := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for range 500 {
		if f := d.top.survive(random).visible.entries["f"]; f != nil {
			seen[string(f.visible.data)] = true
		} else {
			seen["gone"] = true
		}
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("a power cut leaves %q, want %q", got, want)
	}
}

func TestOnlySyncsMakeChangesCertain(t *testing.T) {
	d := New(t.TempDir())
	path := filepath.Join(d.Root(), "f")
	f, err := d.Create(path)
	must(t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte("ab"), 0)
	must(t, err)
	wantOutcomes(t, d, "", "\x00", "\x00\x00", "a", "ab", "gone")
	must(t, f.Sync())
	wantOutcomes(t, d, "ab", "gone")
	must(t, d.SyncDir(d.Root()))
	wantOutcomes(t, d, "ab")
	must(t, f.Truncate(1))
	must(t, d.Rename(path, path+"2"))
	wantOutcomes(t, d, "a", "ab", "gone")
}

func TestKillKeepsChangesVisibleButUnsynced(t *testing.T) {
	d := New(t.TempDir())
	must(t, disk.WriteFile(d, filepath.Join(d.Root(), "f"), []byte("ab")))
	next, err := d.Kill(t.TempDir())
	must(t, err)
	if data, err := disk.ReadFile(next, filepath.Join(next.Root(), "f"), nil, 2); string(data) != "ab" {
		t.Fatalf("read %q, %v", data, err)
	}
	wantOutcomes(t, next, "ab", "gone")
	must(t, next.SyncDir(next.Root()))
	wantOutcomes(t, next, "ab")
	wantOutcomes(t, d, "ab", "gone")
}

func TestRetryDoesNotStoreWhatAFailedSyncLost(t *testing.T) {
	d := New(t.TempDir())
	f, err := d.Create(filepath.Join(d.Root(), "f"))
	must(t, err)
	defer f.Close()
	must(t, d.SyncDir(d.Root()))
	_, err = f.WriteAt([]byte("ab"), 0)
	must(t, err)
	failure := errors.New("input/output error")
	d.Before = func(Op) error { return failure }
	if err := f.Sync(); !errors.Is(err, failure) {
		t.Fatalf("Sync returned %v", err)
	}
	d.Before = nil
	must(t, f.Sync())
	wantOutcomes(t, d, "\x00\x00")
}

func TestAnAdoptedTreeIsDurableAndWhatFollowsIsNot(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join("folder", "file")
	if err := errors.Join(os.Mkdir(filepath.Join(root, "folder"), 0o700), os.WriteFile(filepath.Join(root, path), []byte("old"), 0o600)); err != nil {
		t.Fatal(err)
	}
	d, err := Adopt(root)
	if err != nil {
		t.Fatal(err)
	}
	f, err := d.Edit(filepath.Join(root, path))
	if err == nil {
		_, err = f.WriteAt([]byte("new"), 0)
		err = errors.Join(err, f.Close())
	}
	found := map[string]bool{}
	for seed := uint64(0); seed < 20 && err == nil; seed++ {
		var left []byte
		after := t.TempDir()
		if _, err = d.CutPower(after, rand.New(rand.NewPCG(seed, 0))); err == nil {
			left, err = os.ReadFile(filepath.Join(after, path))
		}
		found[string(left)] = true
	}
	if err != nil || len(found) != 2 || !found["old"] || !found["new"] {
		t.Fatalf("power cuts left %v: %v", found, err)
	}
}
