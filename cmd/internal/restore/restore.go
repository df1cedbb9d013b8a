// Package restore makes a data directory from a backup. It may import repair, wal and internal/storage.
package restore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weirmq/weir/cmd/internal/repair"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal"
)

const (
	lockName  = "LOCK"
	stateName = "LOGSTATE"
	// stagingName is within the directory, which may be a mount point.
	stagingName = "restoring"
	// placeholder takes the place of the log's state record until the last step. Without it, Weir would open the
	// directory of a killed restore as a new one.
	placeholder = "A restore was interrupted here. Run `weir restore` again.\n"
)

// restoredNames lists what a restore puts in the directory, except the lock and the state record.
var restoredNames = []string{stagingName, "log", "blocks", "state", "MANIFEST", "MANIFEST.twin"}

// Into fills dir, which must be missing or empty, from the archive r, and
// returns once that is verified and durable. After an error dir is as it was.
func Into(fsys disk.FS, dir string, r io.Reader) (found repair.Findings, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return found, err
	}
	t := target{fsys, dir}
	created := missingFolders(dir)
	defer func() {
		for i := 0; err != nil && i < len(created); i++ {
			_ = fsys.Remove(created[i]) // which fails unless it is empty
		}
	}()
	if err := disk.MkdirAll(fsys, dir); err != nil {
		return found, err
	}
	lock, hadLock, err := t.lockEmpty()
	if err != nil {
		return found, err
	}
	defer lock.Close()
	if found, err = t.fill(r); err != nil {
		undone := t.empty()
		if undone == nil && !hadLock {
			undone = fsys.Remove(t.path(lockName))
		}
		return found, errors.Join(err, undone)
	}
	return found, nil
}

// Interrupted reports whether dir was left by a restore that did not finish.
func Interrupted(fsys disk.FS, dir string) bool {
	state, _ := disk.ReadFile(fsys, filepath.Join(dir, stateName), nil, int64(len(placeholder))) // an unreadable or longer file is no placeholder
	return string(state) == placeholder
}

// missingFolders returns dir and those of its parents that do not exist, deepest first.
func missingFolders(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// target is the directory that is being restored.
type target struct {
	fs  disk.FS
	dir string
}

func (t target) path(name string) string { return filepath.Join(t.dir, filepath.FromSlash(name)) }

// lockEmpty locks the directory if it has no data. It creates no lock file in a directory that has data.
func (t target) lockEmpty() (_ io.Closer, hadLock bool, _ error) {
	if _, err := os.Lstat(t.path(lockName)); err == nil {
		hadLock = true
	} else if err := t.checkEmpty(); err != nil {
		return nil, false, err
	}
	lock, ok, err := t.fs.Lock(t.path(lockName))
	if !ok {
		return nil, hadLock, cmp.Or(err, fmt.Errorf("%s is in use by a running Weir; restore into a new directory", t.dir))
	}
	if err := t.checkEmpty(); err != nil {
		return nil, hadLock, errors.Join(err, lock.Close())
	}
	return lock, hadLock, nil
}

// checkEmpty also accepts what an interrupted restore has left.
func (t target) checkEmpty() error {
	names, err := t.fs.List(t.dir)
	harmless := []string{lockName, "lost+found", stateName + ".new"}
	if Interrupted(t.fs, t.dir) {
		harmless = slices.Concat(harmless, restoredNames, []string{stateName})
	}
	for _, name := range names {
		if !slices.Contains(harmless, name) {
			return fmt.Errorf("%s is not empty (it has %q), and a restore overwrites nothing; move it away, or restore into a new directory", t.dir, name)
		}
	}
	return err
}

// reset leaves the placeholder, durably, and nothing else that a restore writes.
func (t target) reset() error {
	if err := disk.Replace(t.fs, t.path(stateName), []byte(placeholder)); err != nil {
		return err
	}
	return t.removeAll(restoredNames...)
}

// empty removes everything that a restore has written. It needs no room on the disk.
func (t target) empty() error {
	if err := t.removeAll(restoredNames...); err != nil {
		return err
	}
	return t.removeAll(stateName+".new", stateName)
}

func (t target) removeAll(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(t.path(name)))
	}
	return err
}

func (t target) fill(r io.Reader) (found repair.Findings, err error) {
	if err := t.reset(); err != nil {
		return found, err
	}
	staging := target{t.fs, t.path(stagingName)}
	if err := staging.extract(r); err != nil {
		return found, err
	}
	if found, err = staging.verify(); err != nil {
		return found, err
	}
	// Move the state record last, because that makes the directory valid.
	for _, names := range [][]string{restoredNames[1:], {stateName}} {
		for _, name := range names {
			if err := os.Rename(staging.path(name), t.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return found, err
			}
		}
		if err := errors.Join(t.fs.SyncDir(staging.dir), t.fs.SyncDir(t.dir)); err != nil {
			return found, err
		}
	}
	return found, errors.Join(t.removeAll(stagingName), disk.SyncParents(t.fs, t.dir))
}

// extract writes the archive's files, and syncs them and their folders.
func (t target) extract(r io.Reader) error {
	folders := map[string]bool{}
	err := backup.Read(r, nil, func(name string, contents io.Reader) error {
		path := t.path(name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%w: it has %s twice", backup.ErrAltered, name)
		}
		folders[filepath.Dir(path)] = true
		if err := disk.MkdirAll(t.fs, filepath.Dir(path)); err != nil {
			return err
		}
		return disk.WriteFrom(t.fs, path, contents)
	})
	for folder := range folders {
		if err == nil {
			err = t.fs.SyncDir(folder)
		}
	}
	return err
}

func (t target) verify() (repair.Findings, error) {
	d, err := repair.Examine(t.dir, wal.Options{Disk: disk.Setup{FS: t.fs}})
	if err != nil {
		return repair.Findings{}, fmt.Errorf("verifying the backup: %w", err)
	}
	if err = d.Unrepairable; len(d.Damage) > 0 {
		name, _ := filepath.Rel(t.dir, d.Damage[0].Path) // both are absolute
		err = fmt.Errorf("%w: %s: %s", backup.ErrAltered, name, d.Damage[0].Problem)
	}
	return d.Findings, errors.Join(err, d.Close())
}
