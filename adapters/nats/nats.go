// Package nats is the adapter that makes Weir a NATS server. It serves core NATS on the broker's subjects, and
// JetStream's streams and consumers on its streams and groups. docs/nats.md has the mapping.
// It may import broker, config and its own internal packages.
package nats

import (
	"context"
	"errors"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/server"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// Type is the adapter that broker.yaml calls "nats".
var Type = broker.AdapterType{Name: "nats", New: newAdapter}

type adapter struct {
	listen   broker.ListenOptions
	domain   jetstream.Domain
	server   *server.Server
	listener *broker.Listener
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	k := keys{ListenConfig: broker.ListenConfig{Listen: "127.0.0.1:4222"}}
	if err := item.Decode(&k); err != nil {
		return nil, err
	}
	domain, badDomain := sharedDomain(cfg, item, k.Domain)
	listen := broker.ListenOptions{Config: k.ListenConfig, Item: item, Refusal: server.Refusal()}
	return &adapter{listen: listen, domain: domain}, errors.Join(k.Check(cfg, item), badDomain)
}

// ListenOptions implements [broker.Port].
func (a *adapter) ListenOptions() broker.ListenOptions { return a.listen }

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.listener, err = b.Listen(a.listen)
	if err != nil {
		return err
	}
	a.server, err = broker.Shared(b, func() (*server.Server, error) { return server.Open(b, a.domain) })
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	a.listener.Serve(ctx, func(conn *broker.Conn) { a.server.Serve(ctx, conn) })
	return nil
}
