package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// billOnce is the recipe "Exactly once" of docs/recipes.md.
func billOnce(ctx context.Context, client *redis.Client, order redis.XMessage) error {
	marker := "billed:" + order.ID
	return client.Watch(ctx, func(tx *redis.Tx) error {
		if done, err := tx.Exists(ctx, marker).Result(); err != nil {
			return err
		} else if done == 1 {
			return tx.XAck(ctx, "orders", "billing", order.ID).Err()
		}
		_, err := tx.TxPipelined(ctx, func(multi redis.Pipeliner) error {
			multi.XAdd(ctx, &redis.XAddArgs{Stream: "invoices", Values: []string{"order", order.ID}})
			multi.Set(ctx, marker, 1, time.Hour)
			multi.XAck(ctx, "orders", "billing", order.ID)
			return nil
		})
		return err
	}, marker)
}

// TestExactlyOnceUnderKills bills every order twice at once, as a worker does that has been given up for dead.
// Meanwhile the output stream and the values' memory fill up, and Weir is killed.
func TestExactlyOnceUnderKills(t *testing.T) {
	if testing.Short() {
		t.Skip("it restarts Weir several times")
	}
	const password, rounds, perRound = "a long password", 4, 60
	w := startWeir(t, respOnly+`memory: 32KiB
limits: {max_value_memory: 1MiB}
streams:
  orders: {groups: {billing: {ack_wait: 50ms}}}
  invoices:
users:
  - {name: admin, password: a long password, admin: true}
  - {name: billing, password: a long password, streams: {consume: [orders], write: [invoices, "billed:*"]}}`)
	var full, oom atomic.Int64
	work := func(ctx context.Context, client *redis.Client, name string) {
		for ctx.Err() == nil {
			read, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "billing", Consumer: name, Streams: []string{"orders", ">"}, Count: 1, Block: 20 * time.Millisecond}).Result()
			if err != nil && !errors.Is(err, redis.Nil) {
				return // Weir has been killed
			}
			var twins sync.WaitGroup
			for range 2 * len(read) {
				twins.Go(func() {
					switch text := fmt.Sprint(billOnce(ctx, client, read[0].Messages[0])); {
					case strings.Contains(text, "OOM"):
						oom.Add(1)
					case strings.Contains(text, `"invoices"`):
						full.Add(1)
					}
				})
			}
			twins.Wait()
		}
	}
	for round := range rounds + 1 {
		admin := w.dial()
		admin.Do("AUTH", "admin", password)
		billed := func() int { n, _ := strconv.Atoi(admin.Do("XLEN", "invoices").Text); return n }
		await := func(what string, condition func() bool) { testserver.Eventually(t, what, condition) }
		client := redis.NewClient(&redis.Options{Addr: w.addr("resp"), Username: "billing", Password: password, MaxRetries: -1, DialerRetries: 1})
		ctx, stop := context.WithCancel(t.Context())
		var workers sync.WaitGroup
		for i := 0; i < perRound && round < rounds; i++ {
			admin.Do("XADD", "orders", "*", "sku", "A-7")
		}
		admin.Expect(fmt.Sprintf("WEIR.RETENTION SET invoices max_entries %d when_full refuse", billed()+5), "+OK")
		fullBefore, oomBefore := full.Load(), oom.Load()
		for i := range 3 {
			workers.Go(func() { work(ctx, client, fmt.Sprint("w", i)) })
		}
		if round < rounds {
			await("a refusal by the output stream", func() bool { return full.Load() > fullBefore })
			for size := 1 << 19; size > 0; size /= 2 {
				for admin.Do("HSET", "filler", fmt.Sprint(admin.Do("HLEN", "filler")), strings.Repeat("x", size)).Kind != '-' {
				}
			}
		}
		admin.Expect("WEIR.RETENTION CLEAR invoices", "+OK")
		if round < rounds {
			await("a refusal of the marker", func() bool { return oom.Load() > oomBefore })
			admin.Expect("DEL filler", ":1")
			await("half of the round's invoices", func() bool { return billed() > round*perRound+perRound/2 })
		} else {
			await("every order to be acknowledged", func() bool {
				group := admin.Do("XINFO", "GROUPS", "orders").Items[0]
				return group.Get("lag").Text == "0" && group.Get("pending").Text == "0"
			})
		}
		w.Kill()
		stop()
		workers.Wait()
		must(t, client.Close())
		w.start()
	}
	admin := w.dial()
	admin.Do("AUTH", "admin", password)
	orders := map[string]bool{}
	for _, invoice := range admin.Do("XRANGE", "invoices", "-", "+").Items {
		orders[invoice.Items[1].Get("order").Text] = true
	}
	expectEqual(t, "the orders billed", len(orders), rounds*perRound)
	admin.Expect("XLEN invoices", fmt.Sprint(":", rounds*perRound))
	expectEqual(t, "the markers", len(admin.Do("KEYS", "billed:*").Items), rounds*perRound)
}

func TestNoProtocolTakesAValueForAStream(t *testing.T) {
	t.Parallel()
	w := startWeir(t, `adapters:
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: websocket, listen: "127.0.0.1:0"}
  - {type: nats, listen: "127.0.0.1:0"}
  - {type: admin, listen: "127.0.0.1:0"}`)
	conn := w.dial()
	conn.Expect("XADD v 1 f v", `"1-0"`)
	conn.Expect("SET v kept", "+OK")
	const refusal = `is a string, not a stream`

	socket, _, err := websocket.DefaultDialer.Dial("ws://"+w.addr("websocket")+"/ws", nil) //nolint:bodyclose // the library has closed it
	must(t, err)
	defer socket.Close()
	for _, request := range []string{`"op":"publish","fields":{"f":"v"}`, `"op":"range"`, `"op":"subscribe","group":"g"`} {
		must(t, socket.WriteMessage(websocket.TextMessage, []byte(`{"ref":1,"stream":"v",`+request+`}`)))
		var frame []byte
		for !strings.Contains(string(frame), `"ref":1`) {
			_, frame, err = socket.ReadMessage()
			must(t, err)
		}
		expectContains(t, string(frame), `"wrong_type"`, refusal)
	}

	nc, err := nats.Connect(w.addr("nats"))
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	must(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "v"})
	expectContains(t, fmt.Sprint(err), refusal)
	for name := range js.StreamNames(t.Context()).Name() {
		t.Errorf("JetStream lists %q", name)
	}

	for _, call := range [][3]string{{"GET", "/v/entries"}, {"POST", "/v/entries", `{"fields":{"f":"v"}}`}} {
		request, _ := http.NewRequest(call[0], "http://"+w.addr("admin")+"/api/v1/streams"+call[1], strings.NewReader(call[2]))
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		must(t, response.Body.Close())
		expectContains(t, response.Status+string(body), "409", `"wrong_type"`, refusal)
	}

	// A start that needs the name for a stream renames the value.
	stopCleanly(t, w)
	expectContains(t, w.Output(), `action="replaced the stream with a value" stream=v entries=1`)
	declaring := startWeir(t, fmt.Sprintf("%sdata_dir: %q\nstreams: {v: }", respOnly, w.dir+"/data"))
	conn = declaring.dial()
	conn.Expect("TYPE v", "+stream")
	conn.Expect("GET v:displaced", `"kept"`)
}
