package shard

import (
	"errors"
	"math"
	"slices"
	"syscall"

	"github.com/weirmq/weir/broker/internal/compact"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

const (
	// largestCopy is the most that a checkpoint copies out of older files.
	largestCopy = 64 << 20
	// A checkpoint on a full disk takes this much of the reserve beyond its new entries:
	// stateRoom for its other files, and copyRoom if there is garbage to free by copying.
	stateRoom, copyRoom = 256 << 10, 4 << 20
	// logRoom is the part of the reserve that checkpoints leave to the log.
	logRoom = 1 << 20
	// smallGain is the part of the trigger, as a divisor, that is worth a checkpoint of its own if it is
	// the garbage of an idle shard.
	smallGain = 32
)

// chooseWork says whether a checkpoint is due, what it should copy, and whether
// the disk has room for it.
func (s *Shard) chooseWork(look bool) (round compact.Round, fits bool) {
	c := &s.checkpoints
	s.mu.Lock()
	files, fresh, wanted, low, logged := c.source.Files(), c.source.Usage().Unplanned, c.wanted(), s.disk.low, c.logged
	filesMissing := s.replica != nil && s.replica.filesMissing
	s.mu.Unlock()
	if filesMissing {
		return round, true
	}
	worth := c.budget.trigger
	if look {
		if c.files.Look(files); logged == c.loggedAtLook {
			worth /= smallGain
		}
		c.loggedAtLook = logged
	}
	var room int64
	if low && slices.ContainsFunc(files, func(f checkpoint.File) bool { return compact.Garbage(f) > 0 }) {
		room = copyRoom
	}
	spare := s.findRoom(fresh+room) - fresh
	limit := min(largestCopy, max(spare, 0)/4)
	wanted = wanted || low && look && logged > 0 // the log may hold entries that have been trimmed since
	wanted = !low && s.repackSparse(limit, worth, wanted) || wanted
	for {
		if low {
			round = s.reclaim(files, limit)
		} else {
			round = c.files.Plan(files, compact.Limits{Worth: worth, Copy: limit})
		}
		if round.Due = round.Due || wanted; !round.Due || spare < 0 {
			return round, spare >= 0
		}
		chosen := slices.Clone(round.Move)
		if round.Move = slices.DeleteFunc(round.Move, s.unreadable); len(round.Move) > 0 || len(chosen) == 0 {
			break
		}
		// None of them can be read, so a checkpoint for their sake would free nothing.
		files = slices.DeleteFunc(files, func(f checkpoint.File) bool { return slices.Contains(chosen, f.Number) })
	}
	if spare < 2*c.budget.unwritten {
		round.Merge = 0 // the room is for new entries
	}
	s.prepare(c.source.CheckMerges, round.Merge)
	return round, true
}

// findRoom returns the free space, after drawing on the reserve if a checkpoint with that
// many bytes of blocks would not fit.
func (s *Shard) findRoom(blocks int64) int64 {
	store := s.checkpoints.store
	free, err := store.FreeSpace()
	if lack := blocks + stateRoom - free; err == nil && lack > 0 && blocks > 0 {
		s.unreserve(lack)
		free, err = store.FreeSpace()
	}
	if err != nil {
		return math.MaxInt64 // not every system can tell
	}
	return free
}

func (s *Shard) unreserve(bytes int64) {
	s.checkpoints.store.Unreserve(bytes, min(logRoom, s.cfg.Limits.MinFreeDisk/16))
}

// reclaim chooses the work when the disk is low on space. Its last resort is to rewrite blocks that hold both
// removed and live entries. That turns the old blocks into garbage for a later round.
func (s *Shard) reclaim(files []checkpoint.File, limit int64) compact.Round {
	c := &s.checkpoints
	s.mu.Lock()
	files = slices.DeleteFunc(slices.Clone(files), func(f checkpoint.File) bool { return f.Live > 0 && c.source.Held(f.Number) })
	s.mu.Unlock()
	round := c.files.Reclaim(files, limit)
	if !round.Due {
		round.Due = s.prepare(c.source.Repack, min(limit, c.budget.trigger))
	}
	return round
}

// repackSparse has the next plan free the blocks that only a few entries keep, and reports whether it has found any.
func (s *Shard) repackSparse(limit, worth int64, checkpointDue bool) bool {
	c := &s.checkpoints
	if checkpointDue {
		worth = 0
	}
	return s.prepare(func(limit int64) checkpoint.Preparation { return c.source.RepackSparse(limit, worth) }, min(limit, c.budget.trigger))
}

// prepare reads the blocks that the next plan needs, and reports whether it needs any.
func (s *Shard) prepare(choose func(limit int64) checkpoint.Preparation, limit int64) bool {
	s.mu.Lock()
	read := choose(limit)
	s.mu.Unlock()
	return read(s.readFailed)
}

// unreadable checks a file before its blocks are copied, and reports whether the check failed.
func (s *Shard) unreadable(file uint64) bool {
	err := s.checkpoints.store.CheckFile(file)
	if err != nil {
		s.readFailed(file, err)
	}
	return err != nil
}

// readFailed marks a damaged file, so that it stays as it is for `weir repair`. Any other failed read is tried again later.
func (s *Shard) readFailed(file uint64, err error) {
	if !errors.Is(err, wal.ErrDamaged) {
		s.logger.Warn("compaction cannot read a block file for now", "error", err)
		return
	}
	s.logger.Error("a block file is damaged and stays as it is; see weir verify", "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpoints.source.MarkDamaged(file)
}

// detach makes any unfinished plan independent of a file without live entries, and reports whether it could.
func (s *Shard) detach(file uint64) bool {
	s.mu.Lock()
	load := s.checkpoints.source.Detach(file)
	s.mu.Unlock()
	err := load()
	if err != nil {
		s.readFailed(file, err)
	}
	return err == nil
}

// releaseDead makes room for a checkpoint that does not fit. Trims and deletes may have emptied whole files, or
// the ends of files. It frees those by writing only a new manifest, which needs very little space.
func (s *Shard) releaseDead() error {
	c := &s.checkpoints
	var dead []uint64
	var ends []checkpoint.File
	if !s.syncLog(func() { dead, ends = c.source.Dead(), c.source.DeadTails() }) {
		return s.removeUnused()
	}
	if dead = slices.DeleteFunc(dead, func(file uint64) bool { return !s.detach(file) }); len(dead)+len(ends) == 0 {
		return s.removeUnused()
	}
	isDead := func(f checkpoint.File) bool { return slices.Contains(dead, f.Number) }
	manifest := c.store.Manifest()
	manifest.Files = slices.DeleteFunc(manifest.Files, isDead)
	for i, left := 0, ends; len(left) > 0; i++ { // both are in the order of their numbers
		if manifest.Files[i].Number == left[0].Number {
			manifest.Files[i], left = left[0], left[1:]
		}
	}
	if err := c.store.Write(&checkpoint.Plan{Manifest: manifest}); errors.Is(err, syscall.ENOSPC) {
		return s.removeUnused()
	} else if err != nil {
		return err
	}
	if c.plan != nil {
		c.plan.Files = slices.DeleteFunc(c.plan.Files, isDead)
	}
	s.mu.Lock()
	c.source.Release(dead)
	c.source.ReleaseTails(ends)
	s.mu.Unlock()
	return s.removeUnused()
}

// removeUnused frees the files, and the ends of files, that nothing needs any more.
func (s *Shard) removeUnused() error {
	s.mu.Lock()
	unused, shortened := s.checkpoints.source.Unused(), s.checkpoints.source.Shortened()
	s.mu.Unlock()
	for _, file := range shortened {
		if err := s.checkpoints.store.Shorten(file); err != nil {
			return err
		}
	}
	for _, file := range unused {
		if err := s.checkpoints.store.Remove(file); err != nil {
			return err
		}
	}
	return nil
}
