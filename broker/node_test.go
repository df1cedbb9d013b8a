package broker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// scripted is an Attendant that is made of functions.
type scripted struct {
	open  func(*broker.Broker) error
	serve func(context.Context)
	leave func()
}

func (a *scripted) Attend(*broker.Broker) (leave func()) { return a.leave }
func (a *scripted) Open(b *broker.Broker) error          { return a.open(b) }

func (a *scripted) Serve(ctx context.Context) error {
	a.serve(ctx)
	return nil
}

func openWith(t *testing.T, yaml string, adapter broker.Adapter) (*broker.Broker, error) {
	cfg, err := config.Parse([]byte("adapters: [{type: own}]\n"+yaml), filepath.Join(t.TempDir(), "broker.yaml"))
	expect(t, err, nil)
	typ := broker.AdapterType{Name: "own", New: func(*config.Config, config.Adapter) (broker.Adapter, error) { return adapter, nil }}
	return broker.Open(t.Context(), cfg, broker.Options{Adapters: []broker.AdapterType{typ}})
}

// A health check that arrives after Open waits for Serve or Done, and leave waits for the health check.
func TestFailedStartIsDoneBeforeAttendantsLeave(t *testing.T) {
	var opened *broker.Broker
	failure := errors.New("it cannot open")
	_, err := openWith(t, "", &scripted{
		open: func(b *broker.Broker) error { opened = b; return failure },
		leave: func() {
			select {
			case <-opened.Done():
			default:
				t.Error("the broker is not done")
			}
		},
	})
	expect(t, err, failure)
}

// scriptedPort is a scripted that every node listens for.
type scriptedPort struct {
	*scripted
	options broker.ListenOptions
}

func (a scriptedPort) ListenOptions() broker.ListenOptions { return a.options }

func TestAttendantCanListenInEachTerm(t *testing.T) {
	for _, isPort := range []bool{false, true} {
		options := broker.ListenOptions{Config: broker.ListenConfig{Listen: testserver.FreeAddr(t)}}
		var l *broker.Listener
		serving := make(chan struct{}, 2)
		a := &scripted{
			open: func(b *broker.Broker) (err error) { l, err = b.Listen(options); return err },
			serve: func(ctx context.Context) {
				serving <- struct{}{}
				l.Serve(ctx, func(c *broker.Conn) { _, _ = io.WriteString(c, "hello") })
			},
			leave: func() {},
		}
		var adapter broker.Adapter = a
		if isPort {
			adapter = scriptedPort{a, options}
		}
		b, err := openWith(t, fmt.Sprintf("cluster: {node: a, secret: a secret of this test, peers: {a: %q}}", testserver.FreeAddr(t)), adapter)
		expect(t, err, nil)
		t.Cleanup(func() { expect(t, b.Close(), nil) })
		<-serving
		b.Cluster().(interface{ HandOver(uint64, bool) }).HandOver(0, false) // it has no successor, so it leads again
		<-serving

		conn, err := net.Dial("tcp", options.Config.Listen)
		expect(t, err, nil)
		greeting, _ := io.ReadAll(conn)
		conn.Close()
		expect(t, string(greeting), "hello")
	}
}
