package integration

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

const (
	deviceCount = 4
	// deviceRate is how many messages a second the devices publish between them.
	deviceRate = 2000
)

// devices publish at QoS 1 at a steady rate, for two minutes at most.
type devices struct {
	t      *testing.T
	count  atomic.Int64
	cancel context.CancelFunc

	ended chan struct{} // the fields below may be read once it is closed
	sent  []deviceMessage
	rate  float64
}

type deviceMessage struct {
	subject, payload string
	puback           mqtt.Token
}

func startDevices(t *testing.T, addr string) *devices {
	clients := make([]mqtt.Client, deviceCount)
	for i := range clients {
		// A client that reconnects can report success without a PUBACK.
		clients[i] = mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + addr).SetClientID(fmt.Sprint("device-", i)).SetAutoReconnect(false))
		awaitToken(t, "CONNACK", clients[i].Connect())
		t.Cleanup(func() { clients[i].Disconnect(0) })
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	d := &devices{t: t, cancel: cancel, ended: make(chan struct{})}
	go d.publish(ctx, clients)
	t.Cleanup(func() { <-d.ended })
	return d
}

func (d *devices) publish(ctx context.Context, clients []mqtt.Client) {
	defer close(d.ended)
	start, ticker := time.Now(), time.NewTicker(5*time.Millisecond)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		// Going by the clock makes up for ticks that a busy machine drops.
		for due := int(time.Since(start).Seconds() * deviceRate); len(d.sent) < due; d.count.Add(1) {
			device, payload := len(d.sent)%deviceCount, fmt.Sprint("reading ", len(d.sent))
			puback := clients[device].Publish(fmt.Sprint("sensors/", device), 1, false, payload)
			d.sent = append(d.sent, deviceMessage{fmt.Sprint("sensors.", device), payload, puback})
		}
	}
	d.rate = float64(len(d.sent)) / time.Since(start).Seconds()
}

// stop ends the publishing, waits until Mosquitto has acknowledged every
// message, and returns their subjects by payload.
func (d *devices) stop() map[string]string {
	d.cancel()
	<-d.ended
	subjects := map[string]string{}
	for _, m := range d.sent {
		awaitToken(d.t, "PUBACK", m.puback)
		subjects[m.payload] = m.subject
	}
	return subjects
}

func awaitToken(t *testing.T, what string, token mqtt.Token) {
	t.Helper()
	if !token.WaitTimeout(time.Minute) {
		t.Fatal("gave up waiting for a " + what)
	}
	must(t, token.Error())
}
