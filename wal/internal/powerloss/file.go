package powerloss

import "github.com/weirmq/weir/wal/internal/disk"

// file mirrors a real file's changes in its node.
type file struct {
	disk.File
	disk *Disk
	path string
	node *node
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	failure := f.disk.before(Op{Kind: Write, Path: f.path})
	if failure != nil {
		if int(offset)+len(data) <= len(f.node.visible.data) {
			return 0, failure
		}
		data = data[:len(data)/2]
	}
	n, err := f.File.WriteAt(data, offset)
	f.node.write(data[:n], int(offset))
	if failure != nil {
		return n, failure
	}
	return n, err
}

func (f *file) Truncate(size int64) error {
	if err := f.disk.before(Op{Kind: Truncate, Path: f.path}); err != nil {
		return err
	}
	if err := f.File.Truncate(size); err != nil {
		return err
	}
	f.node.change(change{offset: int(size)})
	return nil
}

func (f *file) Sync() error { return f.disk.sync(Op{Kind: Sync, Path: f.path}, f.node) }
