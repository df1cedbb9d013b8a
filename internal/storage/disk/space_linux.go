package disk

import (
	"cmp"
	"syscall"
)

// blockSize returns the unit in which stat counts blocks. On Linux, Bsize is the best
// size for a transfer, which can be far larger. A file system may leave Frsize 0.
func blockSize(stat *syscall.Statfs_t) int64 {
	return int64(cmp.Or(stat.Frsize, stat.Bsize)) //nolint:unconvert // the fields' type varies by architecture
}
