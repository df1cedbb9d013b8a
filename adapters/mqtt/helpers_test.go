package mqtt

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"go.uber.org/goleak"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testItem = `{type: mqtt, listen: "127.0.0.1:0"}`

// site is a broker with one listener.
type site struct {
	*adaptertest.Broker
	t *testing.T
}

// start adds keys to the listener's item, and the rest to the file.
func start(t *testing.T, keys, rest string) site {
	t.Parallel()
	return site{adaptertest.Start(t, "adapters: ["+strings.Replace(testItem, "{", "{"+keys, 1)+"]\n"+rest, Type), t}
}

// orders has a stream that captures orders/..., with the group billing under a policy.
func orders(t *testing.T, policy string) site {
	return start(t, "", "streams:\n  orders: {subjects: [orders.>], groups: {billing: {"+policy+"}}}\n  other: {subjects: [other.*]}")
}

func (s site) connect(id string) *mqtttest.Conn { return s.with(mqtttest.Options{ClientID: id}) }

func (s site) resume(id string) *mqtttest.Conn {
	return s.with(mqtttest.Options{ClientID: id, Resume: true, SessionExpiry: 3600})
}

func (s site) with(o mqtttest.Options) *mqtttest.Conn {
	s.t.Helper()
	return mqtttest.Connect(s.t, s.Addr(), o)
}

// member joins billing with a window.
func (s site) member(id string, window uint16) *mqtttest.Conn {
	c := s.with(mqtttest.Options{ClientID: id, Properties: packets.Properties{ReceiveMaximum: &window}})
	c.Subscribe("$share/billing/orders/#", 1)
	return c
}

func (s site) add(stream string, words ...string) (id core.ID) {
	var fields [][]byte
	for _, word := range words {
		fields = append(fields, []byte(word))
	}
	s.Must(func(tx *broker.Tx) (err error) {
		id, err = tx.Append(stream, fields, core.AppendOptions{})
		return err
	})
	return id
}

// entries returns a stream's fields, an entry to a line.
func (s site) entries(stream string) (lines []string) {
	var entries core.Entries
	s.Must(func(tx *broker.Tx) error {
		entries, _ = tx.Range(stream, core.RangeOptions{End: core.MaxID()})
		return nil
	})
	for entry := range entries.All() {
		var words []string
		for name, value := range entry.Fields() {
			words = append(words, fmt.Sprintf("%s=%s", name, value))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func (s site) untilLength(stream string, n int64) {
	s.t.Helper()
	s.Until(stream, func(tx *broker.Tx) bool {
		info, _ := tx.Stream(stream)
		return info.Len == n
	})
}

// untilGroup waits for a condition on billing.
func (s site) untilGroup(condition func(core.GroupInfo) bool) {
	s.t.Helper()
	s.Until("orders", func(tx *broker.Tx) bool {
		info, _ := tx.Group("orders", "billing")
		return condition(info)
	})
}

func settled(g core.GroupInfo) bool { return g.Pending == 0 && g.Lag == 0 }

func ask[T any](s site, question func(*broker.Tx) T) (answer T) {
	s.Must(func(tx *broker.Tx) error {
		answer = question(tx)
		return nil
	})
	return answer
}

func (s site) counter(name string) int64 {
	return ask(s, func(tx *broker.Tx) int64 { return tx.Counters()[name] })
}

// stored returns the keys of the adapter's state, and its hidden streams with numbers up to serial.
func (s site) stored(serial int) []string {
	return ask(s, func(tx *broker.Tx) (left []string) {
		for key := range tx.States("") {
			left = append(left, key)
		}
		if tx.Hidden("mqtt/messages").Info().Bytes != 0 {
			left = append(left, "messages")
		}
		for n := range serial + 1 {
			for _, prefix := range []string{"mqtt/queue/", "mqtt/bodies/"} {
				if name := prefix + strconv.Itoa(n); tx.Hidden(name).Info().Next > 1 {
					left = append(left, "the stream "+name)
				}
			}
		}
		return left
	})
}

// mostSerials is more than the number of messages that any of its callers stores.
const mostSerials = 40_000

// expectNothingStored waits until the sessions have left nothing behind.
func (s site) expectNothingStored() {
	s.t.Helper()
	testserver.Eventually(s.t, "the state to be empty", func() bool { return len(s.stored(0)) == 0 })
	equal(s.t, s.stored(mostSerials), nil)
}

// queued returns the number of values in all queues and streams of bodies, and their size.
func (s site) queued() (values, bytes int64) {
	s.Must(func(tx *broker.Tx) error {
		text, _ := tx.State("mqtt/serial")
		serial, _ := strconv.Atoi(text)
		for n := range serial + 1 {
			for _, prefix := range []string{"mqtt/queue/", "mqtt/bodies/"} {
				info := tx.Hidden(prefix + strconv.Itoa(n)).Info()
				values, bytes = values+info.Len, bytes+info.Bytes
			}
		}
		return nil
	})
	return values, bytes
}

// untilQueued waits until the queues and streams of bodies have that many values.
func (s site) untilQueued(n int64) {
	s.t.Helper()
	testserver.Eventually(s.t, fmt.Sprint(n, " values on disk"), func() bool { values, _ := s.queued(); return values == n })
}

func (s site) backlog(name string) int64 {
	return ask(s, func(tx *broker.Tx) int64 { return tx.BacklogCounts()[name] })
}

// absent leaves an offline session with subscriptions at QoS 1.
func (s site) absent(id string, filters ...string) {
	c := s.resume(id)
	for _, filter := range filters {
		c.Subscribe(filter, 1)
	}
	c.Disconnect()
}

func userProperties(m *mqtttest.Message) map[string]string {
	all := map[string]string{}
	for _, p := range m.Properties.User {
		all[p.Key] = p.Value
	}
	return all
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.500s, want %.500s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}
