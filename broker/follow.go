package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// replicated is what a broker has as a node of a cluster. It follows: its engine applies
// what the leader commits, and its clients are passed on. Then it may lead, as a broker
// on its own does, until it is closed.
//
// A leader's Commit counts rounds rather than batches. Every result rests on the round that
// is open, which ends with the commit of a batch or, if there is none, with a majority's word
// that this node still leads. So not even a read is answered by a leader that has been replaced.
type replicated struct {
	node    replica.Node
	applied uint64 // the index of the engine's last batch, while it follows

	stop      context.CancelFunc
	following sync.WaitGroup
	leading   chan struct{} // closed once the adapters serve

	// These are guarded by Broker.mu. The tenure is nil until it leads, and then fixed.
	early  bool // the log has yet to show why a file that the checkpoint names is gone
	tenure replica.LeaderTerm
	round  uint64
	asked  bool // a result rests on the round
}

// Cluster returns the broker's node, or nil if it is on its own. It is for use within this module.
func (b *Broker) Cluster() replica.Operator {
	if b.cluster == nil {
		return nil
	}
	return b.cluster.node
}

// restore fills the engine from the checkpoint. The log comes as the node learns what is committed.
func (b *Broker) restore() (err error) {
	// Streams that no data could make acceptable are refused at the start, and not on coming to lead.
	var tx core.Tx
	core.New(core.Options{}).Begin(&tx, time.Now().UnixMilli())
	if err := tx.CheckConfiguration(configuredStreams(b.cfg)); err != nil {
		return err
	}
	c, r := &b.checkpoints, b.cluster
	if c.store, err = r.node.Store(); err != nil {
		return err
	}
	manifest := c.store.Manifest()
	c.source, r.applied = b.engine.Checkpoints(), manifest.Index
	b.gate, b.log = commit.NewGate(0), replicatedLog{b}
	err = c.source.Restore(b.blockAccess(), manifest, c.store.Sections)
	r.early = len(c.source.Missing()) > 0
	return err
}

// startFollowing binds the adapters' ports, and leaves the rest to a goroutine.
func (b *Broker) startFollowing(adapters []Adapter) error {
	for i, adapter := range adapters {
		var err error
		if b.opening = i; adapter == nil {
			continue
		} else if port, ok := adapter.(Port); ok {
			_, err = b.Listen(port.ListenOptions())
		}
		if err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	b.cluster.stop = stop
	b.cluster.following.Go(func() {
		err := b.follow(ctx)
		if err == nil {
			err = b.lead(ctx, adapters)
		}
		if err != nil && ctx.Err() == nil {
			b.fail(err)
		}
	})
	return nil
}

// follow returns nil once the engine has the whole log and the node leads.
func (b *Broker) follow(ctx context.Context) error {
	for {
		batches, tenure, err := b.cluster.node.Next(ctx, b.cluster.applied, host{b})
		if err == nil {
			err = b.apply(batches, tenure)
		}
		if err != nil || tenure != nil {
			return err
		}
	}
}

// apply takes what [replica.Node.Next] has returned.
func (b *Broker) apply(batches [][]byte, tenure replica.LeaderTerm) error {
	c, r := &b.checkpoints, b.cluster
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, batch := range batches {
		if err := b.engine.Apply(batch); err != nil {
			b.gate.Shut(err) // no checkpoint may take half a batch
			return err
		}
		r.applied, c.logged = r.applied+1, c.logged+int64(len(batch))
		b.meter.log(len(batch))
	}
	if r.early = r.early && len(c.source.Missing()) > 0; r.early && tenure != nil {
		return errFreed(c.source.Missing()[0])
	} else if r.tenure = tenure; r.early {
		return nil
	}
	b.engine.Deadline() // which puts what the batches have stirred among the alarms
	if c.wanted() {
		commit.Signal(c.due)
	}
	b.appended = true
	b.slowWriter()
	return nil
}

func (b *Broker) lead(ctx context.Context, adapters []Adapter) error {
	b.background.Go(func() {
		select {
		case <-b.cluster.tenure.Done():
			b.fail(replica.ErrDeposed)
		case <-b.stopping:
		}
	})
	b.reloading.Lock()
	defer b.reloading.Unlock()
	err := b.takeCharge(ctx, b.running.Load(), leniently(adapters))
	if err == nil {
		close(b.cluster.leading)
	}
	return err
}

// follows reports whether the broker takes no work of its own. The caller holds b.mu.
func (b *Broker) follows() bool { return b.cluster != nil && b.cluster.tenure == nil }

func (b *Broker) hasTenure() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.follows()
}

// clusterIsLow reports whether appends must be refused for the sake of other nodes' disks.
func (b *Broker) clusterIsLow() bool { return b.cluster != nil && b.cluster.node.LowOnDisk() }

// reconfigure is configure, but a follower keeps cfg for when it leads. The caller holds b.reloading.
func (b *Broker) reconfigure(ctx context.Context, cfg *config.Config) error {
	if b.cluster != nil {
		select {
		case <-b.cluster.leading:
		default:
			return b.keepForLeading(cfg)
		}
	}
	return b.configure(ctx, cfg)
}

// keepForLeading refuses what the leader would, so that the conflict is reported now and not at a failover.
func (b *Broker) keepForLeading(cfg *config.Config) error {
	var tx core.Tx
	streams := configuredStreams(cfg)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.engine.Begin(&tx, time.Now().UnixMilli())
	err := tx.CheckConfiguration(streams)
	if err == nil {
		b.running.Store(cfg)
	}
	return err
}

// endRound returns the open round and starts the next, or returns 0 if nothing rests on it.
// The caller holds b.mu.
func (r *replicated) endRound(hasBatch bool) (round uint64) {
	if r.asked || hasBatch {
		round, r.round, r.asked = r.round, r.round+1, false
	}
	return round
}

// replicatedLog is an [intercept.Log] whose Append returns with the batch committed.
type replicatedLog struct{ b *Broker }

func (l replicatedLog) Append(batch []byte) error { return l.b.cluster.tenure.Commit(batch) }
func (replicatedLog) Sync() error                 { return nil }
func (replicatedLog) Close() error                { return nil }

func (l replicatedLog) DropThrough(index uint64) error {
	l.b.mu.Lock()
	tight := l.b.disk.refusal != ""
	l.b.mu.Unlock()
	return l.b.cluster.node.DropThrough(index, tight)
}

// host is a [replica.Host].
type host struct{ b *Broker }

func (h host) CommitExclusive(commit func() error) bool {
	b, sealed := h.b, false
	return b.chore(func(spare []byte) ([]byte, error) {
		spare, _, err := b.commitOpenBatch(spare, func() { b.engine.Seal(nil); sealed = true })
		if err == nil && sealed {
			err = commit()
		}
		return spare, err
	}) && sealed
}

var errAlone = errors.New("the configuration has the key cluster, so it is for `weir serve` or weircmd.Run to open")
