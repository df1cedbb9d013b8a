package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/catalog"
	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// term is one shard, and the adapters that serve from it. A single node has one term. A node of a cluster starts
// a new one each time that it stops leading, or installs a copy of the leader's data.
type term struct {
	node    *node
	shard   *shard.Shard
	serving chan struct{}   // closed once the adapters serve
	ending  context.Context // ends when the adapters must stop
	end     context.CancelFunc
	running sync.WaitGroup // the adapters' calls of Serve
	shared  map[any]any    // see Shared; fixed once the adapters are open

	mu        sync.Mutex // guards listeners
	listeners []*Listener
}

// newTerm makes a term the node's current one.
func (n *node) newTerm(s *shard.Shard) *term {
	t := &term{node: n, shard: s, serving: make(chan struct{}), shared: map[any]any{}}
	t.ending, t.end = context.WithCancel(context.Background())
	go func() {
		<-s.Done()
		t.end()
	}()
	n.current.Store(t)
	return t
}

// serve applies the running configuration to the shard, opens the adapters, and starts them.
func (t *term) serve(ctx context.Context, adapters []Adapter) error {
	if err := t.shard.RemoveMembers(); err != nil {
		return err
	}
	// When a single node starts, its file replaces what clients have set. A node that comes to lead a cluster must
	// serve whatever its file says, so in a conflict what clients have set stays.
	clustered := t.node.cluster != nil
	changes, err := t.configure(ctx, catalog.Streams(t.node.running.Load()), core.ConfigureOptions{KeepRunTime: clustered, AllowConflicts: clustered})
	if err != nil {
		return err
	}
	catalog.LogSettings(t.node.opts.Logger, changes)

	opened := map[int]Adapter{}
	for i, adapter := range adapters {
		if adapter == nil {
			continue
		} else if err := adapter.Open(&Broker{node: t.node, term: t, adapter: i}); err == nil {
			opened[i] = adapter
		} else if err := t.goOnWithout(i, err); err != nil {
			return err
		}
	}
	if err := t.shard.Activate(); err != nil {
		return err
	}
	close(t.serving)
	for i, adapter := range opened {
		t.running.Go(func() {
			if err := adapter.Serve(t.ending); err != nil {
				t.shard.Fail(fmt.Errorf("the %s adapter failed: %w", t.node.cfg.Adapters[i].Type, err))
			}
		})
	}
	return nil
}

func (t *term) configure(ctx context.Context, streams []core.ConfiguredStream, opts core.ConfigureOptions) (changes core.Configured, err error) {
	err = t.shard.Do(ctx, access.Actor{}, func(tx *Tx) (err error) {
		changes, err = tx.Configure(streams, opts)
		return err
	})
	return changes, err
}

// goOnWithout returns nil if the term can do without an adapter that has failed to open.
func (t *term) goOnWithout(adapter int, cause error) error {
	logger, typ := t.node.opts.Logger, t.node.cfg.Adapters[adapter].Type
	if errors.Is(cause, errLeftOut) {
		logger.Warn(cause.Error(), "adapter", typ)
		return nil
	} else if t.node.cluster == nil {
		return cause
	} else if err := t.shard.Err(); err != nil {
		return err
	}
	// Every node has the same adapters, so stopping would stop each node in turn.
	logger.Error("an adapter could not open, and this node leads without it; mend the cause, and then move leadership or restart the node",
		"adapter", typ, "error", cause)
	t.turnAwayClients(adapter)
	return nil
}

// turnAwayClients closes the connections to an adapter that this term does not run.
func (t *term) turnAwayClients(adapter int) {
	for _, p := range t.node.ports.All() {
		if p.Adapter() == adapter && !t.node.attends(adapter) {
			l := t.newListener(p)
			t.running.Go(func() { l.Serve(t.ending, func(*Conn) {}) })
		}
	}
}

// newListener returns a Listener that ends with the term.
func (t *term) newListener(p *listen.Port) *Listener {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listeners = append(t.listeners, listen.NewListener(p))
	return t.listeners[len(t.listeners)-1]
}

// abortListeners closes the term's listeners and their connections, whatever replies they are owed.
func (t *term) abortListeners() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.listeners {
		listen.Abort(l)
	}
}

func (t *term) beginEnding() {
	t.shard.Drain()
	t.end()
}

// stopAdapters returns once the adapters have answered what they had accepted, and have stopped.
func (t *term) stopAdapters() {
	t.beginEnding()
	t.running.Wait()
	t.abortListeners() // an adapter that never served has not closed its own
}

// CommitExclusive implements [replica.Host].
func (t *term) CommitExclusive(commit func() error) bool { return t.shard.CommitExclusive(commit) }

// Admit implements [replica.Host].
func (t *term) Admit(tunnel replica.Tunnel, counted func()) {
	t.node.ports.Admit(tunnel, counted, t.serving, t.ending.Done())
}
