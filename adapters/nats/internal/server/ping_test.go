package server

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
)

// impatient is the adapter with pings that come at once.
type impatient struct {
	*Server
	listener *broker.Listener
}

func (a *impatient) Open(b *broker.Broker) (err error) {
	if a.listener, err = b.Listen(broker.ListenOptions{Config: broker.ListenConfig{Listen: "127.0.0.1:0"}}); err == nil {
		a.Server, err = Open(b, "")
		a.pingEvery = time.Millisecond
	}
	return err
}

func (a *impatient) Serve(ctx context.Context) error {
	a.listener.Serve(ctx, func(conn *broker.Conn) { a.Server.Serve(ctx, conn) })
	return nil
}

func TestSilentClientIsPingedAndDropped(t *testing.T) {
	b := adaptertest.Start(t, "adapters: [{type: nats}]", broker.AdapterType{Name: "nats",
		New: func(*config.Config, config.Adapter) (broker.Adapter, error) { return new(impatient), nil }})
	socket, err := net.Dial("tcp", b.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if got, err := io.ReadAll(socket); !strings.HasSuffix(string(got), "}\r\nPING\r\nPING\r\n-ERR 'Stale Connection'\r\n") {
		t.Fatalf("got %q, %v", got, err)
	}
}
