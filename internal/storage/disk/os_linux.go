package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// CreateDirect implements [FS].
func (OS) CreateDirect(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_DIRECT, fileMode)
	if errors.Is(err, syscall.EINVAL) {
		return nil, errors.ErrUnsupported
	}
	if err != nil {
		return nil, err
	}
	return directFile{f}, nil
}

// reopenDirect opens f again for writes that bypass the page cache, or returns nil. It does so only on ext4 and XFS,
// which overwrite in place, and keep the cache right when a file is written both ways.
func reopenDirect(f *os.File) File {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &stat) != nil || stat.Type != unix.EXT4_SUPER_MAGIC && stat.Type != unix.XFS_SUPER_MAGIC {
		return nil
	}
	direct, err := os.OpenFile(f.Name(), os.O_WRONLY|syscall.O_DIRECT, 0)
	if err != nil {
		return nil
	}
	return directFile{direct}
}

// directFile falls back to the page cache if the file system accepts O_DIRECT and then refuses a write. Some file
// systems need a coarser alignment, and the rest of a short write may not be aligned at all.
type directFile struct{ *os.File }

func (f directFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	if !errors.Is(err, syscall.EINVAL) {
		return n, err
	}
	if _, clearErr := unix.FcntlInt(f.Fd(), unix.F_SETFL, 0); clearErr != nil {
		return n, err
	}
	return f.File.WriteAt(data, offset)
}

// ReadCached implements [CachedReader].
func (r osReader) ReadCached(data []byte, offset int64) bool {
	n, err := unix.Preadv2(int(r.Fd()), [][]byte{data}, offset, unix.RWF_NOWAIT)
	return err == nil && n == len(data)
}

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

// Reserve implements [FS], with a file that has no name.
func (OS) Reserve(dir string) (Reservation, error) {
	f, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, fileMode)
	if err != nil {
		return nil, err
	}
	return &reservation{File: f}, nil
}

type reservation struct {
	*os.File
	size int64
}

func (r *reservation) Resize(size int64) (err error) {
	if size > r.size {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Fallocate(int(r.Fd()), 0, r.size, size-r.size)
		}
	}
	if err != nil {
		size = r.size // a part may have been allocated
	}
	if err = cmp.Or(err, r.Truncate(size)); err == nil {
		r.size = size
	}
	return err
}

// blockSize returns the unit in which stat counts blocks. On Linux, Bsize is the best
// size for a transfer, which can be far larger. A file system may leave Frsize 0.
func blockSize(stat *syscall.Statfs_t) int64 {
	return int64(cmp.Or(stat.Frsize, stat.Bsize)) //nolint:unconvert // the fields' type varies by architecture
}
