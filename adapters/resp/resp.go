// Package resp serves streams to Redis clients, in RESP2 and RESP3.
// It may import broker, core, config and the shared internal packages, but no other adapter.
package resp

import (
	"context"

	"github.com/weirmq/weir/adapters/resp/internal/server"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// Type is the adapter that broker.yaml calls "resp".
var Type = broker.AdapterType{Name: "resp", New: newAdapter}

type adapter struct {
	opts     broker.ListenOptions
	serve    func(context.Context, *broker.Listener)
	listener *broker.Listener
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	keys := broker.ListenConfig{Listen: "127.0.0.1:6379"}
	if err := item.Decode(&keys); err != nil {
		return nil, err
	}
	return &adapter{opts: broker.ListenOptions{
		Config: keys, Item: item,
		Refusal:  []byte("-ERR max number of clients reached\r\n"),
		NoLeader: []byte("-CLUSTERDOWN this node knows of no leader\r\n"),
	}}, keys.Check(cfg, item)
}

// ListenOptions implements [broker.Port].
func (a *adapter) ListenOptions() broker.ListenOptions { return a.opts }

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.serve = server.Open(b)
	a.listener, err = b.Listen(a.opts)
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	a.serve(ctx, a.listener)
	return nil
}
