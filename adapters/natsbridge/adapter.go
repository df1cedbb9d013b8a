// Package natsbridge connects streams to the subjects and JetStream streams of a NATS server. docs/nats-bridge.md
// describes it.
//
// It may import broker, core, config and the shared internal packages, but no other adapter.
package natsbridge

import (
	"context"
	"fmt"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/subject"
)

const typeName = "nats-bridge"

// Type is the adapter "nats-bridge".
var Type = broker.AdapterType{Name: typeName, New: newAdapter}

// adapter has a connection for each route, so that none can hold another back.
type adapter struct {
	keys      *keys
	remote    *remote
	sizeLimit bridge.SizeLimit

	b   *broker.Broker
	log *bridge.Log
	out []*publisher
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	k, err := decodeKeys(item)
	if err != nil {
		return nil, err
	}
	r, err := newRemote(k, item)
	if err != nil {
		return nil, err
	}
	if err := bridge.CheckSiblings(item, k, bridge.Earlier(cfg, item, decodeKeys), subject.Match); err != nil {
		return nil, err
	}
	return &adapter{keys: k, remote: r, sizeLimit: bridge.SizeLimitOf(cfg)}, nil
}

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.b = b
	a.log, err = bridge.Open(b, typeName, a.keys.Plan())
	a.out = make([]*publisher, len(a.keys.Out))
	for i := 0; i < len(a.out) && err == nil; i++ {
		a.out[i], err = a.newPublisher(a.keys.Out[i])
	}
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	defer a.log.Flush()
	var links []bridge.Link
	for i, route := range a.keys.In {
		in := &receiver{adapter: a, inRoute: route, inbound: bridge.StartInbound(a.b, a.log)}
		defer in.inbound.Close()
		link := bridge.Link{Name: fmt.Sprintf("in.%d", i), Run: (&subscriber{receiver: in}).run}
		if route.RemoteStream != "" {
			link.Run = in.pull
		}
		links = append(links, link)
	}
	for i, out := range a.out {
		links = append(links, bridge.Link{Name: fmt.Sprintf("out.%d", i), Run: out.run})
	}
	bridge.Maintain(ctx, a.log, links...)
	return nil
}
