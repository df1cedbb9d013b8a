package natsbridge

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	connected   = `msg="bridge connected"`
	pulled      = "in: [{remote_stream: EVENTS, stream: events}]"
	published   = "out: [{stream: orders, subject: hq.orders, jetstream: true}]"
	ordersGroup = "nats-bridge:hq:hq.orders"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// weir is a broker with a bridge called "hq". It is also the test as that broker sees
// it, which is how it keeps the log.
type weir struct {
	testing.TB
	b   *adaptertest.Broker
	dir string

	mu  sync.Mutex // guards log
	log bytes.Buffer
}

func (w *weir) Output() io.Writer { return w }

func (w *weir) Write(line []byte) (int, error) {
	w.mu.Lock()
	w.log.Write(line)
	w.mu.Unlock()
	return w.TB.Output().Write(line)
}

// launch does not wait for the bridge. Each of more is a further line of broker.yaml.
func launch(t testing.TB, dir, url, keys string, more ...string) *weir {
	t.Helper()
	return launchAs(t, Type, dir, url, keys, more...)
}

func launchAs(t testing.TB, typ broker.AdapterType, dir, url, keys string, more ...string) *weir {
	t.Helper()
	w := &weir{TB: t, dir: dir}
	item := fmt.Sprintf("adapters: [{type: nats-bridge, name: hq, url: %q, %s}]", url, keys)
	w.b = adaptertest.Start(w, strings.Join(append(more, "data_dir: "+strconv.Quote(dir), item), "\n"), typ)
	return w
}

func connect(t testing.TB, addr, keys string, more ...string) *weir {
	t.Helper()
	return launch(t, t.TempDir(), "nats://"+addr, keys, more...).await(connected)
}

func (w *weir) stop() *weir {
	w.Helper()
	if err := w.b.Close(); err != nil {
		w.Fatal(err)
	}
	return w
}

// again runs a stopped broker's data, with an empty log.
func (w *weir) again(addr, keys string) *weir {
	w.Helper()
	return launch(w.TB, w.dir, "nats://"+addr, keys).await(connected)
}

func (w *weir) logged(pattern string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(regexp.MustCompile(pattern).FindAllIndex(w.log.Bytes(), -1))
}

func (w *weir) await(pattern string) *weir { return w.awaitTimes(1, pattern) }

func (w *weir) awaitTimes(n int, pattern string) *weir {
	w.Helper()
	testserver.Eventually(w, fmt.Sprintf("%q in the log, %d times", pattern, n), func() bool { return w.logged(pattern) >= n })
	return w
}

func (w *weir) never(pattern string) {
	w.Helper()
	if n := w.logged(pattern); n > 0 {
		w.Errorf("%q is in the log %d times", pattern, n)
	}
}

// expectCounts waits for a number of gaps and of lost messages, in the counters and the bridge's state.
func (w *weir) expectCounts(gaps, lost int64) {
	w.Helper()
	testserver.Eventually(w, fmt.Sprintf("%d gaps and %d lost", gaps, lost), func() bool {
		var counters map[string]int64
		w.b.Must(func(tx *broker.Tx) error { counters = tx.Counters(); return nil })
		route := bridge.RegistryOf(w.b.Broker).States()[0].Routes[0]
		return counters["nats_bridge_gaps"] == gaps && counters["nats_bridge_lost_messages"] == lost && route.Gaps == gaps && route.Lost == lost
	})
}

func (w *weir) add(stream string, fields ...string) (id core.ID) {
	w.b.Must(func(tx *broker.Tx) (err error) {
		id, err = tx.Append(stream, bytes.Split([]byte(strings.Join(fields, "\x00\x00")), []byte{0, 0}), core.AppendOptions{})
		return err
	})
	return id
}

// order appends an entry for each payload to "orders", all at once.
func (w *weir) order(payloads ...string) (ids []core.ID) {
	var entries [][][]byte
	for _, payload := range payloads {
		entries = append(entries, [][]byte{[]byte("data"), []byte(payload)})
	}
	w.b.Must(func(tx *broker.Tx) (err error) {
		ids, err = tx.AppendAll("orders", entries)
		return err
	})
	return ids
}

// messages waits until a stream has n entries or more, and returns them all.
func (w *weir) messages(stream string, n int) (all []broker.Message) {
	w.Helper()
	var entries core.Entries
	w.b.Until(stream, func(tx *broker.Tx) bool {
		entries, _ = tx.Range(stream, core.RangeOptions{End: core.MaxID()})
		return entries.Len() >= n
	})
	for entry, err := range entries.All() {
		all = append(all, broker.MessageOf(stream, must(entry, err)))
	}
	return all
}

func (w *weir) expect(stream string, want ...string) {
	w.Helper()
	var got []string
	for _, m := range w.messages(stream, len(want)) {
		got = append(got, string(m.Payload))
	}
	expectSame(w, got, want)
}

// settled waits until a group of "orders" has read all, and has that many pending.
func (w *weir) settled(group string, pending int) {
	w.Helper()
	w.b.Until("orders", func(tx *broker.Tx) bool {
		g, err := tx.Group("orders", group)
		return err == nil && g.Lag == 0 && g.Pending == pending
	})
}

func expectSame(t testing.TB, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		t.Fatalf("got %d, want %d; after the first %d come %.60q, want %.60q",
			len(got), len(want), same, got[same:min(same+5, len(got))], want[same:min(same+5, len(want))])
	}
}

// numbers returns from, from+1 and so on, short of to.
func numbers(from, to int) (all []string) {
	for i := from; i < to; i++ {
		all = append(all, strconv.Itoa(i))
	}
	return all
}
