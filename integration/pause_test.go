package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const withEveryWorker = `adapters:
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: websocket, listen: "127.0.0.1:0"}
  - {type: mqtt, listen: "127.0.0.1:0"}
  - {type: nats, listen: "127.0.0.1:0"}
  - {type: admin, listen: "127.0.0.1:0"}
  - {type: nats-bridge, name: hq, url: "nats://%s", out: [{stream: orders, subject: hq.orders}]}
streams:
  orders:
    subjects: ["orders.>"]
    groups: {billing: {ack_wait: %s}}
`

// callGroup sends a request about a group of the stream orders, and decodes the answer.
func callGroup(ctx context.Context, addr, method, path, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+addr+"/api/v1/streams/orders/groups/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a short answer fails below
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, path, bytes.TrimSpace(text))
	}
	return json.Unmarshal(text, answer)
}

func TestAPauseHoldsOnEveryProtocol(t *testing.T) {
	t.Parallel()
	const bridge = "nats-bridge:hq:hq.orders"
	remote := testserver.StartNATS(t)
	w := startWeir(t, fmt.Sprintf(withEveryWorker, remote.Addr, "1m"))
	post := func(path, body string) {
		must(t, callGroup(t.Context(), w.addr("admin"), http.MethodPost, path, body, new(any)))
	}
	// await waits until a group has that many connected members, and returns its lag and pending entries.
	await := func(group string, members int) (backlog string) {
		testserver.Eventually(t, fmt.Sprint(members, " members of ", group), func() bool {
			var view struct {
				Lag, Pending int
				Members      []struct{ Connected bool }
			}
			must(t, callGroup(t.Context(), w.addr("admin"), http.MethodGet, group, "", &view))
			backlog = fmt.Sprint(view.Lag, " undelivered, ", view.Pending, " pending")
			return strings.Count(fmt.Sprint(view.Members), "true") == members
		})
		return backlog
	}
	post("billing/pause", "")
	post(bridge+"/pause", "")
	w.dial().Do("XADD", "orders", "*", "_subject", "orders.new", "data", "tea")
	w.Kill()
	w.start()
	w.reload(fmt.Sprintf(withEveryWorker, remote.Addr, "2m"), "reloaded the configuration")

	// Each worker in turn waits at the paused group, gets the entry once it resumes, and is removed without having acknowledged it.
	admin := w.addr("admin")
	fetch := func(ctx context.Context, _ net.Conn, process func(string) bool) error {
		var answer struct{ Entries []jobEntry }
		err := callGroup(ctx, admin, http.MethodPost, "billing/fetch", `{"wait":"1m"}`, &answer)
		for _, entry := range answer.Entries {
			process(entry.Fields["data"])
		}
		return err
	}
	consumers := map[string]string{"resp": "redis", "websocket": "web", "mqtt": "device", "nats": "nats", "admin": "http"}
	for _, s := range append([]speaker{{adapter: "admin", work: fetch}}, speakers...) {
		socket, err := net.Dial("tcp", w.addr(s.adapter))
		must(t, err)
		ctx, stop := context.WithCancel(t.Context())
		got := make(chan string, 1)
		var worker sync.WaitGroup
		worker.Go(func() {
			_ = s.work(ctx, socket, func(payload string) bool { // it ends with its socket
				got <- payload
				<-ctx.Done()
				return false
			})
		})
		expectEqual(t, s.adapter+" while paused", await("billing", 1), "1 undelivered, 0 pending")
		post("billing/resume", "")
		testserver.Eventually(t, "a delivery on "+s.adapter, func() bool { return len(got) == 1 })
		expectEqual(t, s.adapter, <-got, "tea")
		post("billing/pause", "")
		post("billing/remove-consumer", `{"consumer":"`+consumers[s.adapter]+`"}`)
		expectEqual(t, s.adapter+" after its removal", await("billing", 0), "0 undelivered, 1 pending")
		_ = socket.Close() // the MQTT client, which was disconnected, may have closed it
		stop()
		worker.Wait()
		post("billing/seek", `{"to":"beginning"}`)
	}

	nc, err := nats.Connect(remote.Addr)
	must(t, err)
	defer nc.Close()
	sub, err := nc.SubscribeSync(">")
	must(t, err)
	must(t, nc.Flush())
	expectEqual(t, "the bridge while paused", await(bridge, 1), "1 undelivered, 0 pending")
	post(bridge+"/resume", "")
	m, err := sub.NextMsgWithContext(t.Context())
	must(t, err)
	expectEqual(t, "the bridge", string(m.Data), "tea")
}
