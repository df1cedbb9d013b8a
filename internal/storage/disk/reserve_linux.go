package disk

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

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
