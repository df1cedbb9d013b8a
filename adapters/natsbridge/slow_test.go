package natsbridge

import (
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// impatient is the adapter with its time-outs scaled down, but not so far that a busy
// machine's pauses reach them.
var impatient = broker.AdapterType{Name: typeName, New: func(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	a, err := newAdapter(cfg, item)
	if err == nil {
		a.(*adapter).remote.silence, a.(*adapter).remote.replyTimeout = 6*time.Second, 6*time.Second
	}
	return a, err
}}

// Each message takes longer than every time-out. One comes by a pull, and one is read
// from the stream, as after a lost connection.
func TestLargeMessagesCrossASlowLink(t *testing.T) {
	t.Parallel()
	again := eventsStream
	again.Name, again.Subjects = "AGAIN", []string{"again"}
	s := startServer(t, "write_deadline: 5m", eventsStream, ordersStream, again)
	const reread = "{remote_stream: AGAIN, stream: again}"
	w := connect(t, s.Addr, "in: ["+reread+"]").stop()
	dir, large := snapshot(t, w.dir), strings.Repeat("x", 1_000_000)
	w.again(s.Addr, "in: ["+reread+"]").expect("again", s.store("again", large)...)

	link, sub := testserver.StartLink(t, s.Addr), s.listen("core")
	link.Throttle(80_000)
	w = launchAs(t, impatient, dir, "nats://"+link.Addr, "in: [{remote_stream: EVENTS, stream: events}, {subject: events.a, stream: live}, "+reread+"], "+
		"out: [{stream: orders, subject: hq.orders, jetstream: true}, {stream: orders, subject: core}]").await(connected)
	want := s.store("events.a", large, "after")
	w.order(want...)
	w.expect("events", want...)
	w.expect("live", want...)
	w.expect("again", large)
	s.expectOrders(want...)
	expectSame(t, []string{string(must(sub.NextMsg(patience)).Data), string(must(sub.NextMsg(patience)).Data)}, want)
	w.never("WARN")
}

func TestSilentRemoteEndsTheConnection(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	p := startTap(t, s.Addr)
	w := launchAs(t, impatient, t.TempDir(), "nats://"+p.addr, "in: [{subject: a, stream: a}]").await(connected)
	p.drop(func(f frame) bool { return !f.fromBridge })
	w.await("disconnected.*gone silent")
}
