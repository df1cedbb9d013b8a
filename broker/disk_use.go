package broker

import (
	"io/fs"
	"os"
	"sync"
	"time"
)

// diskUse is the latest measurement of the data directory.
type diskUse struct {
	mu    sync.Mutex
	bytes int64
	until time.Time
}

// DiskUsed returns the size of the files in the data directory. An answer is reused for 20 times as long as it
// took, so that frequent calls cost little however many files there are.
func (b *Broker) DiskUsed() int64 {
	u := &b.node.used
	u.mu.Lock()
	defer u.mu.Unlock()
	if began := time.Now(); !began.Before(u.until) {
		u.bytes = 0
		_ = fs.WalkDir(os.DirFS(b.node.cfg.DataDir), ".", func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil { // the file may just have been deleted
					u.bytes += info.Size()
				}
			}
			return nil
		})
		u.until = began.Add(20 * time.Since(began))
	}
	return u.bytes
}
