package recovery

import (
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// HasLog reports whether d has a state record, in any condition, or a segment
// that shows that it once had one.
func (d Dir) HasLog() (bool, error) {
	f, err := d.FS.Open(d.StatePath())
	if err == nil {
		return true, f.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = d.checkUnused()
	}
	if errors.Is(err, fault.ErrDamaged) {
		return true, nil
	}
	return false, err
}

// Identify returns the ID that most of the log's files have, or a new one if
// none of them can tell.
func (d Dir) Identify() (best segment.LogID) {
	rand.Read(best[:])
	votes := map[segment.LogID]int{}
	vote := func(id segment.LogID) {
		if votes[id]++; votes[id] > votes[best] {
			best = id
		}
	}
	// Survey reports whatever cannot be read here.
	if record, err := state.Load(d.FS, d.StatePath()); err == nil {
		vote(record.LogID)
	}
	files, _ := d.list()
	for _, first := range files.segments {
		if id, ok := segment.ReadLogID(d.FS, segment.Path(d.LogPath(), first)); ok {
			vote(id)
		}
	}
	return best
}

// Check returns the error with which Recover would refuse d, and writes nothing.
func (d Dir) Check(checkpoint *Checkpoint) error {
	_, err := d.readAndCheck(checkpoint)
	if errors.Is(err, errNoRecord) {
		return d.checkUnused()
	}
	return err
}
