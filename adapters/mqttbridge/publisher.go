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

// publisher runs the out routes.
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
	return &publisher{k, clientID, r, outbound}, err
}

func (p *publisher) run(ctx context.Context, up func()) error {
	c, err := p.remote.connect(ctx, p.clientID, nil, nil)
	if err != nil {
		return err
	}
	defer c.close()
	up()
	return p.outbound.Run(ctx, c.Conn, sender{c, p.keys.Out})
}

// sender is a connection as a bridge.Sender.
type sender struct {
	*connection
	routes []outRoute
}

func (sender) Restart(int, uint64) {}

// EndedByMessage is always true, because MQTT 3.1.1 gives no reason for a disconnection.
func (sender) EndedByMessage() bool { return true }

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
		if token.Error() == nil || time.Since(began) < enqueueTimeout || s.Cause() != nil {
			return token, nil
		}
	}
}
