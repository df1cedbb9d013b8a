package clusterclients

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const orders = "streams: {orders: {subjects: [orders.>], groups: {billing: }}}"

func TestAllStateSurvivesAFailover(t *testing.T) {
	c := prepare(t, orders, "mqtt", "nats", "websocket")
	c.StartAll()
	leader := c.Leader()
	follower := c.Others(leader)[0]

	r := follower.Dial()
	r.Expect("XADD orders 1-0 data resp", `"1-0"`)
	r.Expect("XREADGROUP GROUP billing ann STREAMS orders >", `[["orders" [["1-0" ["data" "resp"]]]]]`)
	once := r.Do("XADD", "once", "IDMP", "producer", "key", "*", "f", "v").String()
	r.Do("WEIR.DELAY", "later", "1h", "f", "v")
	r.Expect("XGROUP CREATE jobs g 0 MKSTREAM", "+OK")
	r.Expect("WEIR.POLICY SET jobs g max_pending 77", "+OK")
	r.Expect("SET lock owner PXAT 99999999999999", "+OK")
	r.Expect("HSET offsets a 1 b 2", ":2")
	r.Expect("ZADD due 1.5 first 2 second", ":2")
	r.Expect("ZPOPMIN due", `["first" "1.5"]`)

	device := mqtttest.Options{ClientID: "device", Resume: true, SessionExpiry: 3600}
	away := mqtttest.Connect(t, follower.Addr("mqtt"), device)
	away.Subscribe("commands/#", 1)
	away.Disconnect()
	sensor := mqtttest.Connect(t, follower.Addr("mqtt"), mqtttest.Options{ClientID: "sensor"})
	sensor.Publish("commands/reboot", "now", 1)
	sensor.PublishPacket(&packets.Publish{Topic: "status/sensor", Payload: []byte("up"), QoS: 1, Retain: true})
	sensor.Publish("orders/eu", "mqtt", 2)

	nc, err := nats.Connect(follower.Addr("nats"))
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	must(t, err)
	_, err = js.Publish(t.Context(), "orders.us", []byte("nats"), jetstream.WithMsgID("order-1"))
	must(t, err)

	ws, _, err := websocket.DefaultDialer.Dial("ws://"+follower.Addr("websocket")+"/ws", nil)
	must(t, err)
	defer ws.Close()
	must(t, ws.WriteJSON(map[string]any{"op": "publish", "ref": 1, "stream": "orders", "fields": map[string]string{"data": "web"}}))
	_, frame, err := ws.ReadMessage()
	must(t, err)
	expectContains(t, string(frame), `"op":"ok"`)

	// Whichever node appends it, it does so once.
	r.Do("WEIR.DELAY", "soon", "500", "f", "v")
	leader.Kill()
	if reply, err := r.Next(); err == nil {
		t.Fatalf("got %s, want the connection closed", reply)
	}
	follower = c.Others(leader, c.Leader())[0]

	r = follower.Dial()
	r.Expect("XLEN orders", ":4")
	r.Expect("GET lock", `"owner"`)
	r.Expect("PEXPIRETIME lock", ":99999999999999")
	r.Expect("HGETALL offsets", `["a" "1" "b" "2"]`)
	r.Expect("ZRANGE due 0 -1 WITHSCORES", `["second" "2"]`)
	r.Expect("XPENDING orders billing", `[:1 "1-0" "1-0" [["ann" "1"]]]`)
	r.Expect("XADD once IDMP producer key * f v", once)
	expectContains(t, r.Do("WEIR.INFO", "later").String(), `"delayed" :1`)
	expectContains(t, r.Do("WEIR.POLICY", "GET", "jobs", "g").String(), `77`)
	testserver.Eventually(t, "the delayed entry", func() bool { return r.Do("XLEN", "soon").String() == ":1" })
	expectContains(t, r.Do("WEIR.INFO", "soon").String(), `"delayed" :0`)

	back := mqtttest.Connect(t, follower.Addr("mqtt"), device)
	back.Take("commands/reboot", "now", 1)
	back.Subscribe("status/#", 1)
	back.Take("status/sensor", "up", 1)

	again, err := nats.Connect(follower.Addr("nats"))
	must(t, err)
	defer again.Close()
	js, err = jetstream.New(again)
	must(t, err)
	if ack, err := js.Publish(t.Context(), "orders.us", []byte("nats"), jetstream.WithMsgID("order-1")); err != nil || !ack.Duplicate {
		t.Fatalf("a repeated publish got %+v, %v", ack, err)
	}
}

func TestFollowerPassesOnLargeEntriesAndTheEndOfAClient(t *testing.T) {
	c := prepare(t, orders)
	c.StartAll()
	leader := c.Leader()
	r, blocked, large := c.Others(leader)[0].Dial(), c.Others(leader)[1].Dial(), strings.Repeat("x", 7<<20)
	r.Do("XADD", "large", "1-0", "f", large)
	expectContains(t, r.Do("XRANGE", "large", "-", "+").String(), large)

	blocked.Send("XREADGROUP", "GROUP", "billing", "gone", "BLOCK", "0", "STREAMS", "orders", ">")
	waiting := func(n string) func() bool {
		return func() bool { return strings.Contains(r.Do("INFO", "clients").Text, "blocked_clients:"+n) }
	}
	testserver.Eventually(t, "the read to block", waiting("1"))
	must(t, blocked.Close())
	testserver.Eventually(t, "the reader to be missed", waiting("0"))
}

func TestOnlyTheLeaderRunsABridge(t *testing.T) {
	remote := testserver.StartMosquitto(t)
	watcher := mqtttest.Connect(t, remote.Addr, mqtttest.Options{ClientID: "watcher"})
	watcher.Subscribe("out", 1)
	c := prepare(t, orders)
	c.Bridges = []string{"{type: mqtt-bridge, name: plant, url: 'tcp://" + remote.Addr + "', out: [{stream: orders, topic: out}]}"}
	c.StartAll()
	for _, payload := range []string{"first", "second"} {
		leader := c.Leader()
		r := leader.Dial()
		r.Do("XADD", "orders", "*", "data", payload)
		watcher.Take("out", payload, 1)
		testserver.Eventually(t, "the bridge's ack", func() bool { return !strings.Contains(r.Do("XINFO", "GROUPS", "orders").String(), `"pending" :1`) })
		watcher.ExpectQuiet()
		for _, n := range c.Others(leader) {
			if n.Running() && strings.Contains(n.Output(), "bridge connected") {
				t.Fatalf("follower %s has run the bridge", n.Name)
			}
		}
		leader.Kill()
	}
}
