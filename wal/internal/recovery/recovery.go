// Package recovery checks a data directory's log and makes it ready for appending, after a
// clean stop or a crash. It checks everything before it changes anything, and is itself
// safe to interrupt at any point. For a repair, it also reads a damaged log ([Survey]) and
// replaces it with an empty one ([Dir.Restart]).
//
// Of Weir's packages, it may import internal/storage, fault, segment and state.
package recovery

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/state"
)

// Dir is a data directory.
type Dir struct {
	FS          disk.FS
	Path        string // absolute
	SegmentSize int
	Logger      *slog.Logger
}

// LockPath returns the file whose lock stands for the whole directory.
func (d Dir) LockPath() string { return filepath.Join(d.Path, "LOCK") }

// LogPath returns the folder of segments.
func (d Dir) LogPath() string { return filepath.Join(d.Path, "log") }

// StatePath returns the state record's file. It lies outside the folder of
// segments so that it outlives the loss of that folder.
func (d Dir) StatePath() string { return filepath.Join(d.Path, "LOGSTATE") }

// AsidePath returns the folder that keeps whatever recovery or a repair takes away.
func (d Dir) AsidePath() string { return filepath.Join(d.Path, "set-aside") }

// Log is a log that is whole and durable.
type Log struct {
	// Record is as stored. Its Synced is the log's last index.
	Record state.Record
	// Segments holds each segment's first index, ascending. It is never empty.
	Segments []uint64
	// TailSize is the length of the newest segment, which is not full.
	TailSize int
}

// Recover checks the log, and that it continues from checkpoint. If checkpoint is nil and
// d never had a log, it creates one. It ends by syncing the data directory. The caller must
// hold the directory's lock. After an error of package fault, nothing has been changed.
func (d Dir) Recover(checkpoint *Checkpoint) (Log, error) {
	found, err := d.readAndCheck(checkpoint)
	if errors.Is(err, errNoRecord) {
		var record state.Record
		if record, err = d.create(); err == nil {
			found, err = d.inspect(record)
		}
	}
	if err != nil {
		return Log{}, err
	}
	return d.finishRecovery(found)
}

var errNoRecord = errors.New("the log has no state record")

// readAndCheck reads the log and writes nothing. It returns errNoRecord if there is
// neither a state record nor a checkpoint.
func (d Dir) readAndCheck(checkpoint *Checkpoint) (findings, error) {
	record, err := state.Load(d.FS, d.StatePath())
	if errors.Is(err, fs.ErrNotExist) && checkpoint == nil {
		return findings{}, errNoRecord
	}
	if err != nil {
		return findings{}, fault.Reading(d.StatePath(), 0, err)
	}
	if err := d.checkStart(checkpoint, record); err != nil {
		return findings{}, err
	}
	found, err := d.inspect(record)
	if err != nil {
		return findings{}, err
	}
	return found, d.checkEnd(checkpoint, found.run.Next-1)
}
