package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
)

// ErrTooLarge is matched by ReadFile's error for a file beyond its limit.
var ErrTooLarge = errors.New("file is too large")

// ReadFile returns the contents of a file of at most limit bytes, in buf if
// they fit.
func ReadFile(fsys FS, path string, buf []byte, limit int64) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrTooLarge}
	}
	buf = slices.Grow(buf[:0], int(size))[:size]
	if n, err := f.ReadAt(buf, 0); n < len(buf) {
		return nil, fmt.Errorf("reading %s at offset %d: %w", path, n, err)
	}
	return buf, nil
}

// WriteFile creates or replaces a file and syncs its bytes, but not its directory.
func WriteFile(fsys FS, path string, data []byte) error {
	return WriteFrom(fsys, path, bytes.NewReader(data))
}

// WriteFrom is WriteFile for the contents of r.
func WriteFrom(fsys FS, path string, r io.Reader) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(f, 0), r)
	return syncAndClose(f, err)
}

// Replace durably gives a file new contents. A crash leaves either the old contents or the new.
func Replace(fsys FS, path string, data []byte) error {
	if err := WriteFile(fsys, path+".new", data); err != nil {
		return err
	}
	if err := fsys.Rename(path+".new", path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// Overwrite writes data at offset in an existing file, and syncs the file.
func Overwrite(fsys FS, path string, data []byte, offset int64) error {
	f, err := fsys.Edit(path)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, offset)
	return syncAndClose(f, err)
}

// Truncate sets a file's length. It syncs the file only if durably is set.
func Truncate(fsys FS, path string, size int64, durably bool) error {
	f, err := fsys.Edit(path)
	if err != nil {
		return err
	}
	if durably {
		return syncAndClose(f, f.Truncate(size))
	}
	return errors.Join(f.Truncate(size), f.Close())
}

// syncAndClose ends a change to f. If the change failed with err, it only closes f.
func syncAndClose(f File, err error) error {
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// LinkOrCopy gives a file a second name, or a copy where there are no hard links.
// Syncing the directory of to makes it durable.
func LinkOrCopy(fsys FS, from, to string) error {
	if fsys.Link(from, to) == nil {
		return nil
	}
	source, err := fsys.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	err = WriteFrom(fsys, to, io.NewSectionReader(source, 0, math.MaxInt64))
	if err != nil {
		_ = fsys.Remove(to) // the original is untouched, and partial copies would pile up on a full disk
	}
	return err
}

// Touch creates an empty file. Syncing its directory makes it durable.
func Touch(fsys FS, path string) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	return f.Close()
}
