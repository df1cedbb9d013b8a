package shard

import (
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
)

// reserveUnit is the step in which the reserve grows. The reserve is disk space that no
// other program can take: enough for the next checkpoint, and one to two units for the log.
const reserveUnit = 2 << 20

// diskState says whether appends are refused for want of space.
type diskState struct {
	// checking is held around a reading of the free space, so that an old one never
	// replaces a newer. It is taken before Shard.mu.
	checking sync.Mutex
	// unchecked is the bytes logged since the committer last checked. Only the committer uses it.
	unchecked int64

	// These are guarded by Shard.mu.
	low     bool // below min_free_disk
	blocked bool // a checkpoint is waiting for room
	refusal string
}

// checkDiskAfter checks often enough that the log cannot use up min_free_disk in
// between, however fast it grows.
func (s *Shard) checkDiskAfter(logged int) {
	if s.disk.unchecked += int64(logged); s.disk.unchecked > s.cfg.Limits.MinFreeDisk/16 {
		s.disk.unchecked = 0
		s.checkDisk()
	}
}

func (s *Shard) checkDisk() {
	if s.cfg.Limits.MinFreeDisk == 0 {
		return
	}
	s.disk.checking.Lock()
	defer s.disk.checking.Unlock()
	if free, err := s.checkpoints.store.FreeSpace(); err == nil { // not every system can tell
		var unwritten int64
		others := s.replica != nil && s.replica.node.LowOnDisk()
		s.changeDisk(func(d *diskState) {
			d.low, unwritten = free < s.cfg.Limits.MinFreeDisk || others, s.checkpoints.source.Usage().Unwritten
		})
		size := (unwritten/reserveUnit + 2) * reserveUnit
		s.checkpoints.store.Reserve(min(size, s.cfg.Limits.MinFreeDisk/4), s.cfg.Limits.MinFreeDisk)
	}
}

func (s *Shard) refusesAppends() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.disk.refusal != ""
}

// changeDisk runs change under s.mu, and then makes the engine refuse or accept appends accordingly.
func (s *Shard) changeDisk(change func(*diskState)) {
	const meanwhile = "appends are refused until there is room; reads, acknowledgements, trims and deletes go on"
	d, refusal := &s.disk, ""
	s.mu.Lock()
	change(d)
	if d.low {
		refusal = fmt.Sprintf("the disk has less free space than min_free_disk (%s): %s", humanize.IBytes(uint64(s.cfg.Limits.MinFreeDisk)), meanwhile)
	} else if d.blocked {
		refusal = "the disk is too full for a checkpoint: " + meanwhile
	}
	changed := refusal != d.refusal
	d.refusal = refusal
	s.checkpoints.source.Refuse(refusal)
	s.mu.Unlock()

	if changed && refusal != "" {
		s.logger.Warn(refusal)
	} else if changed {
		s.logger.Info("the disk has room again, and appends are accepted")
	}
}
