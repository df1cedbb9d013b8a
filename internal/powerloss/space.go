package powerloss

import (
	"io/fs"
	"syscall"
)

// SetCapacity sets how many bytes the disk's files may hold in all. A write that
// would grow them past it stores what fits and fails with syscall.ENOSPC. The
// disks that Kill and CutPower return inherit it.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Used returns the sum of the lengths of the disk's files, under each of their names.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.top.size()
}

// FreeSpace implements [disk.FS].
func (d *Disk) FreeSpace(string) (int64, error) { return d.free(), nil }

func (d *Disk) free() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return max(0, d.capacity-d.top.size())
}

// admit returns the part of a write to n that is carried out, and its outcome,
// given the failure that Before chose for it. The caller holds turn.
func (d *Disk) admit(path string, n *node, data []byte, offset int, failure error) ([]byte, error) {
	within := len(n.visible.data) - offset
	if failure != nil {
		if len(data) <= within {
			return nil, failure
		}
		data = data[:len(data)/2]
	}
	if room := max(0, int64(within)+d.free()); int64(len(data)) > room {
		data = data[:room]
		if failure == nil {
			failure = &fs.PathError{Op: "write", Path: path, Err: syscall.ENOSPC}
		}
	}
	return data, failure
}

func (n *node) size() int64 {
	size := int64(len(n.visible.data))
	for _, child := range n.visible.entries {
		size += child.size()
	}
	return size
}
