package powerloss

import (
	"io/fs"
	"syscall"

	"github.com/weirmq/weir/internal/storage/disk"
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
	return max(0, d.capacity-d.top.size()-d.reserved)
}

// Reserve implements [disk.FS]. A disk has one reservation at a time, which a crash ends.
func (d *Disk) Reserve(string) (disk.Reservation, error) { return reservation{d}, nil }

type reservation struct{ *Disk }

func (r reservation) Resize(size int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if size > r.reserved && size > r.capacity-r.top.size() {
		return syscall.ENOSPC
	}
	r.reserved = size
	return nil
}

func (r reservation) Close() error { return r.Resize(0) }

// Fill lowers the capacity so that only that many bytes are free, as another program could.
func (d *Disk) Fill(leave int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = d.top.size() + d.reserved + leave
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
