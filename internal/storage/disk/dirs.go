package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// MkdirAll creates a directory and its missing parents. It syncs nothing.
func MkdirAll(fsys FS, path string) error {
	err := fsys.Mkdir(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// SyncParents syncs every directory above path, which must be absolute. An earlier process may
// have created any of them and died before syncing it. It skips directories that cannot be
// synced at all, since MkdirAll cannot have created those.
func SyncParents(fsys FS, path string) error {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if err := fsys.SyncDir(parent); err != nil && !unsyncable(err) {
			return err
		}
	}
	return nil
}

func unsyncable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)
}
