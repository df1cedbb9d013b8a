package recovery

import (
	"fmt"
	"path/filepath"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// A repair replaces the manifest and then the log, and cannot do both at once. So
// it first stages the new log's record under a name of its own. If the manifest
// has the index in that name, the old log has already been salvaged.
const stagedPrefix = "LOGSTATE.after-"

func (d Dir) stagedPath(index uint64) string {
	return filepath.Join(d.Path, fmt.Sprintf("%s%020d", stagedPrefix, index))
}

// StageRestart readies an empty log that follows a, without disturbing the
// present one. The caller syncs the data directory before it commits a.
func (d Dir) StageRestart(a Checkpoint) error {
	if err := disk.MkdirAll(d.FS, d.LogPath()); err != nil {
		return err
	}
	record := state.Record{LogID: a.LogID, Oldest: a.Index + 1, Newest: a.Index + 1, Synced: a.Index, Clean: true}
	return state.Write(d.FS, d.stagedPath(a.Index), record)
}

// Restart durably replaces the log with the one that was staged for a, which
// must be durable and above every index of the old log.
func (d Dir) Restart(a Checkpoint) error {
	old, err := d.list()
	if err != nil {
		return err
	}
	if err := disk.Touch(d.FS, segment.Path(d.LogPath(), a.Index+1)); err != nil {
		return err
	}
	if err := d.FS.SyncDir(d.LogPath()); err != nil {
		return err
	}
	if err := d.FS.Rename(d.stagedPath(a.Index), d.StatePath()); err != nil {
		return err
	}
	if err := d.FS.SyncDir(d.Path); err != nil {
		return err
	}
	if err := d.removeSegments(old.segments); err != nil {
		return err
	}
	return d.removeStaged()
}

// staged returns the paths of the records that repairs have staged.
func (d Dir) staged() (paths []string, err error) {
	names, err := d.FS.List(d.Path)
	for _, name := range names {
		if len(name) > len(stagedPrefix) {
			index, _, _ := segment.ParseName(name[len(stagedPrefix):])
			if path := filepath.Join(d.Path, name); path == d.stagedPath(index) {
				paths = append(paths, path)
			}
		}
	}
	return paths, err
}

// removeStaged removes the records of repairs that came to nothing, before a
// checkpoint can reach the index of one.
func (d Dir) removeStaged() error {
	paths, err := d.staged()
	for i := 0; i < len(paths) && err == nil; i++ {
		err = d.FS.Remove(paths[i])
	}
	return err
}
