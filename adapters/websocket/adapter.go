// Package websocket serves streams and consumer groups as JSON text frames over
// WebSocket. The frames are described in docs/websocket.md.
package websocket

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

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
	origins  origins
	timeouts timeouts

	b        *broker.Broker
	listener *broker.Listener
	warnedAt atomic.Int64 // when a refused origin was last logged, in Unix seconds
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	s := adapterKeys{ListenConfig: broker.ListenConfig{Listen: "127.0.0.1:8080"}}
	if err := item.Decode(&s); err != nil {
		return nil, err
	}
	a := &adapter{
		listen:   broker.ListenOptions{Config: s.ListenConfig, Item: item, Refusal: unavailable()},
		origins:  origins{},
		timeouts: defaultTimeouts,
	}
	errs := []error{s.Check(cfg, item)}
	for i, origin := range s.Origins {
		if err := a.origins.add(origin); err != nil {
			errs = append(errs, item.Errorf("origins."+strconv.Itoa(i), "%w, got %q", err, origin))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.b = b
	a.listener, err = b.Listen(a.listen)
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
