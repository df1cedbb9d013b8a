package recovery

import (
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// Checkpoint identifies the checkpoint that a log must continue from.
type Checkpoint struct {
	LogID segment.LogID
	Index uint64
	// Unknown says that the manifest is unreadable, so that Index means nothing.
	Unknown bool
}

// checkStart returns an error if the log has another ID than the checkpoint, or starts
// after the first entry that the checkpoint lacks. A nil checkpoint accepts any log.
func (d Dir) checkStart(a *Checkpoint, record state.Record) error {
	switch {
	case a == nil:
	case record.LogID != a.LogID:
		return fault.Damaged(d.StatePath(), "the file and the manifest belong to different logs")
	case record.Oldest > a.Index+1:
		return fault.Damaged(d.LogPath(), "the checkpoint ends at entry %d, but the log starts at %d", a.Index, record.Oldest)
	}
	return nil
}

// checkEnd returns an error if a log that ends at last stops short of the checkpoint.
func (d Dir) checkEnd(a *Checkpoint, last uint64) error {
	if a != nil && last < a.Index {
		return fault.Damaged(d.LogPath(), "the log ends at entry %d, before the checkpoint at %d", last, a.Index)
	}
	return nil
}
