package broker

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
)

// chooseWork says whether a checkpoint is due, what it should copy, and whether
// the disk has room for it.
func (b *Broker) chooseWork(look bool) (round compact.Round, fits bool) {
	c := &b.checkpoints
	b.mu.Lock()
	files, fresh, wanted, low, logged := c.source.Files(), c.source.Usage().Fresh, c.wanted(), b.disk.low, c.logged
	early := b.cluster != nil && b.cluster.early
	b.mu.Unlock()
	if early {
		return round, true
	}
	if look {
		c.files.Look(files)
	}
	var room int64
	if low && slices.ContainsFunc(files, func(f checkpoint.File) bool { return compact.Garbage(f) > 0 }) {
		room = copyRoom
	}
	spare := b.findRoom(fresh+room) - fresh
	limit := min(largestCopy, max(spare, 0)/4)
	wanted = wanted || low && look && logged > 0 // the log may hold entries that have been trimmed since
	for {
		if low {
			round = b.reclaim(files, limit)
		} else {
			round = c.files.Plan(files, compact.Limits{Worth: c.budget.trigger, Copy: limit})
		}
		if round.Due = round.Due || wanted; !round.Due || spare < 0 {
			return round, spare >= 0
		}
		chosen := slices.Clone(round.Move)
		if round.Move = slices.DeleteFunc(round.Move, b.unreadable); len(round.Move) > 0 || len(chosen) == 0 {
			break
		}
		// None of them can be read, so a checkpoint for their sake would free nothing.
		files = slices.DeleteFunc(files, func(f checkpoint.File) bool { return slices.Contains(chosen, f.Number) })
	}
	if spare < 2*c.budget.unwritten {
		round.Merge = 0 // the room is for new entries
	}
	b.prepare(c.source.CheckMerges, round.Merge)
	return round, true
}

// findRoom returns the free space, after drawing on the reserve if a checkpoint with that
// many bytes of blocks would not fit.
func (b *Broker) findRoom(blocks int64) int64 {
	store := b.checkpoints.store
	free, err := store.FreeSpace()
	if lack := blocks + stateRoom - free; err == nil && lack > 0 && blocks > 0 {
		b.unreserve(lack)
		free, err = store.FreeSpace()
	}
	if err != nil {
		return math.MaxInt64 // not every system can tell
	}
	return free
}

func (b *Broker) unreserve(bytes int64) {
	b.checkpoints.store.Unreserve(bytes, min(logRoom, b.cfg.Limits.MinFreeDisk/16))
}

// reclaim chooses the work for a disk that is low. Removed entries that share a block
// with live ones come last: repacking turns the block into garbage for a later round.
func (b *Broker) reclaim(files []checkpoint.File, limit int64) compact.Round {
	c := &b.checkpoints
	b.mu.Lock()
	files = slices.DeleteFunc(slices.Clone(files), func(f checkpoint.File) bool { return f.Live > 0 && c.source.Held(f.Number) })
	b.mu.Unlock()
	round := c.files.Reclaim(files, limit)
	if !round.Due {
		round.Due = b.prepare(c.source.Repack, min(limit, c.budget.trigger))
	}
	return round
}

// prepare reads the blocks that the next plan needs, and reports whether it needs any.
func (b *Broker) prepare(choose func(limit int64) checkpoint.Preparation, limit int64) bool {
	b.mu.Lock()
	read := choose(limit)
	b.mu.Unlock()
	return read(b.distrust)
}

// unreadable checks a file before its blocks are copied.
func (b *Broker) unreadable(file uint64) bool {
	err := b.checkpoints.store.CheckFile(file)
	if err != nil {
		b.distrust(file, err)
	}
	return err != nil
}

// distrust leaves a damaged file for `weir repair`. A read that failed otherwise is tried again.
func (b *Broker) distrust(file uint64, err error) {
	if !errors.Is(err, wal.ErrDamaged) {
		b.logger.Warn("compaction cannot read a block file for now", "error", err)
		return
	}
	b.logger.Error("a block file is damaged and stays as it is; see weir verify", "error", err)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.checkpoints.source.MarkDamaged(file)
}

// detach reports whether the unfinished plan, if there is one, can do without a dead file.
func (b *Broker) detach(file uint64) bool {
	b.mu.Lock()
	load := b.checkpoints.source.Detach(file)
	b.mu.Unlock()
	err := load()
	if err != nil {
		b.distrust(file, err)
	}
	return err == nil
}

// releaseDead makes room for a checkpoint that does not fit. It takes the files, and
// the ends of files, that trims and deletes have emptied off the manifest, which needs
// room only for that.
func (b *Broker) releaseDead() error {
	c := &b.checkpoints
	var dead []uint64
	var ends []checkpoint.File
	if !b.syncLog(func() { dead, ends = c.source.Dead(), c.source.DeadEnds() }) {
		return b.removeUnused()
	}
	if dead = slices.DeleteFunc(dead, func(file uint64) bool { return !b.detach(file) }); len(dead)+len(ends) == 0 {
		return b.removeUnused()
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
		return b.removeUnused()
	} else if err != nil {
		return err
	}
	if c.plan != nil {
		c.plan.Files = slices.DeleteFunc(c.plan.Files, isDead)
	}
	b.mu.Lock()
	c.source.Release(dead)
	c.source.ReleaseEnds(ends)
	b.mu.Unlock()
	return b.removeUnused()
}

// removeUnused frees the files, and the ends of files, that nothing needs any more.
func (b *Broker) removeUnused() error {
	b.mu.Lock()
	unused, shortened := b.checkpoints.source.Unused(), b.checkpoints.source.Shortened()
	b.mu.Unlock()
	for _, file := range shortened {
		if err := b.checkpoints.store.Shorten(file); err != nil {
			return err
		}
	}
	for _, file := range unused {
		if err := b.checkpoints.store.Remove(file); err != nil {
			return err
		}
	}
	return nil
}
