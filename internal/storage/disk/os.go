package disk

import (
	"io"
	"os"
	"runtime"

	"github.com/gofrs/flock"
)

// Only the user who runs Weir may read what it stores.
const (
	dirMode  = 0o700
	fileMode = 0o600
)

// OS is the operating system's file system.
type OS struct{}

// Mkdir implements [FS].
func (OS) Mkdir(path string) error { return os.Mkdir(path, dirMode) }

// List implements [FS].
func (OS) List(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

// Open implements [FS].
func (OS) Open(path string) (Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return osReader{f}, nil
}

// Edit implements [FS].
func (OS) Edit(path string) (File, error) { return openFile(path, os.O_WRONLY) }

// Create implements [FS].
func (OS) Create(path string) (File, error) {
	return openFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
}

// Link implements [FS].
func (OS) Link(from, to string) error { return os.Link(from, to) }

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements [FS]. It does nothing on Windows, which cannot sync a
// directory.
func (OS) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Lock implements [FS].
func (OS) Lock(path string) (io.Closer, bool, error) {
	lock := flock.New(path, flock.SetPermissions(fileMode))
	if ok, err := lock.TryLock(); !ok {
		return nil, false, err
	}
	return lock, true, nil
}

func openFile(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, fileMode)
	if err != nil {
		return nil, err
	}
	return f, nil
}

type osReader struct{ *os.File }

func (r osReader) Size() (int64, error) {
	info, err := r.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
