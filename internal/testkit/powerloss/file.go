package powerloss

import (
	"syscall"

	"github.com/weirmq/weir/internal/storage/disk"
)

// file mirrors a real file's changes in its node.
type file struct {
	disk.File
	disk *Disk
	path string
	node *node
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	f.disk.turn.Lock()
	defer f.disk.turn.Unlock()
	failure := f.disk.before(Op{Kind: Write, Path: f.path})
	data, failure = f.disk.admit(f.path, f.node, data, int(offset), failure)
	n, err := f.File.WriteAt(data, offset)
	f.disk.update(func() { f.node.write(data[:n], int(offset)) })
	if failure != nil {
		return n, failure
	}
	return n, err
}

func (f *file) Truncate(size int64) error {
	f.disk.turn.Lock()
	defer f.disk.turn.Unlock()
	if err := f.disk.before(Op{Kind: Truncate, Path: f.path}); err != nil {
		return err
	}
	if err := f.File.Truncate(size); err != nil {
		return err
	}
	f.disk.update(func() { f.node.change(change{offset: int(size)}) })
	return nil
}

func (f *file) Sync() error {
	f.disk.turn.Lock()
	defer f.disk.turn.Unlock()
	return f.disk.sync(Op{Kind: Sync, Path: f.path}, f.node)
}

// directFile refuses what a file opened with O_DIRECT would.
type directFile struct{ disk.File }

func (f directFile) WriteAt(data []byte, offset int64) (int, error) {
	if !disk.Aligned(data, offset) {
		return 0, syscall.EINVAL
	}
	return f.File.WriteAt(data, offset)
}
