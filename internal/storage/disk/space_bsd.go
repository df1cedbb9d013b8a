//go:build darwin || freebsd

package disk

import "syscall"

// blockSize returns the unit in which stat counts blocks. Here that is Bsize, and the
// best size for a transfer is Iosize.
func blockSize(stat *syscall.Statfs_t) int64 { return int64(stat.Bsize) }
