package recovery

import (
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// create starts a log in a directory that has no state record. It writes the record last,
// once the segment that the record names is durable.
func (d Dir) create() (state.Record, error) {
	record := state.Record{Oldest: 1, Newest: 1, Clean: true}
	rand.Read(record.LogID[:])

	if err := d.checkUnused(); err != nil {
		return record, err
	}
	if err := disk.MkdirAll(d.FS, d.LogPath()); err != nil {
		return record, err
	}
	if err := disk.Touch(d.FS, segment.Path(d.LogPath(), 1)); err != nil {
		return record, err
	}
	if err := d.FS.SyncDir(d.LogPath()); err != nil {
		return record, err
	}
	if err := d.FS.SyncDir(d.Path); err != nil {
		return record, err
	}
	if err := disk.SyncParents(d.FS, d.Path); err != nil {
		return record, err
	}
	// The rename makes the record appear whole or not at all. The caller syncs the directory.
	if err := disk.WriteFile(d.FS, d.StatePath()+".new", record.Encode()); err != nil {
		return record, err
	}
	return record, d.FS.Rename(d.StatePath()+".new", d.StatePath())
}

// checkUnused accepts only what an interrupted create leaves: at most an empty
// first segment.
func (d Dir) checkUnused() error {
	files, err := d.list()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	used := fault.Damaged(d.StatePath(), "the log's state record is missing, but %s has been written to", d.LogPath())
	if len(files.leftovers) > 0 {
		return used
	}
	for _, first := range files.segments {
		_, err := disk.ReadFile(d.FS, segment.Path(d.LogPath(), first), nil, 0)
		if first != 1 || errors.Is(err, disk.ErrTooLarge) {
			return used
		}
		if err != nil {
			return err
		}
	}
	return nil
}
