package wal

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
)

// unreadable is a file system on which every read of one file fails.
type unreadable struct {
	disk.FS
	path string
	err  error
}

type failingReader struct {
	disk.Reader
	err error
}

func (r failingReader) ReadAt([]byte, int64) (int, error) { return 0, r.err }

func (u unreadable) Open(path string) (disk.Reader, error) {
	r, err := u.FS.Open(path)
	if err == nil && path == u.path {
		r = failingReader{r, &fs.PathError{Op: "read", Path: path, Err: u.err}}
	}
	return r, err
}

func TestFileThatTheDiskCannotReadIsDamage(t *testing.T) {
	t.Parallel()
	s := newSample(t, true)
	for _, name := range s.files(t) {
		t.Run(name, func(t *testing.T) {
			d := loaded(t, s.copy(t))
			path := filepath.Join(d.Root(), name)
			_, err := Examine(d.Root(), on(unreadable{d, path, fs.ErrPermission}, smallSegment))
			if !errors.Is(err, fs.ErrPermission) {
				t.Fatalf("without permission, Examine returned %v", err)
			}
			examined := examine(t, unreadable{d, path, syscall.EIO}, d.Root())
			if damage := examined.Damage; len(damage) != 1 || damage[0].Path != path {
				t.Fatalf("the damage is %v", damage)
			}
			r, err := replayExamined(examined)
			if err != nil || r.lost == (len(r.whole) == 8) {
				t.Errorf("the log is %+v: %v", r, err)
			}
			plan, want := repairPlan(examined, s.snapshot)
			_, err = examined.Rebuild(plan)
			must(t, errors.Join(err, examined.Close()))
			wantHealthy(t, d, d.Root(), want)
		})
	}
}
