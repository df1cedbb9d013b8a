// Package mqtt is the adapter that serves MQTT 3.1, 3.1.1 and 5, over TCP and WebSocket on one port, as docs/mqtt.md
// describes. It may import broker, core, config and the adapters' internal packages.
//
// This package has the configuration and the listener. internal/packet is the codec, and internal/server does the rest.
// Start with internal/server/doc.go, which follows one message through the code.
package mqtt

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/adapters/mqtt/internal/server"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

const typeName = "mqtt"

// Type is the adapter that broker.yaml calls "mqtt".
var Type = broker.AdapterType{Name: typeName, New: newAdapter}

type adapter struct {
	listen  broker.ListenOptions
	opts    server.Options
	streams upgrade.Streams

	server   *server.Server
	listener *broker.Listener
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	k := keys{ListenConfig: broker.ListenConfig{Listen: "127.0.0.1:1883"}}
	if err := item.Decode(&k); err != nil {
		return nil, err
	}
	opts, badOptions := sharedOptions(cfg, item, &k)
	origins, badOrigins := upgrade.ParseOrigins(item, k.Origins)
	if err := errors.Join(k.Check(cfg, item), badOptions, badOrigins); err != nil {
		return nil, err
	}
	return &adapter{
		listen: broker.ListenOptions{Config: k.ListenConfig, Item: item}, opts: opts,
		streams: upgrade.Streams{Origins: origins, Adapter: typeName, Subprotocols: []string{"mqtt", "mqttv3.1"}},
	}, nil
}

// ListenOptions implements [broker.Port].
func (a *adapter) ListenOptions() broker.ListenOptions { return a.listen }

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.streams.Logger = b.Logger()
	if a.server, err = broker.Shared(b, func() (*server.Server, error) { return server.Open(b, a.opts) }); err == nil {
		a.listener, err = b.Listen(a.listen)
	}
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	a.listener.Serve(ctx, func(conn *broker.Conn) { a.serve(ctx, conn) })
	return nil
}

// serve tells the transports apart by the first byte. An HTTP request starts with a letter, and a CONNECT does not.
func (a *adapter) serve(ctx context.Context, conn *broker.Conn) {
	link := server.Link{Conn: conn, Stream: conn, Head: make([]byte, 1), Opened: time.Now()}
	_ = conn.SetReadDeadline(link.Opened.Add(server.ConnectTime)) // a closed socket fails the read too
	if _, err := io.ReadFull(conn, link.Head); err != nil {
		return
	}
	if link.Head[0] < 'A' || link.Head[0] > 'Z' {
		a.server.Serve(ctx, link)
	} else if stream := a.streams.Accept(conn, link.Head); stream != nil {
		a.server.Serve(ctx, server.Link{Conn: conn, Stream: stream, Opened: time.Now()})
		stream.Finish()
	} else {
		return
	}
	conn.Linger()
}
