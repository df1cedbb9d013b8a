package frame

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/storage/disk"
)

// chunkSize is the most that one write carries. A sync of the log may have to wait for one.
const chunkSize = 128 << 10

// Writer writes a new file, in one or more copies, in large aligned chunks.
// After an error, only Close may be called.
type Writer struct {
	id      Identity
	files   []disk.File
	direct  bool
	chunk   []byte
	flushed int64
}

// Create starts a file at each of paths. sizeHint is about how long it will be.
func Create(fsys disk.FS, id Identity, sizeHint int64, paths ...string) (*Writer, error) {
	w := newWriter(id, sizeHint)
	for _, path := range paths {
		f, err := fsys.Create(path)
		if err != nil {
			return nil, errors.Join(err, w.Close())
		}
		w.files = append(w.files, f)
	}
	return w, nil
}

// CreateDirect is Create for a file that should stay out of the page cache,
// where that is possible.
func CreateDirect(fsys disk.FS, id Identity, sizeHint int64, path string) (*Writer, error) {
	f, err := fsys.CreateDirect(path)
	if errors.Is(err, errors.ErrUnsupported) {
		return Create(fsys, id, sizeHint, path)
	}
	if err != nil {
		return nil, err
	}
	w := newWriter(id, sizeHint)
	w.files, w.direct = []disk.File{f}, true
	return w, nil
}

func newWriter(id Identity, sizeHint int64) *Writer {
	chunk := disk.AlignedBuffer(int(min(max(sizeHint, HeaderSize), chunkSize)))
	return &Writer{id: id, chunk: id.AppendHeader(chunk)}
}

// Size returns the length that the file has if nothing more is appended.
func (w *Writer) Size() int64 { return w.flushed + int64(len(w.chunk)) }

// Append adds a frame. It does not keep payload.
func (w *Writer) Append(payload []byte) error {
	if len(payload) > MaxPayload {
		return fmt.Errorf("%d bytes are more than a frame holds", len(payload))
	}
	prefix := w.id.Prefix(w.Size(), payload)
	if err := w.write(prefix[:]); err != nil {
		return err
	}
	return w.write(payload)
}

func (w *Writer) write(b []byte) error {
	for len(b) > 0 {
		if len(w.chunk) == cap(w.chunk) {
			if err := w.flush(); err != nil {
				return err
			}
		}
		n := min(len(b), cap(w.chunk)-len(w.chunk))
		w.chunk, b = append(w.chunk, b[:n]...), b[n:]
	}
	return nil
}

func (w *Writer) flush() error {
	for _, f := range w.files {
		if _, err := f.WriteAt(w.chunk, w.flushed); err != nil {
			return err
		}
	}
	w.flushed, w.chunk = w.Size(), w.chunk[:0]
	return nil
}

// Finish makes the bytes of every copy durable, but not their directory. Only
// Size and Close may be called afterwards.
func (w *Writer) Finish() error {
	size := w.Size()
	if w.direct {
		w.chunk = append(w.chunk, make([]byte, disk.AlignUp(len(w.chunk))-len(w.chunk))...)
	}
	if err := w.flush(); err != nil {
		return err
	}
	padded := w.flushed > size
	w.flushed = size
	for _, f := range w.files {
		if padded {
			if err := f.Truncate(size); err != nil {
				return err
			}
		}
		if err := f.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the files. It promises no durability.
func (w *Writer) Close() (err error) {
	for _, f := range w.files {
		err = errors.Join(err, f.Close())
	}
	return err
}
