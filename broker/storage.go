package broker

import (
	"maps"
	"slices"
	"time"
)

const (
	// watchEvery is the time between checks of the disk, which others may fill or free.
	watchEvery = 250 * time.Millisecond
	// reportEvery is the least time between two reports of dropped entries.
	reportEvery = 10 * time.Second
)

// StorageInfo describes memory and disk. Its counts start when the broker does.
type StorageInfo struct {
	// Unwritten is the memory of entries that no block file has yet, and Cached
	// that of entries which one has.
	Unwritten, Cached int64
	// BlockFiles is the number of block files, and BlockBytes their size.
	BlockFiles int
	BlockBytes int64
	// Checkpoints counts those written. LongestPause is the longest that planning
	// one has kept everything else waiting.
	Checkpoints  int64
	LongestPause time.Duration
	// DroppedUnacked counts the entries that retention removed before every group
	// had acknowledged them.
	DroppedUnacked int64
	// Refusal is why appends are refused for want of disk, or empty.
	Refusal string
}

// Storage describes memory and disk.
func (tx *Tx) Storage() StorageInfo {
	c := &tx.b.checkpoints
	usage := c.source.Usage()
	info := StorageInfo{
		Unwritten: usage.Unwritten, Cached: c.source.Cached(), Checkpoints: c.count, LongestPause: c.longestPause,
		DroppedUnacked: tx.b.drops.total, Refusal: tx.b.disk.refusal,
	}
	for _, f := range c.source.Files() {
		info.BlockFiles, info.BlockBytes = info.BlockFiles+1, info.BlockBytes+f.Size
	}
	return info
}

// drops counts unacknowledged entries that retention removed. It is guarded by Broker.mu.
type drops struct {
	total      int64
	unreported map[string]int64 // by stream
}

func (d *drops) add(stream string, entries int64) {
	if d.unreported == nil {
		d.unreported = map[string]int64{}
	}
	d.total += entries
	d.unreported[stream] += entries
}

// reportDrops logs what has been dropped since it last did, and reports whether
// there was anything.
func (b *Broker) reportDrops() bool {
	b.mu.Lock()
	dropped := b.drops.unreported
	b.drops.unreported = nil
	b.mu.Unlock()
	for _, stream := range slices.Sorted(maps.Keys(dropped)) {
		b.logger.Warn("retention dropped entries that a group had not acknowledged", "stream", stream, "entries", dropped[stream])
	}
	return len(dropped) > 0
}

// watchLoop does what must go on while a checkpoint is slow.
func (b *Broker) watchLoop() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var reported time.Time
	for {
		select {
		case now := <-ticker.C:
			if b.checkDisk(); now.Sub(reported) >= reportEvery && b.reportDrops() {
				reported = now
			}
		case <-b.stopping:
			return
		}
	}
}
