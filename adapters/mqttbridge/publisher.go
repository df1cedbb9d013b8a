package mqttbridge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const atLeastOnce = 1

// publisher carries the out routes.
type publisher struct {
	keys     *keys
	clientID string
	remote   *remote
	outbound *bridge.Outbound
}

func newPublisher(b *broker.Broker, log *bridge.Log, k *keys, r *remote, clientID string) (*publisher, error) {
	routes := make([]bridge.OutRoute, len(k.Out))
	for i, out := range k.Out {
		routes[i] = out.Route(k.group(out))
	}
	outbound, err := bridge.NewOutbound(b, log, routes)
	if err != nil {
		return nil, err
	}
	return &publisher{k, clientID, r, outbound}, bridge.WarnOfLeftovers(b, log, k.group(outRoute{}), routes)
}

func (p *publisher) run(ctx context.Context, up func()) error {
	c, err := p.remote.connect(ctx, p.clientID, nil, nil)
	if err != nil {
		return err
	}
	defer c.close()
	up()
	return p.outbound.Run(ctx, sender{c, p.keys.Out})
}

// sender is a connection as a bridge.Remote.
type sender struct {
	*connection
	routes []outRoute
}

func (s sender) Send(route int, _ core.Entry, m broker.Message) (_ bridge.Receipt, err error) {
	topic := s.routes[route].Topic
	if topic == "" {
		if topic, err = mqtttopic.FromSubject(m.Subject); err != nil {
			return nil, fmt.Errorf("%w: %w", bridge.ErrUnsendable, err)
		}
		if strings.HasPrefix(topic, "$SYS") || strings.HasPrefix(topic, "$share") { // Mosquitto would acknowledge it, and discard it
			return nil, fmt.Errorf("%w: brokers reserve the topic", bridge.ErrUnsendable)
		}
	}
	if len(m.Payload) > largestPacket-publishOverhead {
		return nil, fmt.Errorf("%w: the payload has %d bytes", bridge.ErrUnsendable, len(m.Payload))
	}
	for {
		began := time.Now()
		token := s.client.Publish(topic, atLeastOnce, false, m.Payload)
		// A timeout on a live connection means that earlier messages are still being
		// written, and that this one was not.
		if token.Error() == nil || time.Since(began) < handOverTimeout || s.life.Err() != nil {
			return token, nil
		}
	}
}
