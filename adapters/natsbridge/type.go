// Package natsbridge connects streams to the subjects and JetStream streams of an
// existing NATS.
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

func (a *adapter) Open(b *broker.Broker) error {
	a.b, a.log = b, bridge.Enrol(b, typeName, a.keys.Plan())
	err := b.Do(context.Background(), func(tx *broker.Tx) error {
		for _, route := range a.keys.In {
			if err := tx.Declare(route.Stream); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && len(a.keys.Out) > 0 {
		a.out, err = a.newPublishers()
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
	bridge.Keep(ctx, a.log, links...)
	return nil
}
