package recovery

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// A repair replaces the manifest and then the log, and a crash can come between the two.
// So it first writes the new log's state record as LOGSTATE.after-N, where N is the new
// checkpoint's index. If that file exists and the manifest's index is N, the checkpoint
// already holds all that could be read from the old log.
const stagedPrefix = "LOGSTATE.after-"

func (d Dir) stagedPath(index uint64) string {
	return filepath.Join(d.Path, fmt.Sprintf("%s%020d", stagedPrefix, index))
}

// StageRestart writes the state record of an empty log that follows checkpoint. It leaves the present log as it
// is. The caller must sync the data directory before it commits the checkpoint.
func (d Dir) StageRestart(checkpoint Checkpoint) error {
	if err := disk.MkdirAll(d.FS, d.LogPath()); err != nil {
		return err
	}
	record := state.Record{LogID: checkpoint.LogID, Oldest: checkpoint.Index + 1, Newest: checkpoint.Index + 1, Synced: checkpoint.Index, Clean: true}
	return disk.WriteFile(d.FS, d.stagedPath(checkpoint.Index), record.Encode())
}

// Restart durably replaces the log with the one that StageRestart prepared. The checkpoint must be durable, and
// its index must be above every index of the old log.
func (d Dir) Restart(checkpoint Checkpoint) error {
	old, err := d.list()
	if err != nil {
		return err
	}
	if err := disk.Touch(d.FS, segment.Path(d.LogPath(), checkpoint.Index+1)); err != nil {
		return err
	}
	if err := d.FS.SyncDir(d.LogPath()); err != nil {
		return err
	}
	if err := d.FS.Rename(d.stagedPath(checkpoint.Index), d.StatePath()); err != nil {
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
		index, _, _ := segment.ParseName(strings.TrimPrefix(name, stagedPrefix))
		if path := filepath.Join(d.Path, name); path == d.stagedPath(index) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// removeStaged deletes the staged records of repairs that never committed. If one stayed, a
// later checkpoint with the same index would look like an interrupted repair.
func (d Dir) removeStaged() error {
	paths, err := d.staged()
	for i := 0; i < len(paths) && err == nil; i++ {
		err = d.FS.Remove(paths[i])
	}
	return err
}
