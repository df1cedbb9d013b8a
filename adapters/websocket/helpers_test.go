package websocket

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience      = 20 * time.Second
	testEntrySize = 64 << 10
	testItem      = `{type: websocket, listen: "127.0.0.1:0"}`
)

// server is a broker with the stream "orders" and its group "billing".
type server struct {
	*adaptertest.Broker
	t *testing.T
}

func start(t *testing.T) server { return startWith(t, defaultTimeouts) }

func startWith(t *testing.T, limits timeouts) server {
	t.Helper()
	timed := broker.AdapterType{Name: Type.Name, New: func(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
		a, err := Type.New(cfg, item)
		if err == nil {
			a.(*adapter).timeouts = limits
		}
		return a, err
	}}
	yaml := fmt.Sprintf("adapters: [%s]\nlimits: {max_entry_size: %d}\nstreams: {orders: {groups: {billing: {}}}}", testItem, testEntrySize)
	return server{adaptertest.Start(t, yaml, timed), t}
}

func (s server) url() string { return "ws://" + s.Addr() + "/ws" }

// add appends entries to "orders", with the IDs n-0 and the field n.
func (s server) add(numbers ...uint64) {
	s.t.Helper()
	s.Must(func(tx *broker.Tx) (err error) {
		for _, n := range numbers {
			err = errors.Join(err, appendAt(tx, n, "n", fmt.Sprint(n)))
		}
		return err
	})
}

// fill appends large entries to "orders", with the IDs 1-0 to count-0.
func (s server) fill(count uint64) {
	s.t.Helper()
	payload := strings.Repeat("x", testEntrySize-1)
	s.Must(func(tx *broker.Tx) (err error) {
		for n := range count {
			err = errors.Join(err, appendAt(tx, n+1, "n", payload))
		}
		return err
	})
}

func appendAt(tx *broker.Tx, n uint64, name, text string) error {
	_, err := tx.Append("orders", [][]byte{[]byte(name), []byte(text)}, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: n}})
	return err
}

func (s server) trimBelow(n uint64) {
	s.t.Helper()
	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Trim("orders", core.TrimOptions{By: core.ByMinID, MinID: core.ID{Ms: n}})
		return err
	})
}

func (s server) untilLen(want int64) {
	s.t.Helper()
	s.Until("orders", func(tx *broker.Tx) bool {
		info, _ := tx.Stream("orders")
		return info.Len == want
	})
}

func (s server) billing() (info core.GroupInfo) {
	s.t.Helper()
	s.Must(func(tx *broker.Tx) (err error) {
		info, err = tx.Group("orders", "billing")
		return err
	})
	return info
}

// caller is a client that ends the test at any surprise.
type caller struct {
	*gorilla.Conn
	t *testing.T
}

func (s server) dial() caller {
	s.t.Helper()
	ws, _, err := gorilla.DefaultDialer.Dial(s.url(), nil)
	must(s.t, err)
	s.t.Cleanup(func() { _ = ws.Close() })
	must(s.t, ws.SetReadDeadline(time.Now().Add(patience)))
	return caller{ws, s.t}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c caller) send(text string) {
	c.t.Helper()
	must(c.t, c.WriteMessage(gorilla.TextMessage, []byte(text)))
}

func (c caller) text() string {
	c.t.Helper()
	_, text, err := c.ReadMessage()
	must(c.t, err)
	return string(text)
}

func (c caller) expect(want string) {
	c.t.Helper()
	if got := c.text(); got != want {
		c.t.Fatalf("\n got %.400s\nwant %.400s", got, want)
	}
}

func (c caller) call(request, want string) {
	c.t.Helper()
	c.send(request)
	c.expect(want)
}

// expectNothing shows that no frame is on its way, by a request that would be answered after it.
func (c caller) expectNothing() {
	c.t.Helper()
	c.call(`{"op":"range","ref":"mark","stream":"none"}`, `{"op":"ok","ref":"mark","entries":[]}`)
}

func (c caller) expectClose(code int, reason string) {
	c.t.Helper()
	_, text, err := c.ReadMessage()
	var closed *gorilla.CloseError
	if !errors.As(err, &closed) || closed.Code != code || !strings.Contains(closed.Text, reason) {
		c.t.Fatalf("got %.200q and %v, want close %d with %q", text, err, code, reason)
	}
}

// reply is any frame of the server's.
type reply struct {
	Op, ID, Code, Message, Consumer, Next, After, Through string

	Ref     json.RawMessage
	IDs     []string
	Entries []struct {
		ID         string
		Fields     json.RawMessage
		Deliveries int
	}
}

func (c caller) reply() (r reply) {
	c.t.Helper()
	must(c.t, c.ReadJSON(&r))
	return r
}

func (c caller) ask(request string) reply {
	c.t.Helper()
	c.send(request)
	return c.reply()
}

func (r reply) entryIDs() (ids []string) {
	for _, entry := range r.Entries {
		ids = append(ids, entry.ID)
	}
	return ids
}

// entries is the frame that brings a subscription the entries that add made.
// deliveries is 0 for a tail.
func entries(sub, deliveries int, numbers ...int) string {
	var count string
	if deliveries > 0 {
		count = fmt.Sprintf(`,"deliveries":%d`, deliveries)
	}
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = fmt.Sprintf(`{"id":"%d-0","fields":{"n":"%[1]d"}%s}`, n, count)
	}
	return fmt.Sprintf(`{"op":"entries","sub":%d,"stream":"orders","entries":[%s]}`, sub, strings.Join(items, ","))
}

// join subscribes to "billing" with the ref 1.
func (c caller) join(consumer string, window int) caller {
	c.t.Helper()
	c.call(fmt.Sprintf(`{"op":"subscribe","ref":1,"stream":"orders","group":"billing","consumer":%q,"window":%d}`, consumer, window),
		`{"op":"ok","ref":1}`)
	return c
}

func repeated(item string, count int) string { return strings.Repeat(item+",", count-1) + item }
