package cluster

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// condition is that of a fragile node's disk.
type condition string

const (
	healthy      condition = "healthy"
	stalled      condition = "stalled"
	readsStalled condition = "stalled for reads of the log"
	low          condition = "below min_free_disk"
	cramped      condition = "left with 300 KiB"
	full         condition = "full"
	// These disks report free space that they will not give.
	overQuota  condition = "over its quota"
	fullAtSync condition = "full when the log is synced"
	fullAtLink condition = "full when a copy is put in place"
)

// setDisk returns once a fragile node's disk is in that condition.
func setDisk(t *testing.T, n *clustertest.Node, c condition) {
	t.Helper()
	said := "the test's disk is " + string(c) + "\n"
	before := strings.Count(n.Output(), said)
	must(t, os.WriteFile(filepath.Join(n.Dir, diskFile), []byte(c), 0o600))
	n.Signal(diskSignal)
	testserver.Eventually(t, said, func() bool { return strings.Count(n.Output(), said) > before })
}

// troubledDisk is the disk of a fragile node.
type troubledDisk struct {
	*powerloss.Disk
	power context.Context

	mu        sync.Mutex
	condition condition
	changed   chan struct{}
}

// newTroubledDisk starts in the condition that the node's last process was given.
func newTroubledDisk(power context.Context, inner *powerloss.Disk) *troubledDisk {
	d, signals := &troubledDisk{Disk: inner, power: power, changed: make(chan struct{})}, make(chan os.Signal, 1)
	signal.Notify(signals, diskSignal)
	d.load()
	go func() {
		for range signals {
			fmt.Fprintln(os.Stderr, "the test's disk is", d.load())
		}
	}()
	return d
}

func (d *troubledDisk) load() condition {
	text, _ := os.ReadFile(diskFile) // without one it is healthy
	free, limited := map[condition]int64{low: 100 << 20, cramped: 300 << 10, full: 0, overQuota: 0}[condition(text)]
	if !limited {
		free = 1 << 40
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.condition, d.changed = condition(text), make(chan struct{})
	d.SetCapacity(d.Used() + free)
	return d.condition
}

// waitOut returns the condition once it is not c.
func (d *troubledDisk) waitOut(c condition) condition {
	for {
		d.mu.Lock()
		now, changed := d.condition, d.changed
		d.mu.Unlock()
		if now != c || d.power.Err() != nil {
			return now
		}
		select {
		case <-changed:
		case <-d.power.Done():
		}
	}
}

func (d *troubledDisk) before(op powerloss.Op) error {
	now, inLog := d.waitOut(stalled), strings.HasPrefix(op.Path, "log/")
	if now == fullAtSync && inLog && op.Kind == powerloss.Sync || now == fullAtLink && inLog && (op.Kind == powerloss.Link || op.Kind == powerloss.Create) {
		return syscall.ENOSPC
	}
	return nil
}

func (d *troubledDisk) FreeSpace(path string) (int64, error) {
	if d.waitOut(stalled) == overQuota {
		return 1 << 40, nil
	}
	return d.Disk.FreeSpace(path)
}

func (d *troubledDisk) Open(path string) (disk.Reader, error) {
	if d.waitOut(stalled); strings.Contains(path, "/log/") {
		d.waitOut(readsStalled)
	}
	return d.Disk.Open(path)
}
