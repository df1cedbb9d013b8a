package natsbridge

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestSubjectAndHeadersAreKept(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, `in: [{remote_stream: EVENTS, stream: events}, {subject: "events.>", stream: live}]`)
	for _, msg := range []*nats.Msg{
		{Subject: "events.a", Header: nats.Header{"b": {"2", "1"}, "Nats-Msg-Id": {"x"}}, Data: []byte("one")},
		{Subject: "events.b", Header: nats.Header{"Status": {"404"}}},
		{Subject: "events.c", Header: nats.Header{"Entry-Encoding": {"json"}}, Data: []byte(`{"sku":"A-7"}`)},
	} {
		s.ok(s.nc.PublishMsg(msg))
	}
	for _, stream := range []string{"events", "live"} {
		var got []string
		for _, m := range w.messages(stream, 3) {
			got = append(got, fmt.Sprintf("%s %v %s", m.Subject, m.Headers, m.Payload))
		}
		expectSame(t, got, []string{
			"events.a [{Nats-Msg-Id x} {b 2} {b 1}] one", "events.b [{Status 404}] ",
			`events.c [{Entry-Encoding json}] {"_subject":"events.c","sku":"A-7"}`,
		})
	}
	s.awaitAcks()
}

func TestFilterAndStart(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	s.store("events.a", "old a")
	s.store("events.b", "old b")
	const routes = "in: [{remote_stream: EVENTS, subject: events.a, stream: a}, {remote_stream: EVENTS, start: end, stream: new}]"
	w := connect(t, s.Addr, routes).stop()
	s.store("events.b", "b")
	s.store("events.a", "a")
	w = w.again(s.Addr, routes)
	w.expect("a", "old a", "a")
	w.expect("new", "b", "a")
	w.never("WARN")
}

// The third pull asks for four times the size of the first message, which the next four fill exactly.
func TestMessagesThatFillAPullExactly(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	chunks := s.store("events.a", slices.Repeat([]string{strings.Repeat("x", 2*firstBatchBytes)}, 9)...)
	w := connect(t, s.Addr, "in: [{remote_stream: EVENTS, stream: events}]")
	w.expect("events", chunks...)
	w.never("WARN")
}

func TestQueueSharesMessages(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	other := must(s.nc.QueueSubscribeSync("jobs", "q"))
	w := connect(t, s.Addr, "in: [{subject: jobs, queue: q, stream: jobs}]")
	for _, payload := range numbers(100, 300) {
		s.ok(s.nc.Publish("jobs", []byte(payload)))
	}
	s.ok(s.nc.Flush())
	w.b.Restart() // which stores what was on its way
	var got []string
	for n, _, _ := other.Pending(); n > 0; n-- {
		got = append(got, string(must(other.NextMsg(patience)).Data))
	}
	for _, m := range w.messages("jobs", 1) {
		got = append(got, string(m.Payload))
	}
	slices.Sort(got)
	expectSame(t, got, numbers(100, 300))
}

func TestWildcardDoesNotStoreTheBridgesOwnRequests(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, `in: [{subject: ">", stream: all}, {remote_stream: EVENTS, stream: events}]`)
	s.store("events.a", "event")
	s.awaitAcks()
	s.ok(s.nc.Publish("end", []byte("end")))
	var got []string
	testserver.Eventually(t, "the last message", func() bool {
		got = nil
		for _, m := range w.messages("all", 1) {
			if !strings.HasPrefix(m.Subject, "$JS.EVENT.") {
				got = append(got, m.Subject)
			}
		}
		return slices.Contains(got, "end")
	})
	expectSame(t, got, []string{"events.a", "end"})
}

func TestFullStreamHoldsOnlyItsRouteBack(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, "in: [{remote_stream: EVENTS, stream: events}, {subject: other, stream: other}]",
		"streams: {events: {retention: {max_entries: 2, when_full: refuse}}}")
	s.hurry()
	s.store("events.a", numbers(0, 4)...)
	w.awaitTimes(4, "held back.*stream=events") // by when the remote means to deliver again
	s.ok(s.nc.Publish("other", []byte("free")))
	w.expect("other", "free")
	w.expect("events", "0", "1")
	if floor := s.consumer().AckFloor.Stream; floor > 2 {
		t.Fatalf("%d messages are acknowledged", floor)
	}
	w.b.Must(func(tx *broker.Tx) error {
		_, err := tx.Trim("events", core.TrimOptions{By: core.ByMaxLen})
		return err
	})
	s.awaitAcks()
	w.expect("events", "2", "3")
}

func TestMessageOverALimitThatWasSetIsCountedOnce(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	p := startTap(t, s.Addr)
	p.cutEvery(1, 1, frame.isAck)
	s.store("events.big", strings.Repeat("x", 2000))
	w := connect(t, p.addr, pulled, "limits: {max_entry_size: 1KiB}").awaitTimes(2, connected)
	s.hurry()
	s.awaitAcks()
	w.expect("events", s.store("events.a", "fits")...)
	w.await("over a size limit.*events.big.*total=1").never("total=2")
}

func TestPayloadThatCannotBeSplitIsStoredWhole(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, `in: [{remote_stream: EVENTS, stream: events}, {subject: "events.>", stream: live}]`)
	payloads := []string{"{", "", `{"data":"x","_origin_stream":"payments","_origin_group":"g","_origin_id":"1-1","_deliveries":"1","_reason":"term"}`}
	for _, payload := range payloads {
		s.ok(s.nc.PublishMsg(&nats.Msg{Subject: "events.a", Header: nats.Header{"entry-encoding": {"json"}}, Data: []byte(payload)}))
	}
	for _, stream := range []string{"events", "live"} {
		w.expect(stream, payloads...)
		for _, m := range w.messages(stream, 0) {
			expectSame(t, []string{fmt.Sprint(m.Headers)}, []string{"[{Original-entry-encoding json}]"})
		}
	}
}

func TestOddHeadersWedgeNothing(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	raw := must(net.Dial("tcp", s.Addr))
	defer raw.Close()
	must(io.WriteString(raw, "CONNECT {\"headers\":true,\"verbose\":false}\r\n"))
	var want []string
	publish := func(headers, stored string) {
		must(fmt.Fprintf(raw, "HPUB events.a %d %[1]d\r\n%s\r\n", len(headers), headers))
		want = append(want, stored)
	}
	for _, status := range []string{"100", "404", "408", "409", "503"} {
		publish("NATS/1.0\r\nStatus: "+status+"\r\n\r\n", "[{Status "+status+"}]")
	}
	for _, malformed := range []string{"NATS/1.0\r\nno colon\r\n\r\n", "x"} {
		publish(malformed, "[{Original-Headers "+malformed+"}]")
	}
	s.contents("EVENTS", len(want))
	w := connect(t, s.Addr, pulled)
	var got []string
	for _, m := range w.messages("events", len(want)) {
		got = append(got, fmt.Sprint(m.Headers))
	}
	expectSame(t, got, want)
	w.never("WARN")
}

func TestStreamWithTheGreatestIDHoldsBack(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, pulled)
	w.b.Must(func(tx *broker.Tx) error { return tx.SetLastID("events", core.MaxID(), core.LastIDOptions{}) })
	want := s.store("events.a", numbers(0, 3)...)
	w.await("held back.*last possible ID").b.Restart()
	w.b.Must(func(tx *broker.Tx) error { tx.DeleteStream("events"); return nil })
	w.expect("events", want...)
}

func TestCoreBurstWaitsForASlowDisk(t *testing.T) {
	t.Parallel()
	s := startServer(t, "write_deadline: 60s")
	w := connect(t, s.Addr, "in: [{subject: a, stream: a}]")
	hold := w.b.HoldSync()
	want := slices.Repeat([]string{strings.Repeat("x", 1_000_000)}, 48)
	for _, payload := range want {
		s.ok(s.nc.Publish("a", []byte(payload)))
	}
	s.ok(s.nc.Flush())
	hold.Release()
	w.expect("a", want...)
	w.never("WARN")
}

func TestMessageOverABatchsBytesAndTheDefaultMaxEntrySize(t *testing.T) {
	t.Parallel()
	s := startServer(t, "max_payload: 16MB", eventsStream)
	want := s.store("events.a", "small", strings.Repeat("x", batchBytes+1), "last")
	w := connect(t, s.Addr, pulled)
	w.expect("events", want...)
	w.never("WARN")
}

func TestWorkQueueAndInterestStreams(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		conf := eventsStream
		conf.Retention = retention
		s := startServer(t, "", conf)
		p := startTap(t, s.Addr)
		p.cutEvery(20, 2, frame.isDelivery)
		w := connect(t, p.addr, pulled)
		s.hurry()
		want := s.store("events.a", numbers(0, 100)...)
		s.awaitAcks()
		w.stop()
		want = append(want, s.store("events.a", "later")...)
		w = w.again(s.Addr, pulled)
		w.expect("events", want...)
		testserver.Eventually(t, "an empty stream", func() bool { return s.stream("EVENTS").CachedInfo().State.Msgs == 0 })
		w.never("WARN")
	}
}

func TestWorkQueueIsAlwaysReadFromItsBeginning(t *testing.T) {
	t.Parallel()
	conf := eventsStream
	conf.Retention = jetstream.WorkQueuePolicy
	s := startServer(t, "", conf)
	want := s.store("events.a", "waiting")
	connect(t, s.Addr, "in: [{remote_stream: EVENTS, start: end, stream: events}]").expect("events", want...)
}

func TestMissingStreamAndUnfitConsumer(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	w := launch(t, t.TempDir(), "nats://"+s.Addr, pulled).await(`cannot connect.*link=in.0.*EVENTS.*stream not found`)
	s.create(eventsStream)
	w.await(connected).stop()
	conf := s.consumer().Config
	if conf.Durable != "weir-hq-d2cfa7af07ad91a7" {
		t.Errorf("the consumer is called %q, so one made by an earlier version would be left behind", conf.Durable)
	}
	conf.HeadersOnly = true
	must(s.js.UpdateConsumer(t.Context(), "EVENTS", conf))
	launch(t, w.dir, "nats://"+s.Addr, pulled).await("cannot connect.*must have explicit acks, payloads")
}
