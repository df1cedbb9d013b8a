package websocket

import (
	"context"
	"errors"
	"testing"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/fieldjson"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestContract(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel() // mostly the second that a shutdown gives a client which is not reading
	adaptertest.Run(t, adaptertest.Contract{Type: Type, Push: true, Setup: func(t *testing.T) adaptertest.Driver {
		return adaptertest.Driver{
			Item: testItem,
			Publisher: func(b *adaptertest.Broker) adaptertest.Publisher {
				return &contractClient{ws: server{b, t}.dial().Conn}
			},
			Worker: func(b *adaptertest.Broker) adaptertest.Worker {
				c := server{b, t}.dial()
				c.call(`{"op":"subscribe","ref":1,"stream":"out","group":"workers","consumer":"w","window":1}`, `{"op":"ok","ref":1}`)
				return &contractClient{ws: c.Conn}
			},
		}
	}})
}

// contractClient has a window of 1, so an entry comes alone and after the reply to the last ack.
type contractClient struct {
	ws   *gorilla.Conn
	last string
}

func (c *contractClient) read(ctx context.Context) (r reply, _ error) {
	defer context.AfterFunc(ctx, c.Close)()
	if err := c.ws.ReadJSON(&r); err != nil {
		return r, err
	}
	if r.Op == "error" {
		return r, errors.New(r.Message)
	}
	return r, nil
}

func (c *contractClient) call(ctx context.Context, request map[string]any) error {
	if err := c.ws.WriteJSON(request); err != nil {
		return err
	}
	_, err := c.read(ctx)
	return err
}

func (c *contractClient) Publish(ctx context.Context, payload []byte) error {
	return c.call(ctx, map[string]any{"op": "publish", "ref": 2, "stream": adaptertest.In,
		"fields": []any{"data", map[string][]byte{"b64": payload}}})
}

func (c *contractClient) Receive(ctx context.Context) ([]byte, error) {
	r, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	c.last = r.Entries[0].ID
	fields, err := fieldjson.Parse(r.Entries[0].Fields)
	if err != nil {
		return nil, err
	}
	return fields[1], nil
}

func (c *contractClient) Ack(ctx context.Context) error {
	return c.call(ctx, map[string]any{"op": "ack", "ref": 3, "stream": adaptertest.Out, "group": adaptertest.Group, "ids": []string{c.last}})
}

func (c *contractClient) Close() { _ = c.ws.Close() }
