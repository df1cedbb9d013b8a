package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/section"
)

// Write implements [checkpoint.Store].
func (s *Store) Write(plan *checkpoint.Plan) error {
	if err := s.writable(); err != nil {
		return err
	}
	err := s.checkPlan(plan)
	if err == nil && !s.prepared {
		err = s.prepare()
	}
	if err == nil {
		err = s.write(plan, false)
	}
	return s.classify(err)
}

// classify adds context to err, and makes it final unless the disk was full and nothing changed.
func (s *Store) classify(err error) error {
	if err == nil {
		return nil
	}
	full := disk.Full(err)
	if full && !errors.Is(err, syscall.ENOSPC) {
		err = fmt.Errorf("%w: %w", syscall.ENOSPC, err)
	}
	err = fmt.Errorf("writing a checkpoint in %s: %w", s.Path, err)
	if !full {
		s.err = err
	}
	return err
}

// checkPlan refuses a plan whose manifest would not describe the directory.
func (s *Store) checkPlan(plan *checkpoint.Plan) error {
	next := s.record
	next.Manifest = plan.Manifest
	if err := next.Validate(); err != nil {
		return err
	}
	if plan.Index < s.record.Index || plan.LastFile < s.record.LastFile {
		return errors.New("the plan is older than the checkpoint")
	}
	kept := plan.Files
	if plan.Blocks != nil {
		if _, ok := find(kept, plan.LastFile); !ok || plan.LastFile == s.record.LastFile {
			return fmt.Errorf("the plan has blocks, but does not list %d as a new file", plan.LastFile)
		}
		if size := kept[len(kept)-1].Size; size > checkpoint.MaxFileSize {
			return fmt.Errorf("the plan's block file would have %d bytes, which is too many", size)
		}
		kept = kept[:len(kept)-1]
	}
	for _, f := range kept {
		if have, _ := find(s.record.Files, f.Number); f.Size > have.Size || f.Size < have.Size && !f.Shortened {
			return fmt.Errorf("the plan keeps block file %d of %d bytes, which the checkpoint lacks", f.Number, f.Size)
		}
	}
	return nil
}

// write makes a checked plan the checkpoint. With rewrite, it keeps none of the
// present state files.
func (s *Store) write(plan *checkpoint.Plan, rewrite bool) (err error) {
	next := s.record
	next.Generation++

	var created, superseded []string
	defer func() {
		if disk.Full(err) {
			// What stays is overwritten by the next attempt, or removed at start.
			_ = s.remove(created...)
		}
	}()
	if plan.Blocks != nil { // first, because writing them completes the plan
		created = append(created, s.blockPath(plan.LastFile))
		if err := s.writeBlocks(plan); err != nil {
			return err
		}
	}
	next.Manifest, next.Files = plan.Manifest, slices.Clone(plan.Files)
	changes := cmp.Or(plan.Sections, &checkpoint.Sections{})
	if changeBytes := section.EncodedSize(changes); changeBytes > 0 || rewrite {
		keep := 0
		if !rewrite {
			keep = s.statesToKeep(changeBytes)
		}
		if keep == 0 {
			s.partialMerges = 0
		} else if keep < len(s.states) {
			s.partialMerges++
		}
		next.States, superseded = s.record.States[:keep], s.statePaths(s.record.States[keep:]...)
		next.LastState++
		file := checkpoint.File{Number: next.LastState}
		created = append(created, s.statePaths(file)...)
		file.Size, err = s.writeState(file.Number, changes, changeBytes, keep)
		if errors.Is(err, fault.ErrDamaged) && s.switchToTwins() {
			file.Size, err = s.writeState(file.Number, changes, changeBytes, keep)
		}
		if err != nil {
			return err
		}
		next.States = append(slices.Clip(next.States), file)
	}
	if err := s.commit(next, s.manifestPath(), s.twinPath()); err != nil {
		return err
	}
	s.setRecord(next)
	if err := s.remove(superseded...); err != nil {
		s.Logger.Warn("leaving superseded state files until the next start", "error", err)
	}
	return nil
}

// statePaths returns both copies of each state file.
func (l layout) statePaths(files ...checkpoint.File) (paths []string) {
	for _, f := range files {
		primary := l.stateFile(f)
		paths = append(paths, primary.Path, twinOf(primary).Path)
	}
	return paths
}
