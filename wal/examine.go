package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/store"
)

// Examine locks dataDir and reads every byte of its log and its checkpoint, however
// damaged they are. It is for use within this module. It changes nothing, except that it
// creates the lock file if there is none.
//
// Damage is reported in the result and not as an error. An error matches [ErrLocked] or
// [ErrNewerFormat], or says that dataDir is not a data directory or that a file could
// not be read.
func Examine(dataDir string, opts Options) (checkpoint.Salvage, error) {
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
	s := &examinedDir{lock: lock}
	if err := s.examine(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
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

// examinedDir is a [checkpoint.Salvage].
type examinedDir struct {
	lock        io.Closer
	checkpoints *store.Examination
	log         *recovery.Survey
	damage      fault.Report
}

func (s *examinedDir) examine(dir recovery.Dir) (err error) {
	found, refusal := store.Inspect(dir)
	if refusal == nil {
		refusal = dir.Check(found.Checkpoint())
	}
	if refusal != nil && !errors.Is(refusal, ErrDamaged) {
		return refusal
	}
	if s.checkpoints, err = store.Examine(dir, dir.Identify(), refusal != nil); err != nil {
		return err
	}
	if s.log, err = dir.Survey(s.checkpoints.Checkpoint()); err != nil {
		return err
	}
	// If Open would refuse the directory, the report must not be empty. When no file is
	// damaged, either an old manifest was put back or the disk gave different results on
	// two reads.
	if len(s.checkpoints.Damage)+len(s.log.Damage) == 0 {
		err = s.checkpoints.Damage.Note(cmp.Or(s.checkpoints.StaleManifest, refusal))
	}
	s.damage = slices.Concat(s.checkpoints.Damage, s.log.Damage)
	return err
}

func (s *examinedDir) Damage() []checkpoint.Damage { return slices.Clone(s.damage) }

func (s *examinedDir) Beyond() error { return s.checkpoints.Unrepairable }

func (s *examinedDir) Manifest() checkpoint.Manifest { return s.checkpoints.Manifest() }

func (s *examinedDir) DamagedFiles() []uint64 { return slices.Clone(s.checkpoints.DamagedFiles) }

func (s *examinedDir) LastIndex() uint64 { return max(s.checkpoints.LastIndex(), s.log.Last) }

func (s *examinedDir) ReadBlock(e checkpoint.Extent) ([]byte, error) {
	return s.checkpoints.ReadBlock(e)
}

func (s *examinedDir) Sections(restore func(key, value []byte) error) error {
	if err := s.Beyond(); err != nil {
		return err
	}
	return s.checkpoints.Sections(restore)
}

func (s *examinedDir) Replay(visit func(index uint64, batch []byte, whole bool) error) (lost bool, err error) {
	if err := s.Beyond(); err != nil {
		return true, err
	}
	return s.log.Lost, s.log.Replay(visit)
}

func (s *examinedDir) LostAfter(index uint64) bool { return s.log.LostAfter(index) }

func (s *examinedDir) Rebuild(plan *checkpoint.Plan) (setAside []string, err error) {
	if err := s.Beyond(); err != nil {
		return nil, err
	}
	return s.checkpoints.Rebuild(plan, s.log)
}

func (s *examinedDir) Close() error {
	s.checkpoints.Close()
	return s.lock.Close()
}
