package powerloss

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/weirmq/weir/internal/disk"
)

// appender runs the real log library, whose file operations cannot be
// intercepted, and then takes the model through them one step at a time. A
// failed step is undone in the real directory, along with those after it.
type appender struct {
	disk.Appender
	disk *Disk
	dir  string
	path string // of the newest segment
}

// OpenAppender implements [disk.FS].
func (d *Disk) OpenAppender(tail disk.Tail) (disk.Appender, error) {
	library, err := d.OS.OpenAppender(tail)
	if err != nil {
		return nil, err
	}
	return &appender{Appender: library, disk: d, dir: tail.Dir, path: segmentPath(tail.Dir, tail.First)}, nil
}

func (a *appender) Append(index uint64, entry []byte) (bool, error) {
	a.disk.turn.Lock()
	defer a.disk.turn.Unlock()
	failure := a.disk.before(Op{Kind: Write, Path: a.path})
	rolled, err := a.Appender.Append(index, entry)
	if err != nil {
		return false, err
	}
	failure = a.recordWrite(failure)
	if !rolled {
		return false, failure
	}
	next := segmentPath(a.dir, index+1)
	if failure == nil {
		failure = a.recordRoll(next)
	}
	if failure != nil {
		return false, errors.Join(failure, os.Remove(next))
	}
	return true, nil
}

// recordWrite copies into the model what the real segment has gained, first
// cutting that short if the write is to fail. It returns the write's outcome.
func (a *appender) recordWrite(failure error) error {
	tail := a.disk.find(a.path)
	size := len(tail.visible.data)
	data, err := readFrom(a.path, int64(size))
	if err != nil {
		return err
	}
	if data, failure = a.disk.admit(a.path, tail, data, size, failure); failure != nil {
		if err := os.Truncate(a.path, int64(size+len(data))); err != nil {
			return err
		}
	}
	a.disk.update(func() { tail.write(data, size) })
	return failure
}

func (a *appender) recordRoll(next string) error {
	if _, err := os.Stat(next); err != nil {
		return err
	}
	if err := a.disk.sync(Op{Kind: Sync, Path: a.path, InLibrary: true}, a.disk.find(a.path)); err != nil {
		return err
	}
	if err := a.disk.before(Op{Kind: Create, Path: next, InLibrary: true}); err != nil {
		return err
	}
	a.disk.link(next, &node{})
	a.path = next
	return nil
}

func (a *appender) Sync() error {
	a.disk.turn.Lock()
	defer a.disk.turn.Unlock()
	return a.disk.sync(Op{Kind: Sync, Path: a.path}, a.disk.find(a.path))
}

func readFrom(path string, offset int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(f)
}

// segmentPath names a segment as the log library does.
func segmentPath(dir string, first uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%020d", first))
}
