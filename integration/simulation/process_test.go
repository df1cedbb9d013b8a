package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/simnet"
)

// node is a machine with a data directory. A node that replaces another has its name and address.
type node struct {
	name    string
	ip      netip.Addr
	process *process // the latest

	hasData atomic.Bool // it has founded the cluster, or installed a copy
	leaving atomic.Bool // it is being removed, and so may stop by itself
	removed atomic.Bool // it is gone for good, though a fault that is under way may still refer to it

	stopReaders, stopWriters func()
}

func (n *node) String() string        { return n.name }
func (n *node) peerAddress() string   { return n.ip.String() + ":7001" }
func (n *node) clientAddress() string { return n.ip.String() + ":6379" }

// ending is a way for a process to end.
type ending string

const (
	killed   ending = "is killed"
	powerCut ending = "loses power"
	exited   ending = "exits"
)

// process is one run of Weir on a node. It is safe for concurrent use.
type process struct {
	*cluster
	node   *node
	host   *simnet.Host
	disk   *powerloss.Disk
	broker atomic.Pointer[broker.Broker] // nil until it is open

	// Goroutines cannot be killed. Those of a dead process run on until its broker has closed,
	// but cannot reach the network or the disk that the next process gets.
	dead    atomic.Bool
	ending  sync.Once
	remains *powerloss.Disk // set before life ends
	life    context.Context
	endLife context.CancelFunc
	// terminate starts a shutdown, as SIGTERM does.
	terminate context.CancelFunc

	// flushed is what a disk with the defect cachesWrites has really stored.
	flushed   atomic.Pointer[powerloss.Disk]
	flushedAt time.Time

	mu      sync.Mutex // guards the fields below
	random  *rand.Rand
	stall   chan struct{} // nil unless the disk is stalled
	tripped func(powerloss.Op) bool
	tripEnd ending
}

// start runs a process on what the node's last one has left, unless that one still runs or was removed.
func (c *cluster) start(n *node) {
	p := &process{cluster: c, node: n, random: rand.New(rand.NewPCG(c.random.Uint64(), 0))}
	switch last := n.process; {
	case last == nil:
		p.disk = powerloss.New(c.t.TempDir())
	case last.life.Err() == nil || n.removed.Load():
		return
	default:
		p.disk = last.remains
	}
	c.journal.note("  %s starts", n)
	n.process, p.host, p.disk.Before = p, c.net.Boot(n.ip), p.beforeDiskOp
	p.life, p.endLife = context.WithCancel(context.Background())
	serving, terminate := context.WithCancel(p.life)
	p.terminate = terminate
	cfg := c.config(n, p.disk.Root())
	c.running.Go(func() { p.serve(serving, cfg) })
}

func (c *cluster) config(n *node, dataDir string) *config.Config {
	var peers []string
	for _, peer := range c.nodes {
		peers = append(peers, fmt.Sprintf("%s: %q", peer, peer.peerAddress()))
	}
	cfg, err := config.Parse(fmt.Appendf(nil, `
data_dir: %q
memory: %dKiB
limits: {min_free_disk: 0B}
adapters: [{type: resp, listen: "127.0.0.1:6379"}]
cluster: {node: %s, secret: the secret of a simulation, peers: {%s}}
`, dataDir, c.plan.memoryKiB, n, strings.Join(peers, ", ")), "broker.yaml")
	if err != nil {
		panic(err)
	}
	return cfg
}

func (p *process) serve(ctx context.Context, cfg *config.Config) {
	b, err := broker.Open(ctx, cfg, broker.Options{
		Adapters: []broker.AdapterType{resp.Type}, Logger: slog.New(logHandler{p}), Network: p.host,
		Disk: disk.Setup{FS: p.disk, SegmentSize: p.plan.segmentSize},
	})
	if err == nil {
		p.broker.Store(b)
		select {
		case <-b.Done():
		case <-ctx.Done():
		}
		err = b.Close()
	}
	switch {
	case err == nil || errors.Is(err, context.Canceled) || p.dead.Load():
	case p.node.leaving.Load() && strings.Contains(err.Error(), "has been removed"):
		p.node.removed.Store(true)
	default:
		p.journal.fail("node %s has stopped by itself: %w", p.node, err)
	}
	p.end(exited)
}

// operator returns nil unless the process is running.
func (p *process) operator() replica.Operator {
	if b := p.broker.Load(); b != nil && !p.dead.Load() {
		return b.Cluster()
	}
	return nil
}

// end takes the process off the network before it copies the disk. Whatever the process has told
// anyone is therefore older than the copy.
func (p *process) end(how ending) {
	p.ending.Do(func() {
		p.dead.Store(true)
		p.journal.note("  %s %s", p.node, how)
		if how != exited {
			p.journal.count(crashes, 1)
		}
		var err error
		if how == powerCut {
			p.host.CutPower()
			p.remains, err = cmp.Or(p.flushed.Load(), p.disk).CutPower(p.t.TempDir(), rand.New(rand.NewPCG(p.plan.seed, uint64(time.Now().UnixNano()))))
		} else {
			p.host.Kill()
			p.remains, err = p.disk.Kill(p.t.TempDir())
		}
		if err != nil {
			panic(err)
		}
		p.endLife()
	})
}

// discard ends the process for good.
func (p *process) discard() {
	p.ending.Do(func() {
		p.dead.Store(true)
		p.host.Kill()
		p.endLife()
	})
}

// endAt ends the process just before the first disk operation for which tripped reports true.
func (p *process) endAt(how ending, tripped func(powerloss.Op) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tripped, p.tripEnd = tripped, how
}

// stallDisk makes every change to the disk wait until mendDisk.
func (p *process) stallDisk() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stall == nil {
		p.stall = make(chan struct{})
	}
}

// mendDisk also undoes endAt.
func (p *process) mendDisk() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stall != nil {
		close(p.stall)
	}
	p.stall, p.tripped = nil, nil
	p.disk.SetCapacity(1 << 40)
}

func (p *process) beforeDiskOp(op powerloss.Op) error {
	p.mu.Lock()
	stall, how, tripped := p.stall, p.tripEnd, p.tripped != nil && p.tripped(op)
	delay := between(p.random, 0, p.plan.longestSync)
	p.mu.Unlock()
	if tripped && !p.dead.Load() {
		if strings.HasPrefix(op.Path, "incoming") {
			p.journal.count(crashesInCopy, 1)
		}
		p.journal.note("  %s is about to %s %s", p.node, op.Kind, op.Path)
		p.end(how)
	}
	if stall != nil {
		select {
		case <-stall:
		case <-p.life.Done():
		}
	}
	if op.Kind == powerloss.Sync || op.Kind == powerloss.SyncDir {
		time.Sleep(delay)
	}
	if p.life.Err() != nil {
		return syscall.EIO
	}
	return p.applyDefect(op)
}

// applyDefect runs before each operation on the disk, and never twice at once.
func (p *process) applyDefect(op powerloss.Op) (err error) {
	switch {
	case p.plan.defect == skipsLogSyncs && op.Kind == powerloss.Sync && strings.HasPrefix(op.Path, "log/"):
		return powerloss.ErrSkip
	case p.plan.defect == cachesWrites && time.Since(p.flushedAt) > time.Second:
		var flushed *powerloss.Disk
		flushed, err = p.disk.Kill(p.t.TempDir())
		p.flushed.Store(flushed)
		p.flushedAt = time.Now()
	}
	return err
}
