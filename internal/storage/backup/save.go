package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirmq/weir/internal/storage/disk"
)

// Save creates a file at path, readable only by its owner, from the archive that write
// produces. The name appears only after the whole archive has been synced and read back.
func Save(path string, write func(io.Writer) error) (size int64, _ error) {
	if err := checkFree(path); err != nil {
		return 0, err
	}
	folder := filepath.Dir(path)
	f, err := os.CreateTemp(folder, ".weir-backup-*.partial")
	if err != nil {
		return 0, fmt.Errorf("cannot write in %q: %w", folder, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	size, err = fill(f, write)
	if err = errors.Join(err, f.Close()); err != nil {
		return 0, err
	}
	// Unlike a rename, a link cannot replace a file that has appeared meanwhile.
	if err = os.Link(f.Name(), path); err == nil {
		err = os.Remove(f.Name())
	} else if err = checkFree(path); err == nil { // not every file system has links
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return 0, err
	}
	return size, disk.OS{}.SyncDir(folder)
}

// Send calls write with w. If w is a regular file, such as redirected output, Send then
// syncs it, because some disks report a failed write only at a sync.
func Send(w io.Writer, write func(io.Writer) error) error {
	f, ok := w.(interface {
		Stat() (fs.FileInfo, error)
		Sync() error
	})
	if err := write(w); err != nil || !ok {
		return err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return f.Sync()
}

func checkFree(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return fmt.Errorf("%q exists, and a backup overwrites nothing; choose another name", path)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func fill(f *os.File, write func(io.Writer) error) (int64, error) {
	if err := write(f); err != nil {
		return 0, err
	}
	if err := f.Sync(); err != nil {
		return 0, err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return size, Check(io.NewSectionReader(f, 0, size), nil)
}
