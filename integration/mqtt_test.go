package integration

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const withMQTT = `adapters: [{type: resp, listen: "127.0.0.1:0"}, {type: mqtt, listen: "127.0.0.1:0"}]
streams: {orders: {subjects: [orders.>], groups: {billing: {}}}}
`

func (w *weir) resumeMQTT(id string) *mqtttest.Conn {
	w.t.Helper()
	return mqtttest.Connect(w.t, w.addr("mqtt"), mqtttest.Options{ClientID: id, Resume: true, SessionExpiry: 1<<32 - 1})
}

// Weir is killed at a random point of each handshake, which the device then takes up as
// the specification says. The stream and an offline subscriber get each message once.
func TestQoS2IsStoredOnceUnderKills(t *testing.T) {
	const rounds, each = 8, 20
	t.Parallel()
	random, w := rand.New(rand.NewPCG(1, 2)), startWeir(t, withMQTT)
	subscriber := w.resumeMQTT("offline")
	subscriber.Subscribe("orders/#", 2)
	subscriber.Disconnect()
	message := func(round, i int, again bool) *packets.Publish {
		return &packets.Publish{Topic: "orders/new", Payload: []byte(strconv.Itoa(round*each + i)), QoS: 2, PacketID: uint16(i + 1), Duplicate: again}
	}
	for round := range rounds {
		c := w.resumeMQTT("device")
		for i := range each {
			c.Send(message(round, i, false))
		}
		recorded := round % 2 * random.IntN(each)
		for range recorded {
			mqtttest.Expect[*packets.Pubrec](c)
		}
		for i := range random.IntN(recorded + 1) {
			c.Send(&packets.Pubrel{PacketID: uint16(i + 1)})
		}
		w.Kill()
		w.start()
		c = w.resumeMQTT("device")
		for i := range each {
			if i < recorded {
				c.Release(uint16(i + 1))
			} else {
				c.PublishPacket(message(round, i, true))
			}
		}
	}
	w.Kill()
	w.start()
	redis := w.dial()
	offline := mqtttest.Connect(t, w.addr("mqtt"), mqtttest.Options{ClientID: "offline", Resume: true, Properties: packets.Properties{ReceiveMaximum: new(uint16(1000))}})
	redis.Expect("KEYS *", `["orders"]`)
	entries := redis.Do("XRANGE", "orders", "-", "+").Items
	expectEqual(t, "the entries", len(entries), rounds*each)
	for i, entry := range entries {
		expectEqual(t, "the payload", entry.Items[1].Get("data").Text, strconv.Itoa(i))
		offline.ExpectPublish("orders/new", strconv.Itoa(i), 2)
	}
	offline.ExpectNoMore(w.resumeMQTT("device"), "orders/end", 2)
}

func TestMosquittoClientsShareAGroupWithRedis(t *testing.T) {
	t.Parallel()
	w := startWeir(t, withMQTT)
	redis := w.dial()
	host, port, _ := strings.Cut(w.addr("mqtt"), ":")
	publish := func(payload string) {
		program{}.succeed(t, testserver.Program(t, "mosquitto_pub"), "-h", host, "-p", port, "-q", "2", "-t", "orders/eu", "-m", payload)
	}
	publish("for redis")
	expectContains(t, redis.Do("XREADGROUP", "GROUP", "billing", "redis", "STREAMS", "orders", ">").String(), `"_subject" "orders.eu" "data" "for redis"`)
	sub := testserver.Start(t, t.TempDir(), testserver.Program(t, "mosquitto_sub"), "-h", host, "-p", port, "-i", "sensor-7", "-q", "1", "-v", "-t", "$share/billing/orders/#")
	redis.Do("XADD", "orders", "*", "sku", "A-7")
	sub.AwaitOutput(`orders {"sku":"A-7"}`)
	expectContains(t, redis.Do("XINFO", "CONSUMERS", "orders", "billing").String(), `"sensor-7"`, `"redis"`)
	testserver.Eventually(t, "the PUBACK", func() bool { return redis.Do("XPENDING", "orders", "billing").Items[0].Text == "1" })
	expectEqual(t, "overflow", infoNumber(t, redis, "mqtt_overflow_messages"), 0)
}
