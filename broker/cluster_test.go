package broker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// own is a program's own adapter, which listens only on the leader.
type own struct {
	options broker.ListenOptions
	opened  chan<- *broker.Broker
}

func (a own) Open(b *broker.Broker) error {
	a.opened <- b
	_, err := b.Listen(a.options)
	return err
}

func (own) Serve(context.Context) error { return errors.New("it serves without a port") }

func TestAnAdapterThatCannotBeMadeOrOpenedDoesNotStopTheNode(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	opened, checked := make(chan *broker.Broker, 1), atomic.Bool{}
	types := []broker.AdapterType{resp.Type, {Name: "own", New: func(_ *config.Config, item config.Adapter) (broker.Adapter, error) {
		return own{broker.ListenOptions{Config: broker.ListenConfig{Listen: taken.Addr().String()}, Item: item}, opened}, nil
	}}, {Name: "fickle", New: func(*config.Config, config.Adapter) (broker.Adapter, error) {
		if checked.Swap(true) {
			return nil, errors.New("its file has gone since the check")
		}
		return own{}, nil
	}}}
	cfg, err := config.Parse(fmt.Appendf(nil, `
adapters: [{type: own}, {type: fickle}, {type: resp, listen: "127.0.0.1:0"}]
cluster: {node: a, secret: a secret of this test, peers: {a: %q}}`, testserver.FreeAddr(t)), filepath.Join(t.TempDir(), "broker.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	node, err := broker.Open(t.Context(), cfg, broker.Options{Adapters: types})
	if err != nil {
		t.Fatal(err)
	}
	<-opened
	resptest.Dial(t, node.Addresses()[0].Addr.String()).Expect("XADD s 1-0 f v", `"1-0"`)
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
}

// watcher is an Attendant whose port echoes a byte, and that reports each time that its node comes to lead.
type watcher struct {
	options broker.ListenOptions
	node    string
	leads   chan<- string
}

func (a watcher) Attend(b *broker.Broker) (leave func()) {
	l, err := b.Listen(a.options)
	if err != nil {
		panic(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go l.Serve(ctx, func(c *broker.Conn) { _, _ = io.Copy(c, c) })
	return cancel
}

func (watcher) Open(*broker.Broker) error { return nil }

func (a watcher) Serve(ctx context.Context) error {
	a.leads <- a.node
	<-ctx.Done()
	return nil
}

// embedded is a cluster of three nodes in this process.
type embedded struct {
	t     *testing.T
	peers string
	nodes map[string]*broker.Broker
	leads chan string
}

func (c *embedded) config(node, more string) *config.Config {
	cfg, err := config.Parse(fmt.Appendf(nil, "adapters: [{type: watcher}]\ncluster: {node: %s, secret: a secret of this test, peers: %s}\n%s",
		node, c.peers, more), filepath.Join(c.t.TempDir(), "broker.yaml"))
	expect(c.t, err, nil)
	return cfg
}

func embed(t *testing.T) *embedded {
	testserver.SkipIfShort(t)
	c := &embedded{t: t, nodes: map[string]*broker.Broker{}, leads: make(chan string, 100)}
	c.peers = fmt.Sprintf("{a: %q, b: %q, c: %q}", testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t))
	for _, name := range []string{"a", "b", "c"} {
		types := []broker.AdapterType{{Name: "watcher", New: func(_ *config.Config, item config.Adapter) (broker.Adapter, error) {
			return watcher{broker.ListenOptions{Config: broker.ListenConfig{Listen: "127.0.0.1:0"}, Item: item}, name, c.leads}, nil
		}}}
		b, err := broker.Open(t.Context(), c.config(name, ""), broker.Options{Adapters: types})
		expect(t, err, nil)
		t.Cleanup(func() { expect(t, b.Close(), nil) })
		c.nodes[name] = b
	}
	return c
}

func (c *embedded) followerOf(leader string) string {
	return map[string]string{"a": "b", "b": "c", "c": "a"}[leader]
}

func TestAChangeOfLeaderRebuildsTheShardAndNotTheNode(t *testing.T) {
	c := embed(t)
	first := <-c.leads
	b, second := c.nodes[first], c.followerOf(first)
	expect(t, c.nodes[second].Do(t.Context(), add("s", "refused")), broker.ErrNotLeader)
	expect(t, c.nodes[second].Backup(t.Context(), io.Discard), broker.ErrNotLeader)
	expect(t, b.Do(t.Context(), add("s", "one")), nil)
	early, err := b.Submit(func(*broker.Tx) {})
	expect(t, err, nil)
	conn, err := net.Dial("tcp", b.Addresses()[0].Addr.String())
	expect(t, err, nil)
	defer conn.Close()

	for _, move := range [][2]string{{first, second}, {second, first}} {
		_, err := c.nodes[move[0]].Cluster().Transfer(move[1])
		expect(t, err, nil)
		expect(t, <-c.leads, move[1])
		expect(t, c.nodes[move[0]].Do(t.Context(), add("s", "refused")), broker.ErrNotLeader)
		expect(t, c.nodes[move[1]].Do(t.Context(), add("s", "more")), nil)
	}
	_, err = conn.Write([]byte("x"))
	expect(t, err, nil)
	_, err = io.ReadFull(conn, make([]byte, 1))
	expect(t, err, nil)
	expect(t, b.Wait(t.Context(), early), broker.ErrDeposed) // the new shard cannot vouch for the old one's commits
	out := broker.NewOutbox[string](b, 1)
	out.Put("unconfirmed", 1, early)
	for released := range out.Batches() {
		t.Fatalf("the Outbox released %q", released)
	}

	// Submit returns the greatest Commit if its shard stopped between two steps.
	expect(t, b.Wait(t.Context(), ^broker.Commit(0)), broker.ErrDeposed)
	expect(t, b.Do(t.Context(), func(tx *broker.Tx) error {
		info, err := tx.Stream("s")
		expect(t, info.Len, 3)
		return err
	}), nil)
}

// The conflict would otherwise show only when it came to lead.
func TestFollowerRefusesAReloadThatItCouldNotLeadWith(t *testing.T) {
	c := embed(t)
	first := <-c.leads
	expect(t, c.nodes[first].Do(t.Context(), func(tx *broker.Tx) error {
		return errors.Join(add("taken", "v")(tx), tx.SetSubjects("taken", []string{"a.*"}))
	}), nil)
	second := c.followerOf(first)
	b, committed := c.nodes[second], c.nodes[first].Cluster().Status().Committed
	testserver.Eventually(t, "the follower to apply the log", func() bool { return b.Cluster().Status().Applied >= committed })

	if err := b.Reload(t.Context(), c.config(second, "streams: {t: {subjects: [a.b]}}")); !errors.Is(err, core.ErrOverlap) {
		t.Errorf("got %v, want the overlap refused", err)
	}
	_, err := c.nodes[first].Cluster().Transfer(second)
	expect(t, err, nil)
	expect(t, <-c.leads, second)
	expect(t, b.Do(t.Context(), add("s", "v")), nil)
}

func TestFollowerDoesNotStartWithStreamsThatNoLeaderCouldApply(t *testing.T) {
	cfg := (&embedded{t: t, peers: fmt.Sprintf("{a: %q}", testserver.FreeAddr(t))}).config("a", "")
	cfg.Adapters, cfg.Streams = nil, []config.Stream{{Name: strings.Repeat("n", core.MaxNameSize+1)}}
	if _, err := broker.Open(t.Context(), cfg, broker.Options{}); !errors.Is(err, core.ErrTooLarge) {
		t.Fatalf("got %v, want the name refused", err)
	}
}
