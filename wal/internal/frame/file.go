package frame

import (
	"errors"
	"io"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
)

// File describes what a finished file should contain. If the file is missing or does not
// match, its methods return an error of package fault.
type File struct {
	Identity
	Path string
	Size int64
	// Shortened says that there may be bytes after Size, which do not count.
	Shortened bool
}

// CheckHeader checks the file's header and length, and reads no further.
func (f File) CheckHeader(fsys disk.FS) error {
	r, err := f.open(fsys)
	if err != nil {
		return err
	}
	return r.Close()
}

// Check reads the whole file, in bounded memory.
func (f File) Check(fsys disk.FS) error { return f.Copy(fsys, io.Discard) }

// Copy checks the whole file and writes it to w. After an error, w may have received bad
// bytes. An error from w may be reported as an error in the file.
func (f File) Copy(fsys disk.FS, w io.Writer) error {
	s, err := f.scan(fsys, w)
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err := w.Write(f.AppendHeader(nil)); err != nil {
		return err
	}
	for s.More() {
		if err := s.read(io.Discard); err != nil {
			return err
		}
	}
	return nil
}

// CheckVersion returns an error only if the file at path has an intact header in
// a newer format.
func CheckVersion(fsys disk.FS, path string, magic Magic) error {
	r, err := fsys.Open(path)
	if err != nil {
		return nil
	}
	defer r.Close()
	if _, err := readHeader(r, path, magic); errors.Is(err, fault.ErrNewerFormat) {
		return err
	}
	return nil
}

func (f File) open(fsys disk.FS) (disk.Reader, error) {
	r, err := fsys.Open(f.Path)
	if err != nil {
		return nil, fault.Reading(f.Path, 0, err)
	}
	if err := f.match(r); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (f File) match(r disk.Reader) error {
	id, err := readHeader(r, f.Path, f.Magic)
	switch {
	case err != nil:
		return err
	case id.LogID != f.LogID:
		return fault.Damaged(f.Path, "the file and the manifest belong to different logs")
	case id.Number != f.Number:
		return fault.Damaged(f.Path, "the header is that of file %d", id.Number)
	}
	size, err := r.Size()
	if err == nil && (size < f.Size || size > f.Size && !f.Shortened) {
		return fault.Damaged(f.Path, "the file has %d bytes instead of %d", size, f.Size)
	}
	return err
}

func readHeader(r io.ReaderAt, path string, magic Magic) (Identity, error) {
	b := make([]byte, HeaderSize)
	n, err := r.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Identity{}, fault.Reading(path, 0, err)
	}
	return DecodeHeader(path, b[:n], magic)
}
