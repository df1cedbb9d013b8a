package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/cluster"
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
	node, err := cluster.Open(t.Context(), cfg, broker.Options{Adapters: types})
	if err != nil {
		t.Fatal(err)
	}
	<-opened
	resptest.Dial(t, node.Addresses()[0].Addr.String()).Expect("XADD s 1-0 f v", `"1-0"`)
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
}
