package resp_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const item = `{type: resp, listen: "127.0.0.1:0"}`

type server struct {
	*adaptertest.Broker
	t *testing.T
}

func start(t *testing.T, more ...string) server {
	return startWith(t, append(more, "adapters: ["+item+"]")...)
}

func startWith(t *testing.T, yaml ...string) server {
	return server{adaptertest.Start(t, strings.Join(yaml, "\n"), resp.Type), t}
}

func (s server) dial() *resptest.Conn { return resptest.Dial(s.t, s.Addr()) }

// awaitInfo waits until INFO has a line.
func (s server) awaitInfo(line string) {
	s.t.Helper()
	c := s.dial()
	defer c.Close()
	testserver.Eventually(s.t, line, func() bool { return strings.Contains(c.Do("INFO", "clients").Text, line+"\r\n") })
}

// expectClosed checks that the server closes the connection with nothing more to say.
func expectClosed(t *testing.T, c *resptest.Conn) {
	t.Helper()
	if v, err := c.Next(); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Fatalf("got %v, %v, want the connection closed", v, err)
	}
}

func TestContract(t *testing.T) {
	adaptertest.Run(t, adaptertest.Contract{Type: resp.Type, Setup: func(t *testing.T) adaptertest.Driver {
		dial := func(b *adaptertest.Broker) *driver { return &driver{conn: resptest.Dial(t, b.Addr())} }
		return adaptertest.Driver{
			Item:      item,
			Publisher: func(b *adaptertest.Broker) adaptertest.Publisher { return dial(b) },
			Worker:    func(b *adaptertest.Broker) adaptertest.Worker { return dial(b) },
		}
	}})
}

type driver struct {
	conn *resptest.Conn
	id   string
}

func (d *driver) do(args ...string) (resptest.Value, error) {
	if _, err := d.conn.Write(resptest.Encode(nil, args...)); err != nil {
		return resptest.Value{}, err
	}
	v, err := d.conn.Next()
	if v.Kind == '-' {
		err = errors.New(v.Text)
	}
	return v, err
}

func (d *driver) Publish(_ context.Context, payload []byte) error {
	_, err := d.do("XADD", adaptertest.In, "*", "data", string(payload))
	return err
}

func (d *driver) Receive(context.Context) ([]byte, error) {
	v, err := d.do("XREADGROUP", "GROUP", adaptertest.Group, "me", "COUNT", "1", "BLOCK", "0", "STREAMS", adaptertest.Out, ">")
	if err != nil {
		return nil, err
	}
	entry := v.Items[0].Items[1].Items[0]
	d.id = entry.Items[0].Text
	return []byte(entry.Items[1].Get("data").Text), nil
}

func (d *driver) Ack(context.Context) error {
	_, err := d.do("XACK", adaptertest.Out, adaptertest.Group, d.id)
	return err
}

func (d *driver) Close() { _ = d.conn.Close() }
