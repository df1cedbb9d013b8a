package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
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

// WriteFile creates or replaces a file and syncs its bytes, but not its
// directory.
func WriteFile(fsys FS, path string, data []byte) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	return WriteAndClose(f, data, 0)
}

// WriteAndClose writes data at offset and syncs f. It closes f whatever happens.
func WriteAndClose(f File, data []byte, offset int64) error {
	_, err := f.WriteAt(data, offset)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// CopyFile copies a file of any size and syncs the copy's bytes, but not its
// directory.
func CopyFile(fsys FS, from, to string) error {
	source, err := fsys.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	size, err := source.Size()
	if err != nil {
		return err
	}
	f, err := fsys.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(source, 0, size)); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// LinkOrCopy gives a file a second name, or a copy where there are no hard links.
// Syncing the directory of to makes it durable.
func LinkOrCopy(fsys FS, from, to string) (err error) {
	if fsys.Link(from, to) != nil {
		if err = CopyFile(fsys, from, to); err != nil {
			_ = fsys.Remove(to) // the original is untouched, and partial copies would pile up on a full disk
		}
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
