package broker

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
	// replaces a newer. It is taken before Broker.mu.
	checking sync.Mutex
	// unchecked is the bytes logged since the committer last checked, and is its alone.
	unchecked int64

	// These are guarded by Broker.mu.
	low     bool // below min_free_disk
	stuck   bool // a checkpoint is waiting for room
	refusal string
}

// checkDiskAfter checks often enough that the log cannot use up min_free_disk in
// between, however fast it grows.
func (b *Broker) checkDiskAfter(logged int) {
	if b.disk.unchecked += int64(logged); b.disk.unchecked > b.cfg.Limits.MinFreeDisk/16 {
		b.disk.unchecked = 0
		b.checkDisk()
	}
}

func (b *Broker) checkDisk() {
	if b.cfg.Limits.MinFreeDisk == 0 {
		return
	}
	b.disk.checking.Lock()
	defer b.disk.checking.Unlock()
	if free, err := b.checkpoints.store.FreeSpace(); err == nil { // not every system can tell
		var unwritten int64
		others := b.clusterIsLow()
		b.changeDisk(func(d *diskState) {
			d.low, unwritten = free < b.cfg.Limits.MinFreeDisk || others, b.checkpoints.source.Usage().Unwritten
		})
		size := (unwritten/reserveUnit + 2) * reserveUnit
		b.checkpoints.store.Reserve(min(size, b.cfg.Limits.MinFreeDisk/4), b.cfg.Limits.MinFreeDisk)
	}
}

// changeDisk runs change under b.mu, and acts on the state that it leaves.
func (b *Broker) changeDisk(change func(*diskState)) {
	const meanwhile = "appends are refused until there is room; reads, acknowledgements, trims and deletes go on"
	d, refusal := &b.disk, ""
	b.mu.Lock()
	if change(d); d.low {
		refusal = fmt.Sprintf("the disk has less free space than min_free_disk (%s): %s", humanize.IBytes(uint64(b.cfg.Limits.MinFreeDisk)), meanwhile)
	} else if d.stuck {
		refusal = "the disk is too full for a checkpoint: " + meanwhile
	}
	changed := refusal != d.refusal
	d.refusal = refusal
	b.checkpoints.source.Refuse(refusal)
	b.mu.Unlock()

	if changed && refusal != "" {
		b.logger.Warn(refusal)
	} else if changed {
		b.logger.Info("the disk has room again, and appends are accepted")
	}
}
