package mqttbridge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
)

const (
	// subscriptionRefused is the SUBACK code that paho reports with a nil error.
	subscriptionRefused = 0x80
	// filterSeparator cannot occur in a filter.
	filterSeparator = "\x00"
	filtersState    = "filters"
)

// filters keeps the remote's session subscribed to exactly what the routes need. MQTT cannot list a session's filters,
// so the bridge stores each filter before subscribing, and deletes it after unsubscribing.
type filters struct {
	b   *broker.Broker
	log *bridge.Log
	key string
	// wanted has no overlap, since a remote may send a copy for each filter that matches.
	wanted []string
	stale  []string
}

func loadFilters(tx *broker.Tx, b *broker.Broker, log *bridge.Log, k *keys) (*filters, error) {
	f := &filters{b: b, log: log, key: k.stateKey(filtersState)}
	for _, route := range k.In {
		f.wanted = append(f.wanted, route.Topic)
	}
	f.wanted = mqtttopic.Disjoint(f.wanted)
	if remembered, ok := tx.State(f.key); ok {
		f.stale = slices.DeleteFunc(strings.Split(remembered, filterSeparator), func(old string) bool { return old == "" || slices.Contains(f.wanted, old) })
	}
	return f, f.save(tx)
}

func (f *filters) save(tx *broker.Tx) error {
	return tx.SetState(f.key, strings.Join(slices.Concat(f.wanted, f.stale), filterSeparator))
}

// subscribe returns nil once every wanted filter is granted and every stale one is removed. It works in that order, so
// that a changed route misses nothing. It keeps asking for refused filters, while the others deliver.
//
// It subscribes even if the session was resumed, because the remote may have restored an older state of the session.
func (f *filters) subscribe(ctx context.Context, c *connection) error {
	var backoff bridge.Backoff
	for missing := f.wanted; len(missing) > 0; {
		var refused []string
		for _, filter := range missing {
			switch granted, err := c.subscribe(ctx, filter, atLeastOnce); {
			case err != nil:
				return err
			case granted >= subscriptionRefused:
				f.log.WarnCounted("the remote refused a subscription; check what its access rules let this client read", "filter", filter, "code", granted)
				refused = append(refused, filter)
			case granted == 0:
				f.log.WarnCounted("the remote granted only QoS 0, at which messages can be lost", "filter", filter)
			}
		}
		missing = refused
		if len(missing) > 0 && !backoff.Wait(ctx) {
			return ctx.Err()
		}
	}
	if len(f.stale) == 0 {
		return nil
	}
	for ; len(f.stale) > 0; f.stale = f.stale[1:] {
		if err := c.await(ctx, c.client.Unsubscribe(f.stale[0])); err != nil {
			return fmt.Errorf("unsubscribing from %q: %w", f.stale[0], err)
		}
	}
	_, err := f.b.Submit(func(tx *broker.Tx) { _ = f.save(tx) }) // a shorter value always fits
	return err
}

// subscribe returns the remote's code: the QoS that it grants, or a refusal.
func (c *connection) subscribe(ctx context.Context, filter string, qos byte) (byte, error) {
	token := c.client.Subscribe(filter, qos, nil)
	if err := c.await(ctx, token); err != nil {
		return 0, fmt.Errorf("subscribing to %q: %w", filter, err)
	}
	if code, ok := token.(*mqtt.SubscribeToken).Result()[filter]; ok {
		return code, nil
	}
	return subscriptionRefused, nil
}

func anyMatch(filters []string, topic string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool { return mqtttopic.Match(filter, topic) })
}
