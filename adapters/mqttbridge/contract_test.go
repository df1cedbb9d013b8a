package mqttbridge

import (
	"context"
	"fmt"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestContract(t *testing.T) {
	t.Parallel()
	adaptertest.Run(t, adaptertest.Contract{
		Type: Type, Setup: setUpContract, Group: "mqtt-bridge:plant:jobs", Push: true, AcksOversized: true,
	})
}

// contractRemote is Mosquitto as the bridge's client: a message counts as
// acknowledged when the bridge's PUBACK is seen, and Mosquitto's PUBACKs are held
// until the worker acknowledges.
type contractRemote struct {
	device     *device
	relay      *relay
	subscribed chan struct{}
	acked      chan struct{}
	withheld   chan func()
}

func setUpContract(t *testing.T) adaptertest.Driver {
	m := testserver.StartMosquitto(t)
	r := &contractRemote{
		device:     newDevice(t, m.Addr, "jobs"),
		subscribed: make(chan struct{}, 100), acked: make(chan struct{}, 100), withheld: make(chan func(), 100),
	}
	r.relay = startRelay(t, m.Addr, func(p passage) {
		if p.isPuback() && !p.fromBridge {
			r.withheld <- p.pass
			return
		}
		p.pass()
		if _, ok := p.packet.(*packets.SubackPacket); ok {
			r.subscribed <- struct{}{}
		} else if p.isPuback() {
			r.acked <- struct{}{}
		}
	})
	return adaptertest.Driver{
		Item: fmt.Sprintf(`{type: mqtt-bridge, name: plant, url: "tcp://%s", in: [{topic: "in/#", stream: in}], out: [{stream: out, topic: jobs}]}`, r.relay.addr),
		Publisher: func(*adaptertest.Broker) adaptertest.Publisher {
			testserver.Eventually(t, "a subscription", func() bool { return len(r.subscribed) > 0 })
			return r
		},
		Worker: func(*adaptertest.Broker) adaptertest.Worker { return r },
	}
}

func (r *contractRemote) Publish(ctx context.Context, payload []byte) error {
	r.device.client.Publish("in/x", atLeastOnce, false, payload)
	_, err := next(ctx, r.acked)
	return err
}

func (r *contractRemote) Receive(ctx context.Context) ([]byte, error) {
	m, err := next(ctx, r.device.received)
	if err != nil {
		return nil, err
	}
	return m.Payload(), nil
}

func (r *contractRemote) Ack(ctx context.Context) error {
	pass, err := next(ctx, r.withheld)
	if err == nil {
		pass()
	}
	return err
}

func (r *contractRemote) Close() { r.relay.close() }
