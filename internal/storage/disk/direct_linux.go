package disk

import (
	"errors"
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

// directFile turns to the page cache if the file system, having accepted
// O_DIRECT, refuses a write: some want a coarser alignment, and what is left of
// a short write may have none.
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
