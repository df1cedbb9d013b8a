package natsbridge

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// orderAs appends entries with the IDs from-0 and on, short of to, all with one payload.
func (w *weir) orderAs(from, to uint64, payload string) {
	w.b.Must(func(tx *broker.Tx) (err error) {
		for ms := from; ms < to && err == nil; ms++ {
			_, err = tx.Append("orders", [][]byte{[]byte("data"), []byte(payload)}, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: ms}})
		}
		return err
	})
}

func (s *server) expectCount(want uint64) {
	s.t.Helper()
	if got := s.stream("ORDERS").CachedInfo().State.Msgs; got != want {
		s.t.Fatalf("the remote has %d messages, want %d", got, want)
	}
}

func TestCopiesOfADirectorySendAllTheirNewEntries(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := launch(t, t.TempDir(), "nats://"+testserver.FreeAddr(t), published)
	w.orderAs(1, 11, "in every copy")
	w.stop()
	for i, dir := range []string{snapshot(t, w.dir), snapshot(t, w.dir), w.dir} {
		copied := launch(t, dir, "nats://"+s.Addr, published)
		copied.orderAs(11, 111, "the same")
		copied.settled(ordersGroup, 0)
		s.expectCount(10 + 100*uint64(i+1))
	}
}

func TestCopiesThatRanWithoutTheBridge(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := connect(t, s.Addr, published).stop()
	for _, dir := range []string{snapshot(t, w.dir), w.dir} {
		copied := launch(t, dir, "nats://"+s.Addr, "in: [{subject: unused, stream: other}]")
		copied.orderAs(1, 11, dir)
		copied.stop().again(s.Addr, published).settled(ordersGroup, 0)
	}
	s.expectCount(20)
}

func TestEntryKeepsItsMessageIDOverRestarts(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := connect(t, s.Addr, published)
	for i := range 4 {
		w.order(numbers(i, i+1)...)
		w.settled(ordersGroup, 0)
		w.b.Restart()
	}
	w.b.Must(func(tx *broker.Tx) error { return tx.SetCursor("orders", ordersGroup, core.Position{}) })
	w.settled(ordersGroup, 0)
	s.expectOrders(numbers(0, 4)...)
}

func TestEntryIDThatIsUsedAgainIsSentAgain(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := connect(t, s.Addr, published)
	for range 2 {
		w.orderAs(5, 6, "x")
		w.settled(ordersGroup, 0)
		w.b.Must(func(tx *broker.Tx) error {
			_, _ = tx.Trim("orders", core.TrimOptions{By: core.ByMaxLen})
			_ = tx.SetLastID("orders", core.ID{Ms: 1}, core.LastIDOptions{})
			return tx.SetCursor("orders", ordersGroup, core.Position{})
		})
	}
	s.expectCount(2)
}

func TestEntrySentInFormat1KeepsItsMessageID(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := connect(t, s.Addr, "in: [{subject: unused, stream: orders}]")
	w.orderAs(1, 2, "sent")
	var stream core.StreamInfo
	w.b.Must(func(tx *broker.Tx) error {
		stream, _ = tx.Stream("orders")
		_ = tx.CreateGroup("orders", ordersGroup, core.GroupOptions{})
		return tx.SetState("nats-bridge/hq/salt", "salt")
	})
	must(s.js.Publish(t.Context(), "hq.orders", []byte("sent"), jetstream.WithMsgID(fmt.Sprintf("%s-%d-1-0", digest("salt", ordersGroup), stream.Number))))
	w = w.stop().again(s.Addr, published)
	w.order("new")
	w.settled(ordersGroup, 0)
	s.expectOrders("sent", "new")
}

func TestLoopThroughTheRemotesMappingEnds(t *testing.T) {
	t.Parallel()
	s := startServer(t, `mappings: {"hq.orders": "back"}`)
	w := connect(t, s.Addr, "in: [{subject: back, stream: orders}], out: [{stream: orders, subject: hq.orders}]")
	w.add("orders", "data", "plain")
	w.add("orders", "sku", "A-7")
	w.awaitTimes(2, "set aside.*in a loop").settled(ordersGroup, 2)
	if n := len(w.messages("orders", 0)); n != 2*(maxSends+1) {
		t.Errorf("the stream has %d entries", n)
	}
}
