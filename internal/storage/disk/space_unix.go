//go:build linux || darwin || freebsd

package disk

import (
	"errors"
	"io/fs"
	"syscall"
)

// FreeSpace implements [FS]. It leaves out what is reserved for root.
func (OS) FreeSpace(path string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return available(&stat), nil
}

func available(stat *syscall.Statfs_t) int64 {
	return max(0, int64(stat.Bavail)) * blockSize(stat)
}

// Full reports whether err says that the disk, or the user's share of it, is full.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
