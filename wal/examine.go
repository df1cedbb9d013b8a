package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/store"
)

// Examination is a locked data directory that has been read in full and not changed. Only
// ReadBlock is safe for concurrent use.
type Examination struct {
	// Damage lists every damaged or missing file, twins included. What a crash explains is not
	// damage: a torn tail, an unfinished checkpoint, or one copy of the manifest a step behind.
	Damage []checkpoint.Damage
	// Unrepairable is why no repair is possible, or nil. Sections, Replay and Rebuild return it too.
	Unrepairable error
	// DamagedFiles lists the block files of Manifest that are missing or have any damage, in order.
	DamagedFiles []uint64
	// LastIndex is the greatest index that anything in the directory mentions.
	LastIndex uint64

	lock        io.Closer
	checkpoints *store.Examination
	log         *recovery.Survey
}

// Examine locks dataDir and reads every byte of its log and its checkpoint, however
// damaged they are. It is for use within this module. It changes nothing, except that it
// creates the lock file if there is none.
//
// Damage is reported in the result and not as an error. An error matches [ErrLocked] or
// [ErrNewerFormat], or says that dataDir is not a data directory or that a file could
// not be read.
func Examine(dataDir string, opts Options) (*Examination, error) {
	dir, err := resolveDir(dataDir, opts)
	if err != nil {
		return nil, err
	}
	if err := checkUsed(dir); err != nil {
		return nil, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	e := &Examination{lock: lock}
	if err := e.examine(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return e, nil
}

func checkUsed(dir recovery.Dir) error {
	if _, err := dir.FS.List(dir.Path); err != nil {
		return fmt.Errorf("%s is not a data directory: %w; check data_dir", dir.Path, err)
	}
	used, err := dir.HasLog()
	if !used && err == nil {
		used, err = store.HasCheckpoint(dir)
	}
	if !used && err == nil {
		return fmt.Errorf("%s is not a data directory: it has no log and no checkpoint; check data_dir", dir.Path)
	}
	return err
}

func (e *Examination) examine(dir recovery.Dir) (err error) {
	found, refusal := store.Inspect(dir)
	if refusal == nil {
		refusal = dir.Check(found.Checkpoint())
	}
	if refusal != nil && !errors.Is(refusal, ErrDamaged) {
		return refusal
	}
	if e.checkpoints, err = store.Examine(dir, dir.Identify(), refusal != nil); err != nil {
		return err
	}
	if e.log, err = dir.Survey(e.checkpoints.Checkpoint()); err != nil {
		return err
	}
	// If Open would refuse the directory, the report must not be empty. When no file is
	// damaged, either an old manifest was put back or the disk gave different results on
	// two reads.
	if len(e.checkpoints.Damage)+len(e.log.Damage) == 0 {
		err = e.checkpoints.Damage.Note(cmp.Or(e.checkpoints.StaleManifest, refusal))
	}
	e.Damage = slices.Concat(e.checkpoints.Damage, e.log.Damage)
	e.Unrepairable, e.DamagedFiles = e.checkpoints.Unrepairable, slices.Clone(e.checkpoints.DamagedFiles)
	e.LastIndex = max(e.checkpoints.LastIndex(), e.log.Last)
	return err
}

// Manifest describes the checkpoint, from whichever copy is good.
func (e *Examination) Manifest() checkpoint.Manifest { return e.checkpoints.Manifest() }

// ReadBlock returns an intact block, even from a file whose header or length is bad.
func (e *Examination) ReadBlock(at checkpoint.Extent) ([]byte, error) {
	return e.checkpoints.ReadBlock(at)
}

// Sections is like [checkpoint.Store.Sections], and reads whichever copies are good.
func (e *Examination) Sections(restore func(key, value []byte) error) error {
	if e.Unrepairable != nil {
		return e.Unrepairable
	}
	return e.checkpoints.Sections(restore)
}

// Replay visits the intact batches after the checkpoint, in order. beforeGap is set until the
// first gap. A batch is valid only during the call. lost reports whether a batch that may have
// been acknowledged is unreadable or missing. A gap among batches that were never synced is no loss.
func (e *Examination) Replay(visit func(index uint64, batch []byte, beforeGap bool) error) (lost bool, err error) {
	if e.Unrepairable != nil {
		return true, e.Unrepairable
	}
	return e.log.Lost, e.log.Replay(visit)
}

// LostAfter reports whether an acknowledged batch may have been lost after index. Pass
// the last index that Replay visited, or the checkpoint's index if it visited none.
func (e *Examination) LostAfter(index uint64) bool { return e.log.LostAfter(index) }

// Rebuild makes plan the checkpoint, with healthy twins, and starts an empty log after it. The
// plan's index must be above LastIndex, and it must list none of DamagedFiles. Its Sections are
// changes to those of Manifest. Its Blocks may call ReadBlock.
//
// Every damaged file moves into set-aside/, and so does the whole log if any of it is damaged.
// setAside holds the new absolute paths. If Rebuild is interrupted, the directory either opens
// correctly, or is refused and can be repaired again with no further loss. Once Rebuild has
// changed anything, only Close may be called.
func (e *Examination) Rebuild(plan *checkpoint.Plan) (setAside []string, err error) {
	if e.Unrepairable != nil {
		return nil, e.Unrepairable
	}
	return e.checkpoints.Rebuild(plan, e.log)
}

// Close unlocks the directory.
func (e *Examination) Close() error {
	e.checkpoints.Close()
	return e.lock.Close()
}
