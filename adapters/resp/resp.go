// Package resp serves streams to Redis clients, in RESP2 and RESP3.
// It may import broker, core, config and the shared internal packages, but no other adapter.
package resp

import (
	"context"
	"errors"
	"time"

	"github.com/weirmq/weir/adapters/resp/internal/server"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// Type is the adapter that broker.yaml calls "resp".
var Type = broker.AdapterType{Name: "resp", New: newAdapter}

type adapter struct {
	opts     broker.ListenOptions
	server   server.Options
	serve    func(context.Context, *broker.Listener)
	listener *broker.Listener
}

type keys struct {
	broker.ListenConfig `yaml:",inline"`
	MaxScriptTime       time.Duration `yaml:"max_script_time"`
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	keys := keys{broker.ListenConfig{Listen: "127.0.0.1:6379"}, time.Second}
	if err := item.Decode(&keys); err != nil {
		return nil, err
	}
	err := keys.Check(cfg, item)
	if keys.MaxScriptTime < 10*time.Millisecond || keys.MaxScriptTime > time.Minute {
		err = errors.Join(err, item.Errorf("max_script_time", "expected from 10ms to 1m, got %v", keys.MaxScriptTime))
	}
	return &adapter{server: server.Options{MaxScriptTime: keys.MaxScriptTime}, opts: broker.ListenOptions{
		Config: keys.ListenConfig, Item: item,
		Refusal:  []byte("-ERR max number of clients reached\r\n"),
		NoLeader: []byte("-CLUSTERDOWN this node knows of no leader\r\n"),
	}}, err
}

// ListenOptions implements [broker.Port].
func (a *adapter) ListenOptions() broker.ListenOptions { return a.opts }

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.serve = server.Open(b, a.server)
	a.listener, err = b.Listen(a.opts)
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	a.serve(ctx, a.listener)
	return nil
}
