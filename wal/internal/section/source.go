package section

import (
	"iter"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
)

// source is one checkpoint's changes, in the order of their keys.
type source interface {
	// next sets s to the next change, which is valid until the next call.
	next(s *checkpoint.Section) (ok bool, err error)
	close()
}

type fileSource struct {
	path    string
	frames  *frame.Scanner
	records []byte // what is left of the current frame
}

func openFile(fsys disk.FS, file frame.File) (source, error) {
	frames, err := file.Scan(fsys)
	if err != nil {
		return nil, err
	}
	return &fileSource{path: file.Path, frames: frames}, nil
}

func (f *fileSource) next(s *checkpoint.Section) (ok bool, err error) {
	if len(f.records) == 0 {
		if !f.frames.More() {
			return false, nil
		}
		if f.records, err = f.frames.Next(); err != nil {
			return false, err
		}
	}
	if f.records, ok = decodeRecord(f.records, s); !ok {
		return false, fault.Damaged(f.path, "a record is malformed")
	}
	return true, nil
}

func (f *fileSource) close() { f.frames.Close() }

type memorySource struct {
	pull func() (checkpoint.Section, bool)
	stop func()
}

func openMemory(changes *checkpoint.Sections) source {
	pull, stop := iter.Pull(changes.Sorted())
	return memorySource{pull, stop}
}

func (m memorySource) next(s *checkpoint.Section) (ok bool, err error) {
	*s, ok = m.pull()
	return ok, nil
}

func (m memorySource) close() { m.stop() }
