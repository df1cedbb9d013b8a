package store

import (
	"errors"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// Shorten truncates a block file to the length that the checkpoint lists. It does nothing
// if the file is not listed. It passes the truncation to whenUnused, which may delay it.
func (s *Store) Shorten(number uint64, whenUnused func(path string, change func() error) error) error {
	f, ok := find(s.record.Files, number)
	if err := s.writable(); err != nil || !ok {
		return err
	}
	return whenUnused(s.blockPath(number), func() error { return s.truncate(f) })
}

// truncate syncs nothing: a start truncates the file again.
func (l layout) truncate(f checkpoint.File) error {
	file, err := l.FS.Edit(l.blockPath(f.Number))
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(f.Size), file.Close())
}
