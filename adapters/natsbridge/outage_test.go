package natsbridge

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const bothWays = pulled + ", " + published

func TestConnectionCutOnTheWayOut(t *testing.T) {
	t.Parallel()
	for name, pick := range map[string]func(frame) bool{"before the publish": frame.isPublish, "between publish and PubAck": frame.isPubAck} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t, "", ordersStream)
			p := startTap(t, s.Addr)
			p.cutEvery(150, 3, pick)
			w := connect(t, p.addr, published)
			w.order(numbers(0, 600)...)
			w.awaitTimes(4, connected).settled(ordersGroup, 0)
			s.expectOrders(numbers(0, 600)...)
		})
	}
}

func TestFlappingConnectionSetsNothingAside(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	p := startTap(t, s.Addr)
	p.cutEvery(1, 5, frame.isPubAck)
	w := connect(t, p.addr, published)
	w.order("0", "1")
	w.settled(ordersGroup, 0)
	s.expectOrders("0", "1")
}

func TestWeirRestartsBeforeAPubAck(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	p := startTap(t, s.Addr)
	dropped := p.drop(frame.isPubAck)
	w := connect(t, p.addr, published)
	w.order("0", "1")
	testserver.Eventually(t, "a PubAck", func() bool { return dropped.Load() > 0 })
	w.stop().again(s.Addr, published).settled(ordersGroup, 0)
	s.expectOrders("0", "1")
}

func TestCoreMessageThatWasNeverReadIsSentAgain(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	sub := s.listen("hq.orders")
	p := startTap(t, s.Addr)
	p.cutEvery(1, 2, frame.isPublish)
	w := connect(t, p.addr, "out: [{stream: orders, subject: hq.orders}]")
	w.order(numbers(0, 10)...)
	for _, want := range numbers(0, 10) {
		expectSame(t, []string{string(must(sub.NextMsg(patience)).Data)}, []string{want})
	}
	w.settled(ordersGroup, 0)
}

func TestRemoteDownAtStartAndKilled(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream, ordersStream)
	events := s.store("events.a", numbers(0, 2000)...)
	s.Kill()
	w := launch(t, t.TempDir(), "nats://"+s.Addr, bothWays).await("cannot connect.*link=in.0.*refused")
	w.order(numbers(0, 2000)...)
	s.revive()
	for _, n := range []int{100, 900} {
		w.messages("events", n)
		s.contents("ORDERS", n)
		changed := eventsStream
		changed.Description = fmt.Sprint(n) // which must not make it look like another stream
		s.create(changed)
		s.Kill()
		s.revive()
	}
	w.settled(ordersGroup, 0)
	s.expectOrders(numbers(0, 2000)...)
	finish(s, w, events)
	w.never("made anew, and is read|gone back")
}

func TestReplicatedStreams(t *testing.T) {
	t.Parallel()
	routes := []string{testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t)}
	var nodes []*server
	for i, addr := range routes {
		nodes = append(nodes, startServer(t, fmt.Sprintf(`server_name: n%d
			cluster { name: c, listen: %q, routes: ["nats://%s"] }`, i, addr, strings.Join(routes, `", "nats://`))))
	}
	s := nodes[0]
	for _, conf := range []jetstream.StreamConfig{eventsStream, ordersStream} {
		conf.Replicas = 3
		testserver.Eventually(t, "a cluster", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := s.js.CreateStream(ctx, conf)
			return err == nil
		})
	}
	s.store("events.a", "before the start")
	p := startTap(t, s.Addr)
	p.cutEvery(100, 3, func(f frame) bool {
		if strings.Contains(f.text, jetstream.ExpectedLastMsgIDHeader) {
			t.Error("a message to a cluster was chained")
		}
		return f.isDelivery() || f.isPubAck()
	})
	w := connect(t, p.addr, "in: [{remote_stream: EVENTS, start: end, stream: events}], "+published)
	events := s.store("events.a", numbers(0, 300)...)
	w.order(numbers(0, 300)...)
	w.settled(ordersGroup, 0)
	s.expectOrders(numbers(0, 300)...)
	finish(s, w, events)
}

func expectPromptStop(w *weir) {
	w.Helper()
	deadline := time.Now().Add(3 * time.Second)
	if w.stop(); time.Now().After(deadline) {
		w.Error("stopping took over 3 s")
	}
}

func TestStopsWhileRemoteIsMute(t *testing.T) {
	t.Parallel()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	w := launch(t, t.TempDir(), "nats://"+listener.Addr().String(), pulled)
	defer must(listener.Accept()).Close()
	expectPromptStop(w)
}

func TestStopsWhileRemoteIsHung(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	p := startTap(t, s.Addr)
	w := connect(t, p.addr, "in: [{remote_stream: EVENTS, stream: events}, {subject: a, stream: a}], out: [{stream: orders, subject: hq.orders}]")
	var hung atomic.Bool
	p.set(func(f frame) {
		hung.CompareAndSwap(false, f.isPublish())
		<-t.Context().Done()
	})
	w.order(slices.Repeat([]string{strings.Repeat("x", 900_000)}, 12)...)
	testserver.Eventually(t, "the first entry", hung.Load)
	expectPromptStop(w)
}
