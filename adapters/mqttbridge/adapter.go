// Package mqttbridge connects streams to the topics of another MQTT broker, at least once in both directions.
// docs/mqtt-bridge.md describes it.
//
// It may import broker, core, config and the shared internal packages, but no other adapter.
package mqttbridge

import (
	"context"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

const typeName = "mqtt-bridge"

// Type is the adapter "mqtt-bridge".
var Type = broker.AdapterType{Name: typeName, New: newAdapter}

// adapter has a connection for each direction that has routes. Receiving needs a persistent session, and publishing a
// clean one.
type adapter struct {
	keys   *keys
	remote *remote

	log *bridge.Log
	in  *subscriber // nil without in routes, unless earlier ones have left a session
	out *publisher  // nil without out routes
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	k, err := decodeKeys(item)
	if err != nil {
		return nil, err
	}
	r, err := newRemote(k, item, bridge.SizeLimitOf(cfg))
	if err != nil {
		return nil, err
	}
	earlier := bridge.Earlier(cfg, item, decodeKeys)
	if err := checkClientIDs(k, earlier, item); err != nil {
		return nil, err
	}
	if err := bridge.CheckSiblings(item, k, earlier, mqtttopic.Match); err != nil {
		return nil, err
	}
	return &adapter{keys: k, remote: r}, nil
}

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.log, err = bridge.Open(b, typeName, a.keys.Plan())
	if err != nil {
		return err
	}
	oldSession, err := hasSession(b, a.keys)
	clientID := a.keys.outClientID()
	if (len(a.keys.In) > 0 || oldSession) && err == nil {
		clientID = a.keys.ClientID + outSuffix
		a.in, err = newSubscriber(b, a.log, a.keys, a.remote)
	}
	if len(a.keys.Out) > 0 && err == nil {
		a.out, err = newPublisher(b, a.log, a.keys, a.remote, clientID)
	}
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	defer a.log.Flush()
	var links []bridge.Link
	if a.in != nil {
		a.in.inbound = bridge.StartInbound(a.in.b, a.log)
		defer a.in.inbound.Close()
		links = append(links, bridge.Link{Name: "in", Run: a.in.run})
	}
	if a.out != nil {
		links = append(links, bridge.Link{Name: "out", Run: a.out.run})
	}
	bridge.Maintain(ctx, a.log, links...)
	return nil
}
