package mqttbridge

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

const patience = 30 * time.Second

// device is another client of the remote.
type device struct {
	t        *testing.T
	client   mqtt.Client
	received chan mqtt.Message
}

func newDevice(t *testing.T, addr string, filters ...string) *device {
	t.Helper()
	d := dialDevice(t, mqtt.NewClientOptions().AddBroker("tcp://"+addr).SetClientID(rand.Text()))
	for _, filter := range filters {
		d.wait(d.client.Subscribe(filter, atLeastOnce, nil))
	}
	return d
}

func dialDevice(t *testing.T, opts *mqtt.ClientOptions) *device {
	t.Helper()
	d := &device{t: t, received: make(chan mqtt.Message, 10_000)}
	d.client = mqtt.NewClient(opts.SetAutoReconnect(false).SetLogger(slog.New(slog.DiscardHandler)).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { d.received <- m }))
	d.wait(d.client.Connect())
	t.Cleanup(d.close)
	return d
}

// loseSession makes the remote forget the session of a stopped bridge.
func loseSession(t *testing.T, addr string) {
	t.Helper()
	dialDevice(t, mqtt.NewClientOptions().AddBroker("tcp://"+addr).SetClientID("weir-plant")).close()
}

func (d *device) close() { d.client.Disconnect(1000) }

func (d *device) wait(token mqtt.Token) {
	d.t.Helper()
	if err := mqtt.WaitTokenTimeout(token, patience); err != nil {
		d.t.Fatal(err)
	}
}

func (d *device) publish(topic, payload string) {
	d.t.Helper()
	d.wait(d.client.Publish(topic, atLeastOnce, false, payload))
}

func (d *device) retain(topic, payload string) {
	d.t.Helper()
	d.wait(d.client.Publish(topic, atLeastOnce, true, payload))
}

// publishMany sends numbered payloads on the topic "s", and returns them as stored.
func (d *device) publishMany(n int, padding string) (stored []string) {
	d.t.Helper()
	var last mqtt.Token
	for i := range n {
		payload := strconv.Itoa(i) + padding
		last, stored = d.client.Publish("s", atLeastOnce, false, payload), append(stored, "s="+payload)
	}
	d.wait(last)
	return stored
}

// expect takes the next messages, as "topic=payload".
func (d *device) expect(want ...string) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	for _, text := range want {
		m, err := next(ctx, d.received)
		if err != nil {
			d.t.Fatalf("waiting for %.60q: %v", text, err)
		}
		if got := m.Topic() + "=" + string(m.Payload()); got != text || m.Qos() != atLeastOnce {
			d.t.Fatalf("received %.60q at QoS %d, want %.60q", got, m.Qos(), text)
		}
	}
}

func next[T any](ctx context.Context, ch <-chan T) (value T, err error) {
	select {
	case value = <-ch:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return value, err
}
