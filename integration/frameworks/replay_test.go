package frameworks

// These tests send the requests of frameworks that are not installed, as read from their source.

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// natsClient has nats.go's older JetStream API, which Telegraf and Knative use.
type natsClient struct {
	nats.JetStreamContext
	t    *testing.T
	conn *nats.Conn
}

func dialNATS(t *testing.T) *natsClient {
	t.Parallel()
	c := &natsClient{t: t}
	var err error
	c.conn, err = nats.Connect(serve(t, "nats"))
	c.must(nil, err)
	t.Cleanup(c.conn.Close)
	c.JetStreamContext, err = c.conn.JetStream(nats.MaxWait(time.Minute))
	c.must(nil, err)
	return c
}

func (c *natsClient) must(_ any, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// api sends a JetStream request, and checks the description of the reply's error, which is empty for success.
func (c *natsClient) api(subject, body, wantError string) {
	c.t.Helper()
	message, err := c.conn.Request("$JS.API."+subject, []byte(body), time.Minute)
	c.must(nil, err)
	var reply struct{ Error struct{ Description string } }
	c.must(nil, json.Unmarshal(message.Data, &reply))
	if reply.Error.Description != wantError {
		c.t.Fatalf("%s: got %s, want the error %q", subject, message.Data, wantError)
	}
}

// expect takes the next delivery, which is described as "SUBJECT DATA delivery=N pending=N".
func (c *natsClient) expect(messages <-chan *nats.Msg, want string) *nats.Msg {
	c.t.Helper()
	select {
	case m := <-messages:
		about, err := m.Metadata()
		c.must(nil, err)
		if got := fmt.Sprintf("%s %s delivery=%d pending=%d", m.Subject, m.Data, about.NumDelivered, about.NumPending); got != want {
			c.t.Fatalf("got %q, want %q", got, want)
		}
		return m
	case <-time.After(time.Minute):
		c.t.Fatalf("gave up waiting for %q", want)
		return nil
	}
}

// The keys that nats-py sends in every configuration.
const (
	pyStream = `"discard_new_per_subject": false, "max_age": 0, "no_ack": false, "sealed": false, "deny_purge": false`
	pyPush   = `"replay_policy": "instant", "inactive_threshold": 0`
)

func TestReplayFastStream(t *testing.T) {
	c := dialNATS(t)
	stream := func(subjects string) string {
		return `{"name": "shop", "subjects": [` + subjects + `], "discard": "old", "max_msgs_per_subject": -1, "max_msg_size": -1,
			"duplicate_window": 0, "deny_delete": false, "allow_rollup_hdrs": false, ` + pyStream + `}`
	}
	c.api("STREAM.CREATE.shop", stream(`"orders"`), "")
	c.api("STREAM.CREATE.shop", stream(`"orders"`), "")
	// FastStream updates the stream if it gets exactly this text.
	c.api("STREAM.CREATE.shop", stream(`"orders", "returns"`), "stream name already in use with a different configuration")
	c.api("STREAM.UPDATE.shop", stream(`"orders", "returns"`), "")
	c.must(c.Publish("returns", []byte("tea"), nats.ExpectStream("shop")))

	for _, consumer := range []struct{ request, queue, keys string }{
		{"CONSUMER.CREATE.shop", "", ""},
		{"CONSUMER.DURABLE.CREATE.shop.workers", "workers", `"durable_name": "workers", "deliver_group": "workers", `},
	} {
		inbox, messages := nats.NewInbox(), make(chan *nats.Msg, 8)
		c.api(consumer.request, `{"stream_name": "shop", "config": {`+consumer.keys+`"deliver_subject": "`+inbox+`", "filter_subject": "returns",
			"deliver_policy": "all", "ack_policy": "explicit", "ack_wait": 0, "idle_heartbeat": 0, "flow_control": false, `+pyPush+`}}`, "")
		c.must(c.conn.ChanQueueSubscribe(inbox, consumer.queue, messages))
		c.must(nil, c.expect(messages, "returns tea delivery=1 pending=0").Nak())
		c.must(nil, c.expect(messages, "returns tea delivery=2 pending=0").AckSync())
	}
}

func TestReplayNATSPyWatch(t *testing.T) {
	c := dialNATS(t)
	c.api("STREAM.CREATE.KV_b", `{"name": "KV_b", "subjects": ["$KV.b.>"], "discard": "new", "max_msgs_per_subject": 5, "max_consumers": -1, "max_msgs": -1,
		"num_replicas": 1, "duplicate_window": 120000000000, "deny_delete": true, "allow_rollup_hdrs": true, "allow_msg_ttl": true, `+pyStream+`}`, "")
	for i, key := range []string{"ui.color", "ui.size", "ui.color", "db.host"} {
		c.must(c.Publish("$KV.b."+key, fmt.Append(nil, i)))
	}
	inbox, messages := nats.NewInbox(), make(chan *nats.Msg, 8)
	c.api("CONSUMER.CREATE.KV_b", `{"stream_name": "KV_b", "config": {"deliver_subject": "`+inbox+`", "filter_subject": "$KV.b.ui.*",
		"deliver_policy": "last_per_subject", "ack_policy": "none", "ack_wait": 79200000000000, "max_deliver": 1, "idle_heartbeat": 5000000000,
		"flow_control": true, "headers_only": false, "num_replicas": 1, "mem_storage": true, `+pyPush+`}}`, "")
	c.must(c.conn.ChanSubscribe(inbox, messages))
	c.expect(messages, "$KV.b.ui.size 1 delivery=1 pending=1")
	c.expect(messages, "$KV.b.ui.color 2 delivery=1 pending=0") // which ends the watcher's first pass
}

func TestReplayTelegraf(t *testing.T) {
	c := dialNATS(t)
	c.must(c.AddStream(&nats.StreamConfig{Name: "metrics", Subjects: []string{"metrics.>"}}))
	messages := make(chan *nats.Msg, 8)
	for range 2 { // the second agent joins the consumer that the first has created
		c.must(c.ChanQueueSubscribe("metrics.>", "telegraf_consumers", messages, nats.ManualAck()))
	}
	c.must(c.Publish("metrics.cpu", []byte("idle=1")))
	c.must(nil, c.expect(messages, "metrics.cpu idle=1 delivery=1 pending=0").Nak())
	c.must(nil, c.expect(messages, "metrics.cpu idle=1 delivery=2 pending=0").AckSync())
}

func TestReplayKnative(t *testing.T) {
	c := dialNATS(t)
	c.must(c.AddStream(&nats.StreamConfig{Name: "channel", Subjects: []string{"shop.orders"}}))
	config := &nats.ConsumerConfig{Durable: "sub", DeliverGroup: "sub", DeliverSubject: "shop.orders.sub", AckPolicy: nats.AckExplicitPolicy}
	c.must(c.AddConsumer("channel", config))
	c.must(c.Publish("shop.orders", []byte("tea"), nats.MsgId("event-1")))
	c.must(c.Publish("shop.orders", []byte("tea"), nats.MsgId("event-1")))
	messages := make(chan *nats.Msg, 8)
	c.must(c.ChanQueueSubscribe(config.DeliverSubject, "sub", messages, nats.Bind("channel", "sub"), nats.ManualAck()))
	first := c.expect(messages, "shop.orders tea delivery=1 pending=0")

	config.AckWait, config.MaxDeliver = time.Minute, 4
	c.must(c.UpdateConsumer("channel", config))
	c.must(nil, first.NakWithDelay(time.Millisecond))
	c.must(nil, c.expect(messages, "shop.orders tea delivery=2 pending=0").AckSync())
	c.must(nil, c.DeleteConsumer("channel", "sub"))
}

// Between reads, taskiq's worker also takes redis-py's Lock, which TestRedisPyLock covers.
func TestReplayTaskiq(t *testing.T) {
	t.Parallel()
	c := resptest.Dial(t, serve(t, "resp"))
	c.Expect("XGROUP CREATE taskiq taskiq $ MKSTREAM", "+OK")
	id := c.Do("XADD", "taskiq", "*", "data", "job").Text
	c.Expect("XREADGROUP GROUP taskiq w COUNT 100 BLOCK 2000 STREAMS taskiq >", `[["taskiq" [["`+id+`" ["data" "job"]]]]]`)
	c.Expect("XAUTOCLAIM taskiq taskiq w 600000 0-0 COUNT 100", `["0-0" [] []]`)
	c.Expect("HSET task-1 is_err no return_value 42", ":2")
	c.Expect("XACK taskiq taskiq "+id, ":1")
	c.Expect("EXISTS task-1", ":1")
	c.Expect("HMGET task-1 return_value log", `["42" $-1]`)
	c.Expect("DEL task-1", ":1")
}

func TestReplayDebezium(t *testing.T) {
	t.Parallel()
	c := resptest.Dial(t, serve(t, "resp"))
	c.Expect("HGETALL offsets", "[]")
	c.Expect("XLEN schema_history", ":0")
	// The sink stops writing when used_memory nears a maxmemory. Streams are on disk, so there must be none.
	if info := c.Do("INFO", "memory").Text; !strings.Contains(info, "\nused_memory:") || !strings.Contains(info, "\nmaxmemory:0\r") {
		t.Errorf("INFO memory is\n%s", info)
	}
	id := c.Do("XADD", "db.orders", "*", `{"id":1}`, `{"op":"c"}`).Text
	c.Expect("XRANGE db.orders - +", `[["`+id+`" ["{\"id\":1}" "{\"op\":\"c\"}"]]]`)
	c.Expect("HSET offsets server 17", ":1")
	c.Expect("HSET offsets server 18", ":0")
	c.Expect("HGETALL offsets", `["server" "18"]`)
}
