package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// segmentSize makes the log roll every few batches.
const segmentSize = 2000

// machine is a simulated disk with the history of the brokers that have run on it.
type machine struct {
	t       *testing.T
	disk    *powerloss.Disk
	history *checker.Checker
	random  *rand.Rand
	settings
}

// settings are those of the next broker to start.
type settings struct {
	memory, minFreeDisk int64
	sync                string
}

func (s settings) yaml() []byte {
	return fmt.Appendf(nil, `{data_dir: data, memory: %dB, sync: %s, limits: {min_free_disk: %dB}, adapters: [{type: resp, listen: "127.0.0.1:0"}]}`,
		s.memory, s.sync, s.minFreeDisk)
}

// newMachine returns one with an empty disk. Its brokers may give the refusals.
func newMachine(t *testing.T, random *rand.Rand, refusals ...string) *machine {
	testserver.SkipIfShort(t)
	root := filepath.Join(testserver.Scratch(t), "disk")
	must(t, os.Mkdir(root, 0o700))
	m := &machine{
		t: t, disk: powerloss.New(root), random: rand.New(rand.NewPCG(random.Uint64(), 0)),
		history:  checker.New(checker.Options{Seed: random.Uint64(), Refusals: refusals}),
		settings: settings{memory: 4 << 10, sync: "always"},
	}
	m.disk.Buffered = random.IntN(2) == 0
	return m
}

// crash is a way for a broker to end with no chance to act.
type crash string

const (
	kill      crash = "kill"
	powerLoss crash = "power loss"
)

// after returns the disk as a crash at this moment would leave it, in a folder of
// its own. It does not stop the broker.
func (m *machine) after(c crash) *powerloss.Disk {
	var left *powerloss.Disk
	root, err := os.MkdirTemp(filepath.Dir(m.disk.Root()), "disk")
	if err == nil && c == kill {
		left, err = m.disk.Kill(root)
	} else if err == nil {
		left, err = m.disk.CutPower(root, m.random)
	}
	if err != nil {
		panic(err) // this may be one of the broker's goroutines, which cannot end a test
	}
	return left
}

// replaceDisk deletes the present disk, which no broker may be using.
func (m *machine) replaceDisk(next *powerloss.Disk) {
	must(m.t, os.RemoveAll(m.disk.Root()))
	m.disk = next
}

// process is a broker on a machine. Like `weir serve`, it closes when it fails.
type process struct {
	*broker.Broker
	addr string
	// waitedForRoom says that it was closed because it had found the disk full.
	waitedForRoom atomic.Bool
}

// start returns a process that the caller must close.
func (m *machine) start() (*process, error) { return m.startOn(m.disk, false) }

// fullDiskWatch is a broker's log. It signals the line that says that the broker waits for room.
type fullDiskWatch chan struct{}

func (w fullDiskWatch) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("every client waits")) && len(w) == 0 {
		w <- struct{}{}
	}
	return len(line), nil
}

func (m *machine) startOn(fsys disk.FS, impatient bool) (*process, error) {
	cfg, err := config.Parse(m.yaml(), filepath.Join(m.disk.Root(), "broker.yaml"))
	if err != nil {
		return nil, err
	}
	setup := disk.Setup{FS: fsys, SegmentSize: segmentSize, RecordEvery: 2 * time.Millisecond}
	opts, full := broker.Options{Adapters: []broker.AdapterType{resp.Type}, Disk: setup}, make(fullDiskWatch, 1)
	if impatient {
		opts.Logger = slog.New(slog.NewTextHandler(full, nil))
	}
	b, err := broker.Open(context.Background(), cfg, opts)
	if err != nil {
		return nil, err
	}
	p := &process{Broker: b, addr: b.Addresses()[0].Addr.String()}
	go func() {
		select {
		case <-b.Done():
		case <-full:
			p.waitedForRoom.Store(true)
		}
		_ = b.Close() // the caller's Close reports the same
	}()
	return p, nil
}

// probe checks, on a copy, that the machine would survive the crashes, of which
// the first is now and each other follows a restart and a reading of everything.
// Either no client is sending or the disk is held, as it is within Before.
func (m *machine) probe(crashes ...crash) error {
	if len(crashes) == 0 {
		return nil
	}
	twin := *m
	twin.history, twin.disk = m.history.Fork(), m.after(crashes[0])
	defer os.RemoveAll(twin.disk.Root())
	twin.memory = 1 << 20 // so that the broker writes nothing unasked
	p, err := twin.start()
	if err != nil {
		return fmt.Errorf("starting after a %s: %w", crashes[0], err)
	}
	if err = twin.history.Verify(p.addr); err == nil {
		twin.disk.SetBefore(func(powerloss.Op) error { return errCrashed })
		err = twin.probe(crashes[1:]...)
	}
	if closeErr := p.Close(); !errors.Is(closeErr, errCrashed) {
		err = errors.Join(err, closeErr)
	}
	if err != nil {
		return fmt.Errorf("after a %s: %w", crashes[0], err)
	}
	return nil
}
