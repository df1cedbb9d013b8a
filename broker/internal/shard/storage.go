package shard

import (
	"time"

	"github.com/weirmq/weir/broker/internal/diagnosis"
)

// watchEvery is the time between checks of the disk, which others may fill or free.
const watchEvery = 250 * time.Millisecond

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
	// Abandoned counts the entries that groups without a dead-letter stream gave up.
	Abandoned int64
	// Refusal is why appends are refused for want of disk, or empty.
	Refusal string
	// Limited is the use of each limit on memory at which writes are refused.
	Limited []diagnosis.Memory
}

// FreeDisk returns the bytes that are free on the shard's disk, or -1 if the system cannot tell.
func (s *Shard) FreeDisk() int64 {
	free, err := s.checkpoints.store.FreeSpace()
	if err != nil {
		return -1
	}
	return free
}

// Storage describes memory and disk.
func (tx *Tx) Storage() StorageInfo {
	c := &tx.s.checkpoints
	usage := c.source.Usage()
	info := StorageInfo{
		Unwritten: usage.Unwritten, Cached: c.source.Cached(), Checkpoints: c.count, LongestPause: c.longestPause,
		DroppedUnacked: tx.s.notices.dropped, Abandoned: tx.s.notices.abandoned, Refusal: tx.s.disk.refusal,
	}
	limited := tx.s.readMemoryLimits(tx.Now())
	info.Limited = limited[:]
	for _, f := range c.source.Files() {
		info.BlockFiles, info.BlockBytes = info.BlockFiles+1, info.BlockBytes+f.Size
	}
	return info
}

// watchLoop checks the disk and logs notices. It is apart from checkpointLoop, which a checkpoint can keep busy.
func (s *Shard) watchLoop() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var reported time.Time
	for {
		select {
		case now := <-ticker.C:
			s.checkDisk()
			if now.Sub(reported) >= reportEvery && s.report() {
				reported = now
			}
		case <-s.stopping:
			return
		}
	}
}
