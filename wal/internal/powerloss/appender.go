package powerloss

import (
	"errors"
	"os"

	"github.com/weirmq/weir/wal/internal/disk"
	"github.com/weirmq/weir/wal/internal/segment"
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
	return &appender{Appender: library, disk: d, dir: tail.Dir, path: segment.Path(tail.Dir, tail.First)}, nil
}

func (a *appender) Append(index uint64, entry []byte) (bool, error) {
	failure := a.disk.before(Op{Kind: Write, Path: a.path})
	rolled, err := a.Appender.Append(index, entry)
	if err != nil {
		return false, err
	}
	if err := a.recordWrite(failure != nil); err != nil {
		return false, err
	}
	if !rolled {
		return false, failure
	}
	next := segment.Path(a.dir, index+1)
	if failure == nil {
		failure = a.recordRoll(next)
	}
	if failure != nil {
		return false, errors.Join(failure, os.Remove(next))
	}
	return true, nil
}

// recordWrite copies into the model what the real segment has gained, first
// cutting that in half if the write is to be short.
func (a *appender) recordWrite(short bool) error {
	data, err := os.ReadFile(a.path)
	if err != nil {
		return err
	}
	tail := a.disk.find(a.path)
	size := len(tail.visible.data)
	if short {
		data = data[:(size+len(data))/2]
		err = os.Truncate(a.path, int64(len(data)))
	}
	tail.write(data[size:], size)
	return err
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
	return a.disk.sync(Op{Kind: Sync, Path: a.path}, a.disk.find(a.path))
}
