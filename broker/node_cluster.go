package broker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"

	"github.com/weirmq/weir/broker/internal/catalog"
	"github.com/weirmq/weir/broker/internal/cluster"
	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/iolock"
)

// clusterNode is a node of a cluster. It runs one term after another, each on a new shard. Its ports, users and
// Attendants last through all of them, so it goes on passing clients to the leader while a shard is rebuilt.
type clusterNode struct {
	*node
	raft     *cluster.Node
	files    *config.Files // the certificates and credentials that the node has accepted
	stopping atomic.Bool
	done     chan struct{} // closed once consensus has stopped and the last term has ended

	// mu is held while a term is started or ended, which a stalled disk can hold up for any length of time.
	mu      iolock.Mutex
	endTerm func() // nil while there is no term
}

func (n *clusterNode) start(ctx context.Context) (err error) {
	if err := catalog.Check(n.cfg); err != nil { // now, and not only when the node comes to lead
		return err
	}
	n.raft, err = cluster.Open(ctx, n.cfg, n.opts.Disk, cluster.Options{Logger: n.opts.Logger, Network: n.opts.Network, Suspend: n.suspend})
	if err != nil {
		return err
	}
	n.ports.Cluster = n.raft
	n.startAttendants()

	n.mu.Lock()
	err = n.startTerm()
	n.mu.Unlock()
	if err == nil {
		err = n.bindPorts()
	}
	if err != nil {
		n.raft.Fail(err) // it records any damage
		n.endLastTerm()
		n.closePorts()
		return cmp.Or(n.raft.Stop(), n.raft.Close())
	}
	host, _, _ := net.SplitHostPort(n.cfg.Cluster.Peers[n.cfg.Cluster.Node]) // the address has been validated
	n.raft.Start(n.ports.Advertised(host))
	go func() {
		<-n.raft.Done()
		n.endLastTerm()
		close(n.done)
	}()
	return nil
}

// bindPorts binds the ports that every node has, whether or not it leads.
func (n *clusterNode) bindPorts() error {
	for i, adapter := range n.adapters {
		if port, ok := adapter.(Port); ok {
			routing := listen.ToLeader
			if n.attends(i) {
				routing = listen.Local
			}
			if _, err := n.ports.Bind(n.cfg, i, port.ListenOptions(), routing); err != nil {
				return err
			}
		}
	}
	return nil
}

// startTerm opens a shard that follows the leader, and serves from it if the node comes to lead. When the shard
// fails or is deposed, the next term starts. The caller holds n.mu.
func (n *clusterNode) startTerm() error {
	var previous *shard.Shard
	if t := n.current.Load(); t != nil {
		previous = t.shard
	}
	s, err := shard.OpenReplica(n.shardOptions(), n.raft, previous)
	if err != nil {
		return err
	}
	t, followed := n.newTerm(s), make(chan struct{})
	go func() {
		defer close(followed)
		err := s.Follow(t.ending, t)
		if err == nil {
			err = n.lead(t)
		}
		if err != nil && t.ending.Err() == nil {
			s.Fail(err)
		}
	}()
	n.endTerm = func() {
		t.beginEnding()
		<-followed
		t.stopAdapters()
		n.ports.EndTerm()
		err := s.Close()
		n.raft.Release()
		if err != nil && !errors.Is(err, ErrDeposed) {
			n.raft.Fail(err)
		}
	}
	go func() {
		<-s.Done()
		t.abortListeners() // so that its clients look for the next leader at once
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.current.Load() == t {
			n.rebuild(func() {})
		}
	}()
	return nil
}

// lead serves with new adapters, because an adapter's state belongs to one shard. Only Attendants are kept.
func (n *clusterNode) lead(t *term) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	cfg, adapters := n.running.Load(), slices.Clone(n.adapters)
	for i, item := range cfg.Adapters {
		if adapters[i] == nil || n.attends(i) {
			continue
		}
		var err error
		if adapters[i], err = newAdapter(cfg, item, n.opts.Adapters); err != nil {
			n.opts.Logger.Error("an adapter could not be made again, and this node goes on without it; mend the cause, and then restart the node",
				"adapter", item.Type, "error", err)
			adapters[i] = nil
			t.turnAwayClients(i)
		}
	}
	return t.serve(t.ending, adapters)
}

// suspend calls do while the node has no shard. Consensus uses it to hand over leadership, and to replace the data.
func (n *clusterNode) suspend(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rebuild(do)
}

// rebuild ends the term, calls between, and starts the next term unless the node has stopped. The caller holds n.mu.
func (n *clusterNode) rebuild(between func()) {
	if n.endTerm == nil {
		between()
		return
	}
	n.endTerm()
	n.endTerm = nil
	between()
	n.raft.AwaitDisk() // a shard that is stuck in opening could not be ended
	if n.stopping.Load() || isClosed(n.raft.Done()) {
		return
	}
	if err := n.startTerm(); err != nil {
		n.raft.Fail(err)
	}
}

func (n *clusterNode) endLastTerm() {
	n.stopping.Store(true)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.endTerm != nil {
		n.endTerm()
		n.endTerm = nil
	}
}

func (n *clusterNode) stop() error {
	n.stopping.Store(true)
	n.raft.HandOver(0, true)
	n.endLastTerm()
	n.closePorts()
	err := n.raft.Stop()
	<-n.done
	return cmp.Or(err, n.raft.Close())
}
