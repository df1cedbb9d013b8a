package powerloss

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirmq/weir/internal/storage/disk"
)

// appender runs the real log library, whose file operations cannot be
// intercepted, and then takes the model through them one step at a time. A
// failed step is undone in the real directory, along with those after it.
type appender struct {
	disk.Appender
	disk *Disk
	dir  string
	path string // of the newest segment
	size int    // of its entries
}

// OpenAppender implements [disk.FS].
func (d *Disk) OpenAppender(tail disk.Tail) (disk.Appender, error) {
	library, err := d.OS.OpenAppender(tail)
	if err != nil {
		return nil, err
	}
	return &appender{Appender: library, disk: d, dir: tail.Dir, path: segmentPath(tail.Dir, tail.First), size: tail.Size}, nil
}

func (a *appender) Append(index uint64, header, batch []byte) (bool, error) {
	a.disk.turn.Lock()
	defer a.disk.turn.Unlock()
	failure := a.disk.before(Op{Kind: Write, Path: a.path})
	rolled, err := a.Appender.Append(index, header, batch)
	if err != nil {
		return false, err
	}
	failure = a.recordWrite(disk.Framed(len(header)+len(batch)), failure)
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
func (a *appender) recordWrite(length int, failure error) error {
	tail, size := a.disk.find(a.path), a.size
	data, err := readAt(a.path, size, length)
	if err != nil {
		return err
	}
	if data, failure = a.disk.admit(a.path, tail, data, size, failure); failure != nil {
		// Whatever the write covered was zeros.
		end := size + len(data)
		if err := errors.Join(os.Truncate(a.path, int64(end)), os.Truncate(a.path, int64(max(end, len(tail.visible.data))))); err != nil {
			return err
		}
	}
	a.size += len(data)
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
	a.path, a.size = next, 0
	return nil
}

func (a *appender) Sync() error {
	a.disk.turn.Lock()
	defer a.disk.turn.Unlock()
	return a.disk.sync(Op{Kind: Sync, Path: a.path}, a.disk.find(a.path))
}

func readAt(path string, offset, length int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, length)
	_, err = f.ReadAt(data, int64(offset))
	return data, err
}

// segmentPath names a segment as the log library does.
func segmentPath(dir string, first uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%020d", first))
}
