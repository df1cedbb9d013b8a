package diskwatch

import (
	"time"

	"github.com/weirmq/weir/internal/storage/disk"
)

type file struct {
	disk.File
	fs    *FS
	limit time.Duration
}

func (f file) WriteAt(p []byte, offset int64) (int, error) {
	defer f.fs.end(f.fs.begin(f.limit))
	return f.File.WriteAt(p, offset)
}

func (f file) Truncate(size int64) error {
	defer f.fs.end(f.fs.begin(f.limit))
	return f.File.Truncate(size)
}

func (f file) Sync() error {
	defer f.fs.end(f.fs.begin(f.limit))
	return f.File.Sync()
}

func (f file) Close() error {
	defer f.fs.end(f.fs.begin(f.limit))
	return f.File.Close()
}

type reader struct {
	disk.Reader
	fs *FS
}

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	defer r.fs.end(r.fs.begin(quickLimit))
	return r.Reader.ReadAt(p, offset)
}

type appender struct {
	disk.Appender
	fs *FS
}

func (a appender) Append(index uint64, header, batch []byte) (bool, error) {
	defer a.fs.end(a.fs.begin(quickLimit))
	return a.Appender.Append(index, header, batch)
}

func (a appender) Sync() error {
	defer a.fs.end(a.fs.begin(quickLimit))
	return a.Appender.Sync()
}
