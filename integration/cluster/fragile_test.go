package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmq/weir/cmd/weircmd"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// Run as `serve`, the test binary is a weir on a simulated disk, which signals break.
const (
	powerSignal = syscall.SIGUSR1
	// diskSignal has it read the condition of its disk from the file diskFile.
	diskSignal = syscall.SIGUSR2
	diskFile   = "disk"
	// powerStatus is the exit status after a power cut, whose remains are in the folder remains.
	powerStatus = 42
	remains     = "remains"

	// A sync of the log takes up to longestSync, so that a node mostly has something unsynced.
	longestSync = 12 * time.Millisecond
	// Small segments make a node that was away for a moment need a copy.
	fragileSegment = 4 << 10
)

// startFragile returns a running cluster of such nodes.
func startFragile(t *testing.T, opts clustertest.Options) *clustertest.Cluster {
	t.Helper()
	testserver.Weir(t) // which also makes a race end the process that has it
	var err error
	opts.Binary, err = os.Executable()
	must(t, err)
	return clustertest.Start(t, opts)
}

// cutPower ends fragile nodes at once, and leaves each only what a power cut could.
func cutPower(t *testing.T, nodes ...*clustertest.Node) {
	t.Helper()
	for _, n := range nodes {
		n.Signal(powerSignal)
	}
	for _, n := range nodes {
		if status := n.Wait(); status != powerStatus {
			t.Fatalf("node %s exited with status %d before its power was cut", n.Name, status)
		}
		must(t, errors.Join(os.RemoveAll(n.DataDir()), os.Rename(filepath.Join(n.Dir, remains), n.DataDir())))
	}
}

// serveOnFragileDisk does not return.
func serveOnFragileDisk() {
	exit := func(status int, err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, "weir:", err)
			status = 1
		}
		os.Exit(status)
	}
	root, err := filepath.Abs("data")
	if err = errors.Join(err, os.MkdirAll(root, 0o700)); err != nil {
		exit(1, err)
	}
	d, err := powerloss.Adopt(root)
	if err != nil {
		exit(1, err)
	}
	power, _ := signal.NotifyContext(context.Background(), powerSignal)
	troubled := newTroubledDisk(power, d)
	// The cut comes between two operations, so that none is reported as done after it.
	d.Before = func(op powerloss.Op) error {
		if err := troubled.before(op); err != nil && power.Err() == nil {
			return err
		} else if op.Kind == powerloss.Sync && strings.HasPrefix(op.Path, "log/") {
			select {
			case <-time.After(rand.N(longestSync)):
			case <-power.Done():
			}
		}
		if power.Err() != nil {
			_, err := d.CutPower(remains, rand.New(rand.NewPCG(rand.Uint64(), 0)))
			exit(powerStatus, err)
		}
		return nil
	}
	context.AfterFunc(power, func() { _ = d.SyncDir(root) }) // an idle disk needs an operation to come between
	exit(0, weircmd.Run(context.Background(), os.Args[1:], weircmd.Options{Disk: disk.Setup{FS: troubled, SegmentSize: fragileSegment}}))
}
