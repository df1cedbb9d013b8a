package faults

import (
	"slices"
	"sync/atomic"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
)

// compactions is a disk that tells which checkpoints are compactions. One begins
// by checking a file that it is to empty, and lasts until the next checkpoint begins.
type compactions struct {
	disk.FS
	checked  atomic.Bool // a file, since the last checkpoint began
	underWay bool
	renamed  bool // the last checkpoint has replaced the manifest
}

// includes must be called for each step of each checkpoint, in order.
func (c *compactions) includes(s step) bool {
	if s.is(powerloss.Create) && c.renamed {
		c.underWay, c.renamed = false, false
	}
	c.underWay = c.checked.Swap(false) || c.underWay
	c.renamed = c.renamed || s.is(powerloss.Rename)
	return c.underWay
}

func (c *compactions) Open(path string) (disk.Reader, error) {
	r, err := c.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return watchedReader{r, c}, nil
}

type watchedReader struct {
	disk.Reader
	compactions *compactions
}

func (r watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset == 0 && slices.Contains(stack().in("wal/internal/store"), "CheckFile") {
		r.compactions.checked.Store(true)
	}
	return r.Reader.ReadAt(p, offset)
}
