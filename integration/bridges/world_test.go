// Package bridges_test runs the binary's two bridges against Mosquitto and nats-server.
package bridges_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const (
	configuration = `
adapters:
  - {type: resp, listen: %q}
  - type: mqtt-bridge
    name: plant
    url: tcp://%s
    in: [{topic: "in/#", stream: from-mqtt}]
    out: [{stream: to-mqtt, payload_field: body}]
  - type: nats-bridge
    name: hq
    url: nats://%s
    in: [{remote_stream: EVENTS, stream: from-nats}]
    out: [{stream: to-nats, subject: orders, jetstream: true, payload_field: body}]
streams:
  from-mqtt: {retention: {max_entries: 40, max_bytes: 64KiB, when_full: refuse}}
  from-nats: {retention: {max_entries: 40, max_bytes: 64KiB, when_full: refuse}}
  to-mqtt: {retention: {drop_acked: true}, groups: {"mqtt-bridge:plant": {max_deliveries: 1, dead_letter: dead}}}
  to-nats: {retention: {drop_acked: true}, groups: {"nats-bridge:hq:orders": {max_deliveries: 1}}}
`
	// The remotes take nothing larger from an out route.
	remoteLimit = 100_000
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is Weir, its two remotes, the links to them, and the test's clients of all three.
type world struct {
	t   *testing.T
	dir string

	weir   *testserver.Process
	logged string // by its earlier runs
	addr   string
	redis  *redis.Client

	mosquitto *testserver.Mosquitto
	device    mqtt.Client
	nats      *testserver.NATS
	js        jetstream.JetStream
	links     [2]*testserver.Link
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, dir: t.TempDir(), addr: testserver.FreeAddr(t), nats: testserver.StartNATS(t)}
	w.mosquitto = testserver.StartMosquitto(t, fmt.Sprint("max_packet_size ", remoteLimit), "max_inflight_messages 20")
	w.links = [2]*testserver.Link{testserver.StartLink(t, w.mosquitto.Addr), testserver.StartLink(t, w.nats.Addr)}
	w.dialRemotes()
	must(w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}}))
	must(w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}, MaxMsgSize: remoteLimit, Duplicates: time.Hour}))
	sink := w.dialMosquitto("sink", nil) // its session collects what is sent
	w.wait(sink.Subscribe("out/#", 1, nil))
	sink.Disconnect(1000)

	w.ok(os.WriteFile(filepath.Join(w.dir, "broker.yaml"), fmt.Appendf(nil, configuration, w.addr, w.links[0].Addr, w.links[1].Addr), 0o600))
	w.start()
	testserver.Eventually(t, "both bridges", func() bool { return strings.Count(w.log(), `msg="bridge connected"`) == 2 })
	return w
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wait(token mqtt.Token) {
	w.t.Helper()
	w.ok(mqtt.WaitTokenTimeout(token, time.Minute))
}

func (w *world) start() {
	w.weir = testserver.Start(w.t, w.dir, testserver.Weir(w.t), "serve")
	w.weir.AwaitOutput(w.addr)
	client := redis.NewClient(&redis.Options{Addr: w.addr, MaxRetries: -1, ReadTimeout: time.Minute})
	w.t.Cleanup(func() { client.Close() })
	w.redis = client
}

func (w *world) stop(kill bool) {
	if kill {
		w.weir.Kill()
	} else if code := w.weir.Stop(); code != 0 {
		w.t.Fatalf("Weir exited with %d", code)
	}
	w.logged += w.weir.Output()
}

func (w *world) log() string { return w.logged + w.weir.Output() }

func (w *world) dialMosquitto(id string, receive mqtt.MessageHandler) mqtt.Client {
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + w.mosquitto.Addr).SetClientID(id).SetCleanSession(false).
		SetAutoReconnect(false).SetDefaultPublishHandler(receive).SetLogger(slog.New(slog.DiscardHandler)))
	w.wait(client.Connect())
	w.t.Cleanup(func() { client.Disconnect(1000) })
	return client
}

func (w *world) dialRemotes() {
	w.device = w.dialMosquitto("device", nil)
	nc := must(nats.Connect(w.nats.Addr, nats.NoReconnect()))
	w.t.Cleanup(nc.Close)
	w.js = must(jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute)))
}

func (w *world) restartRemotes() {
	w.mosquitto.Restart()
	w.nats.Stop()
	w.nats.Start()
	w.dialRemotes()
}
