package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// syncData makes a file's bytes and length durable, and perhaps not its times.
func syncData(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err == nil {
			return nil
		} else if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// startWriting asks the kernel to start writing a range of f to the disk, and does not wait.
// If the write fails, the next sync reports it.
func startWriting(f *os.File, from, to int) {
	_ = unix.SyncFileRange(int(f.Fd()), int64(from), int64(to-from), unix.SYNC_FILE_RANGE_WRITE)
}
