// Package websocket serves streams and consumer groups as JSON text frames over WebSocket. docs/websocket.md describes
// the frames. Each connection runs on a broker.Pump, and each subscription is a broker.Feed. The shard's lock guards
// none of the package's state.
//
// It may import broker, core, config and the shared internal packages, but no other adapter.
package websocket

import (
	"context"
	"errors"
	"net/http"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

const (
	typeName = "websocket"
	path     = "/ws"
)

// Type is the adapter that broker.yaml calls "websocket".
var Type = broker.AdapterType{Name: typeName, New: newAdapter}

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
	a.listener, err = b.Listen(a.listen)
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	endpoint := &upgrade.Endpoint{
		Adapter:    typeName,
		Origins:    a.origins,
		Logger:     a.b.Logger().With("listen", a.listener.Addr().String()),
		Timeout:    a.timeouts.handshake,
		ReadBuffer: 4 << 10,
		Route:      route,
		NotHTTP:    "this port speaks WebSocket over plain HTTP, at " + path,
		NotUpgrade: `this is a WebSocket endpoint: connect with a WebSocket client, as in new WebSocket("ws://HOST:PORT` + path + `")`,
	}
	a.listener.Serve(ctx, func(conn *broker.Conn) {
		s := &socket{Conn: conn, timeouts: a.timeouts}
		if ws, in := endpoint.Accept(conn, nil, s); ws != nil {
			serve(ctx, a.b, newLink(s, ws, in, maxFrameBytes(a.b.Config().Limits.MaxEntrySize)))
		}
	})
	return nil
}

// route reports whether a request is for the WebSocket endpoint, and answers any other.
func route(w http.ResponseWriter, r *http.Request) bool {
	switch r.URL.Path {
	case path:
		return true
	case modulePath:
		serveModule(w, r)
	default:
		http.Error(w, "not found: the WebSocket endpoint is "+path+", and its JavaScript client is "+modulePath, http.StatusNotFound)
	}
	return false
}
