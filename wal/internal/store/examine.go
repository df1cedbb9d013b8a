package store

import (
	"fmt"

	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
)

// Examination describes a checkpoint that may be damaged. Its Store reads from whichever
// copies are good.
type Examination struct {
	*Store
	// Damage lists the damaged files. What a crash leaves behind does not count.
	Damage fault.Report
	// Unrepairable is why no repair is possible, or nil.
	Unrepairable error
	// DamagedFiles are the numbers of the block files in Damage.
	DamagedFiles []uint64
	// StaleManifest is not nil if the twin is used because it is newer than the manifest.
	// It is not in Damage, because a crash can leave the two one checkpoint apart.
	StaleManifest error

	contents contents
}

// HasCheckpoint reports whether dir shows any sign of a checkpoint.
func HasCheckpoint(dir recovery.Dir) (bool, error) {
	c, err := layout{Dir: dir}.readContents()
	return c.hasCheckpoint(), err
}

// Examine reads every file of the checkpoint, and writes nothing. id is that of
// the directory's log, and refused says that the directory does not open as it is.
// Of the errors of package fault, it returns only that of a newer format.
func Examine(dir recovery.Dir, id segment.LogID, refused bool) (*Examination, error) {
	e := &Examination{Store: newStore(dir, id)}
	var err error
	if e.contents, err = e.readContents(); err != nil || !e.contents.hasCheckpoint() {
		return e, err
	}
	e.chooseManifest(refused)
	if err := e.checkStates(); err != nil {
		return nil, err
	}
	for _, f := range e.record.Files {
		if err := e.blockFile(f).Check(e.FS); err != nil {
			if err := e.Damage.Note(err); err != nil {
				return nil, err
			}
			e.DamagedFiles = append(e.DamagedFiles, f.Number)
		}
	}
	return e, nil
}

func (e *Examination) chooseManifest(refused bool) {
	primary, twin, lead := e.contents.primary, e.contents.twin, e.contents.twinLead()
	chosen := primary
	switch {
	case primary.damage != nil && twin.damage != nil:
		_, _ = e.Damage.Note(primary.damage), e.Damage.Note(twin.damage)
		e.markUnrepairable(primary.path)
		return
	case primary.damage != nil:
		chosen, _ = twin, e.Damage.Note(primary.damage)
	case twin.damage == nil && twin.LogID == e.id && primary.LogID != e.id:
		chosen = twin
	case lead > 1, lead == 1 && refused:
		// The newer manifest was committed, so files that the older one lists may be gone.
		chosen, e.StaleManifest = twin, primary.mismatch(twin.Record)
	}
	e.id = chosen.LogID
	e.setRecord(chosen.Record)
	_, _ = e.Damage.Note(primary.checkAgainst(e.record)), e.Damage.Note(twin.checkAgainst(e.record))
}

// checkStates reads both copies of each state file, and picks a good one.
func (e *Examination) checkStates() error {
	for i, primary := range e.states {
		twin := twinOf(primary)
		primaryErr, twinErr := primary.Check(e.FS), twin.Check(e.FS)
		for _, err := range []error{primaryErr, twinErr} {
			if err := e.Damage.Note(err); err != nil {
				return err
			}
		}
		if primaryErr != nil {
			e.states[i] = twin
			if twinErr != nil {
				e.markUnrepairable(primary.Path)
			}
		}
	}
	return nil
}

func (e *Examination) markUnrepairable(path string) {
	if e.Unrepairable == nil {
		e.Unrepairable = fmt.Errorf("%w beyond repair: %s and its twin are both bad or missing; "+
			"restore the directory from a backup, or change data_dir to start empty", fault.ErrDamaged, path)
	}
}

// Checkpoint returns what the log must agree with.
func (e *Examination) Checkpoint() recovery.Checkpoint {
	c := e.contents
	unknown := c.hasCheckpoint() && c.primary.damage != nil && c.twin.damage != nil
	return recovery.Checkpoint{LogID: e.id, Index: e.record.Index, Unknown: unknown}
}

// LastIndex returns the greatest index in either copy of the manifest.
func (e *Examination) LastIndex() uint64 {
	return max(e.contents.primary.Index, e.contents.twin.Index)
}
