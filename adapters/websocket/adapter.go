// Package websocket serves streams and consumer groups as JSON text frames over
// WebSocket. The frames are described in docs/websocket.md.
// It may import broker, core, config and the shared internal packages, but no other adapter.
package websocket

import (
	"context"
	"errors"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// Type is the adapter that broker.yaml calls "websocket".
var Type = broker.AdapterType{Name: "websocket", New: newAdapter}

type adapterKeys struct {
	broker.ListenConfig `yaml:",inline"`
	Origins             []string `yaml:"origins"`
}

type adapter struct {
	listen   broker.ListenOptions
	origins  upgrade.Origins
	timeouts timeouts

	b        *broker.Broker
	listener *broker.Listener
	endpoint *upgrade.Endpoint
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	s := adapterKeys{ListenConfig: broker.ListenConfig{Listen: "127.0.0.1:8080"}}
	if err := item.Decode(&s); err != nil {
		return nil, err
	}
	origins, err := upgrade.ParseOrigins(item, s.Origins)
	if err := errors.Join(s.Check(cfg, item), err); err != nil {
		return nil, err
	}
	return &adapter{
		listen:   broker.ListenOptions{Config: s.ListenConfig, Item: item, Refusal: upgrade.Unavailable(), NoLeader: upgrade.NoLeader()},
		origins:  origins,
		timeouts: defaultTimeouts,
	}, nil
}

// ListenOptions implements [broker.Port].
func (a *adapter) ListenOptions() broker.ListenOptions { return a.listen }

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.b = b
	if a.listener, err = b.Listen(a.listen); err == nil {
		a.endpoint = a.newEndpoint(a.listener.Addr())
	}
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	a.listener.Serve(ctx, func(conn *broker.Conn) {
		if l := a.handshake(conn); l != nil {
			newClient(a.b, l).serve(ctx)
		}
	})
	return nil
}
