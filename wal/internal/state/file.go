package state

import (
	"errors"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
)

// maxFileSize leaves room for a later version's record to be recognized.
const maxFileSize = 1 << 20

// Load reads the record at path. The error matches fs.ErrNotExist if there is
// none.
func Load(fsys disk.FS, path string) (Record, error) {
	b, err := disk.ReadFile(fsys, path, nil, maxFileSize)
	if errors.Is(err, disk.ErrTooLarge) {
		return Record{}, fault.Damaged(path, "the file is larger than any state record can be")
	}
	if err != nil {
		return Record{}, err
	}
	return decode(path, b)
}

// Create writes a log's first record, which appears whole or not at all. The
// caller syncs the directory.
func Create(fsys disk.FS, path string, r Record) error {
	temp := path + ".new"
	if err := Write(fsys, temp, r); err != nil {
		return err
	}
	return fsys.Rename(temp, path)
}

// Write writes and syncs a record at a temporary path. The caller renames it into place.
func Write(fsys disk.FS, path string, r Record) error { return disk.WriteFile(fsys, path, r.Encode()) }

// Update durably replaces the record. It lies within one sector, so writing it
// in place is atomic, takes one sync and needs no new space.
func Update(fsys disk.FS, path string, r Record) error {
	f, err := fsys.Edit(path)
	if err != nil {
		return err
	}
	return disk.WriteAndClose(f, r.Encode(), 0)
}
