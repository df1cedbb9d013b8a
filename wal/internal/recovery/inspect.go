package recovery

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// findings describes a log that has no damage, though a crash may have left work to finish.
type findings struct {
	record    state.Record
	segments  []uint64 // the live ones
	dropped   []uint64 // older ones, which were dropped but not yet deleted
	leftovers []string
	tail      segment.Segment // the newest
	run       segment.Extent  // its intact entries; any bytes after them are torn
}

// inspect reads the whole log and checks it against record. It writes nothing.
func (d Dir) inspect(record state.Record) (findings, error) {
	files, err := d.list()
	if errors.Is(err, fs.ErrNotExist) {
		return findings{}, fault.Damaged(d.LogPath(), "the log's folder is missing")
	}
	if err != nil {
		return findings{}, err
	}
	oldest, ok := slices.BinarySearch(files.segments, record.Oldest)
	if !ok {
		return findings{}, fault.Damaged(segment.Path(d.LogPath(), record.Oldest), "the oldest segment is missing")
	}
	f := findings{
		record:    record,
		segments:  files.segments[oldest:],
		dropped:   files.segments[:oldest],
		leftovers: files.leftovers,
	}
	if !slices.Contains(f.segments, record.Newest) {
		return findings{}, fault.Damaged(segment.Path(d.LogPath(), record.Newest), "the newest segment is missing")
	}

	// A segment is synced before its successor is created, so only the last can
	// be torn.
	for i, first := range f.segments {
		f.tail, err = segment.Read(d.FS, d.LogPath(), record.LogID, first, f.tail.Data)
		if err == nil && i+1 < len(f.segments) {
			err = f.tail.ScanWhole(f.segments[i+1], nil)
		}
		if err != nil {
			return findings{}, err
		}
	}
	if f.run, err = f.tail.Scan(nil); err != nil {
		return findings{}, err
	}
	return f, f.checkTail()
}

// checkTail returns an error if the newest segment lacks an entry that is known
// to have been durable, or has changed since a clean stop.
func (f findings) checkTail() error {
	path, next, offset := f.tail.Path, f.run.Next, f.run.Size
	if next <= f.record.Synced {
		return fault.Damaged(path, "entry %d at offset %d is missing or unreadable, "+
			"but the log had been synced through entry %d", next, offset, f.record.Synced)
	}
	if f.record.Clean && (next-1 > f.record.Synced || offset < len(f.tail.Data)) {
		return fault.Damaged(path, "the log was closed at entry %d, "+
			"but goes on to offset %d", f.record.Synced, len(f.tail.Data))
	}
	if later, found := f.tail.FindProofOfSync(f.run); found {
		return fault.Damaged(path, "entry %d at offset %d is unreadable, "+
			"but entry %d shows that it had been synced", next, offset, later)
	}
	return nil
}

// Checkpoint identifies the checkpoint that a log must continue from.
type Checkpoint struct {
	LogID segment.LogID
	Index uint64
	// Unknown says that the manifest is unreadable, so that Index means nothing.
	Unknown bool
}

// checkStart returns an error if the log has another ID than the checkpoint, or starts
// after the first entry that the checkpoint lacks. A nil checkpoint accepts any log.
func (d Dir) checkStart(checkpoint *Checkpoint, record state.Record) error {
	switch {
	case checkpoint == nil:
	case record.LogID != checkpoint.LogID:
		return fault.Damaged(d.StatePath(), "the file and the manifest belong to different logs")
	case record.Oldest > checkpoint.Index+1:
		return fault.Damaged(d.LogPath(), "the checkpoint ends at entry %d, but the log starts at %d", checkpoint.Index, record.Oldest)
	}
	return nil
}

// checkEnd returns an error if a log that ends at last stops short of the checkpoint.
func (d Dir) checkEnd(checkpoint *Checkpoint, last uint64) error {
	if checkpoint != nil && last < checkpoint.Index {
		return fault.Damaged(d.LogPath(), "the log ends at entry %d, before the checkpoint at %d", last, checkpoint.Index)
	}
	return nil
}
