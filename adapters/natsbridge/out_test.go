package natsbridge

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// describe leaves out the bridge's own two headers, which it expects.
func describe(t *testing.T, subject string, header nats.Header, payload []byte) string {
	t.Helper()
	for _, name := range []string{broker.IDHeader, jetstream.MsgIDHeader} {
		if len(header[name]) != 1 {
			t.Errorf("%s is %q", name, header[name])
		}
		header.Del(name)
	}
	return fmt.Sprintf("%s %v %s", subject, header, payload)
}

func TestWhatIsSent(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	sub := s.listen(">")
	w := connect(t, s.Addr, "out: [{stream: orders}]")
	w.add("orders", "_subject", strings.Repeat("x", longestSubject+1), "data", "set aside")
	for _, c := range [][]string{
		{"orders map[] plain", "data", "plain"},
		{`orders map[Entry-Encoding:[json]] {"sku":"A-7"}`, "sku", "A-7"},
		{"a.b map[x:[1 2]] headers", "_subject", "a.b", "h:x", "1", "h:x", "2", "h:Entry-Id", "1-1", "data", "headers"},
		{"orders map[%:[] a%3A%20b:[%20c%0D%0APUB d 0%0D%0A%FF]] x", "h:", "", "h:a: b", " c\r\nPUB d 0\r\n\xff", "data", "x"},
		{"orders map[Original-Status:[503]] ", "h:Status", "503", "data", ""},
		{"a%20b.%.%2A.%3E.c* map[Entry-Subject:[a b..*.>.c*]] x", "_subject", "a b..*.>.c*", "data", "x"},
		{"%24JS.API.STREAM.DELETE.ORDERS map[Entry-Subject:[$JS.API.STREAM.DELETE.ORDERS]] ", "_subject", "$JS.API.STREAM.DELETE.ORDERS", "data", ""},
		{strings.Repeat("x", longestSubject) + " map[] long", "_subject", strings.Repeat("x", longestSubject), "data", "long"},
	} {
		id := w.add("orders", c[1:]...)
		msg := must(sub.NextMsg(patience))
		for msg.Header == nil && (msg.Subject == "$JS.EVENT.ADVISORY.STREAM.CREATED.ORDERS" || msg.Subject == "$JS.EVENT.ADVISORY.API") {
			msg = must(sub.NextMsg(patience)) // the server may announce the stream's creation late
		}
		if got := msg.Header.Get(broker.IDHeader); got != id.String() {
			t.Errorf("entry %v went out as %q", id, got)
		}
		expectSame(t, []string{describe(t, msg.Subject, msg.Header, msg.Data)}, c[:1])
	}
	w.settled("nats-bridge:hq", 1)
	w.await("can never be sent.*total=1").never("disconnected")
}

func TestEntrysHeadersDoNotInstructTheRemote(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := connect(t, s.Addr, published)
	for range 2 {
		w.add("orders", "h:Nats-Msg-Id", "same", "h:Nats-Expected-Stream", "OTHER", "h:Nats-Rollup", "all", "h:nats-ttl", "1s", "data", "x")
	}
	for _, msg := range s.contents("ORDERS", 2) {
		expectSame(t, []string{describe(t, msg.Subject(), msg.Headers(), msg.Data())},
			[]string{"hq.orders map[Original-Expected-Stream:[OTHER] Original-Msg-Id:[same] Original-Rollup:[all] Original-ttl:[1s]] x"})
	}
}

func TestMessageIDsDiffer(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	const routes = "out: [{stream: orders, subject: hq.orders, jetstream: true}, {stream: orders, subject: hq.copy, jetstream: true}]"
	for range 2 { // data directories
		w := connect(t, s.Addr, routes)
		for range 2 { // streams of one name
			w.b.Must(func(tx *broker.Tx) error {
				tx.DeleteStream("orders")
				_, err := tx.Append("orders", [][]byte{[]byte("data"), []byte("x")}, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 1}})
				return err
			})
			w.settled(ordersGroup, 0)
			w.settled("nats-bridge:hq:hq.copy", 0)
		}
	}
	s.expectOrders(strings.Split("xxxxxxxx", "")...)
}

func TestStartMaxAgeAndPayloadField(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	w := connect(t, s.Addr, "in: [{subject: unused, stream: orders}]")
	w.b.Must(func(tx *broker.Tx) error {
		_, err := tx.Append("orders", [][]byte{[]byte("sku"), []byte("old")}, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 1}})
		return err
	})
	w.add("orders", "other", "field")
	w.add("orders", "sku", "A-7", "count", "2")
	w = w.stop().again(s.Addr, "out: [{stream: orders, subject: hq.orders, jetstream: true, start: beginning, max_age: 1h, payload_field: sku}, "+
		"{stream: orders, subject: hq.end, jetstream: true}]")
	w.await("lacks payload_field").settled(ordersGroup, 1)
	w.settled("nats-bridge:hq:hq.end", 0)
	s.expectOrders("old", "A-7") // an ID says nothing about age
	w.stop().again(s.Addr, published).await("no out route uses.*hq.end")
}

func TestNoStreamHoldsOnlyItsRouteBack(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	free := s.listen("free")
	w := connect(t, s.Addr, "out: [{stream: orders, subject: hq.orders, jetstream: true}, {stream: other, subject: free}]",
		"streams: {orders: {groups: {'"+ordersGroup+"': {max_deliveries: 2, dead_letter: dead}}}}")
	ids := w.order("given up", "0", "1")
	w.awaitTimes(4, "held back.*"+ids[0].String()+".*hq.orders: no stream there has the subject")
	w.add("other", "data", "x")
	must(free.NextMsg(patience))

	w.b.Must(func(tx *broker.Tx) error {
		_, err := tx.Ack("orders", ordersGroup, ids[:1])
		return err
	})
	w.await("held back.*" + ids[1].String())
	s.create(ordersStream)
	w.settled(ordersGroup, 0)
	s.expectOrders("0", "1")
	w.never("disconnected|set aside")
}

func TestSubscribersReplyIsNoPubAck(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	must(s.nc.Subscribe("hq.orders", func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"ok":true}`)) }))
	s.ok(s.nc.Flush())
	w := connect(t, s.Addr, published)
	w.order("0")
	w.await("held back.*no PubAck came").settled(ordersGroup, 1)
	s.create(ordersStream)
	w.settled(ordersGroup, 0)
	s.expectOrders("0")
}

func countChained(p *tap) *atomic.Int64 {
	chained := new(atomic.Int64)
	p.set(func(f frame) {
		if f.isPublish() && strings.Contains(f.text, jetstream.ExpectedLastMsgIDHeader) {
			chained.Add(1)
		}
		f.pass()
	})
	return chained
}

func TestSmallMessagesDoNotOvertakeOneThatAFullStreamRefused(t *testing.T) {
	t.Parallel()
	conf := ordersStream
	conf.MaxBytes, conf.Discard = 200_000, jetstream.DiscardNew
	s := startServer(t, "", conf)
	p := startTap(t, s.Addr)
	chained := countChained(p)
	w := connect(t, p.addr, published)
	want := numbers(0, 400)
	want[300] = strings.Repeat("x", 190_000)
	w.order(want...)
	w.awaitTimes(2, "held back.*maximum bytes exceeded")
	s.expectOrders(want[:300]...)
	s.create(ordersStream)
	w.settled(ordersGroup, 0)
	s.expectOrders(want...)
	if chained.Load() == 0 {
		t.Error("every message waited for the one before")
	}
}

func TestOrderBesideAnotherPublisher(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", ordersStream)
	p := startTap(t, s.Addr)
	var sent, refused atomic.Int64
	p.set(func(f frame) {
		if f.isPublish() && sent.Add(1)%100 == 0 {
			must(s.js.Publish(t.Context(), "hq.other", []byte("-")))
		} else if strings.Contains(f.text, fmt.Sprint(`"err_code":`, wrongLastMsgID)) {
			refused.Add(1)
		}
		f.pass()
	})
	w := connect(t, p.addr, published)
	w.order(numbers(0, 1000)...)
	w.settled(ordersGroup, 0)
	s.expectOrders(numbers(0, 1000)...)
	if w.never("WARN"); refused.Load() == 0 {
		t.Error("no message was out of turn")
	}
}

func TestEntryOverALimitIsSetAside(t *testing.T) {
	t.Parallel()
	conf := ordersStream
	conf.MaxMsgSize = 1000
	s := startServer(t, "max_payload: 2000", conf)
	w := connect(t, s.Addr, published)
	ids := w.order(append(numbers(0, 50), strings.Repeat("x", 1990), strings.Repeat("x", 1500), "50")...)
	w.await("set aside.*" + ids[50].String() + ".*max_payload is 2000").await("set aside.*" + ids[51].String() + ".*message size exceeds")
	w.settled(ordersGroup, 2)
	s.expectOrders(numbers(0, 51)...)

	conf.MaxMsgSize = 2000
	s.create(conf)
	w.b.Must(func(tx *broker.Tx) error {
		_, err := tx.Claim("orders", ordersGroup, "bridge", ids[51:52], core.ClaimOptions{})
		return err
	})
	s.expectOrders(append(numbers(0, 51), strings.Repeat("x", 1500))...)
	w.never("disconnected")
}

func TestDeadLetterHasItsOrigin(t *testing.T) {
	t.Parallel()
	s := startServer(t, "max_payload: 2000")
	dead := s.listen("dead")
	w := connect(t, s.Addr, "out: [{stream: orders, subject: hq.orders}, {stream: dead, subject: dead}]",
		"streams: {orders: {groups: {'"+ordersGroup+"': {dead_letter: too-large}, workers: {dead_letter: dead}}}}")
	large := strings.Repeat("x", 2000)
	ids := w.order(large, "job")
	w.expect("too-large", large)
	w.b.Must(func(tx *broker.Tx) error {
		_, readErr := tx.Read("orders", "workers", "w", core.ReadOptions{})
		_, err := tx.Term("orders", "workers", "w", ids[1:], "bad\nluck")
		return errors.Join(readErr, err)
	})
	msg := must(dead.NextMsg(patience))
	if h := msg.Header; string(msg.Data) != "job" || h.Get("_origin_id") != ids[1].String() || h.Get("_reason") != "bad%0Aluck" {
		t.Errorf("got %q with %v", msg.Data, h)
	}
}

func TestEntryThatEndsTheConnectionIsSetAside(t *testing.T) {
	t.Parallel()
	s := startServer(t, "max_control_line: 512")
	sub := s.listen("after")
	w := connect(t, s.Addr, "out: [{stream: orders}]")
	id := w.add("orders", "_subject", strings.Repeat("x", 600), "data", "")
	w.add("orders", "_subject", "after", "data", "")
	w.await("set aside.*" + id.String())
	must(sub.NextMsg(patience))
	w.settled("nats-bridge:hq", 1)
}

func TestDeniedSubjectIsNotTakenForSent(t *testing.T) {
	t.Parallel()
	s := startServer(t, `no_auth_user: u
		authorization { users: [{user: u, password: p, permissions: {publish: {deny: "hq.>"}, subscribe: {deny: secret}}}] }`)
	w := launch(t, t.TempDir(), "nats://"+s.Addr, "in: [{subject: secret, stream: s}], out: [{stream: orders, subject: hq.orders}]")
	w.order("x")
	w.await("link=in.0.*Permissions Violation for Subscription")
	testserver.Eventually(t, "more tries than would set it aside", func() bool { return w.logged("link=out.0.*Permissions Violation for Publish") > 5 })
	w.settled(ordersGroup, 1)
	w.never("set aside|" + connected)
}
