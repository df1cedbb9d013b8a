package mqttbridge

import (
	"context"
	"fmt"
	"slices"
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
	remote   *remote
	outbound *bridge.Outbound
}

func newPublisher(b *broker.Broker, log *bridge.Log, k *keys, r *remote) (*publisher, error) {
	routes := make([]bridge.OutRoute, len(k.Out))
	for i, out := range k.Out {
		routes[i] = bridge.OutRoute{Stream: out.Stream, Group: k.group(out), StartAtEnd: !out.Start.atBeginning, PayloadField: out.PayloadField}
		if out.MaxAge != nil {
			routes[i].MaxAge = *out.MaxAge
		}
	}
	outbound, err := bridge.NewOutbound(b, log, routes)
	if err != nil {
		return nil, err
	}
	return &publisher{k, r, outbound}, warnOfLeftovers(b, log, k.group(outRoute{}), routes)
}

// warnOfLeftovers names the groups, on the routes' streams, that were left behind
// by a route whose topic has changed. What waits in them is not sent.
func warnOfLeftovers(b *broker.Broker, log *bridge.Log, prefix string, routes []bridge.OutRoute) error {
	groups := map[string][]core.GroupInfo{}
	err := b.Do(context.Background(), func(tx *broker.Tx) (err error) {
		for _, r := range routes {
			if groups[r.Stream], err = tx.Groups(r.Stream); err != nil {
				break
			}
		}
		return err
	})
	for stream, all := range groups {
		for _, g := range all {
			used := slices.ContainsFunc(routes, func(r bridge.OutRoute) bool { return r.Stream == stream && r.Group == g.Name })
			if !used && strings.HasPrefix(g.Name+":", prefix+":") {
				log.Warn("no out route uses this group any more", "stream", stream, "group", g.Name, "unsent", g.Lag+int64(g.Pending))
			}
		}
	}
	return err
}

func (p *publisher) run(ctx context.Context, up func()) error {
	c, err := p.remote.connect(ctx, p.keys.outClientID(), nil)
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

func (s sender) Send(route int, _ core.ID, m broker.Message) (_ bridge.Receipt, err error) {
	topic := s.routes[route].Topic
	if topic == "" {
		if topic, err = mqtttopic.FromSubject(m.Subject); err != nil {
			return nil, fmt.Errorf("%w: %w", bridge.ErrUnsendable, err)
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
