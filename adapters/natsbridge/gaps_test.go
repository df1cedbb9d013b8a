package natsbridge

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const filtered = "in: [{remote_stream: EVENTS, subject: events.a, stream: events}]"

func lastFive(retention jetstream.RetentionPolicy) jetstream.StreamConfig {
	conf := eventsStream
	conf.MaxMsgs, conf.Retention = 5, retention
	return conf
}

// Each route, and how many of 40 removed messages it knows to be its own.
var routesWithLosses = map[string]int64{pulled: 40, `in: [{remote_stream: EVENTS, subject: "events.>", stream: events}]`: 40, filtered: 0}

func TestMessagesRemovedWhileWeirIsStopped(t *testing.T) {
	t.Parallel()
	for route, lost := range routesWithLosses {
		s := startServer(t, "", lastFive(jetstream.LimitsPolicy))
		w := connect(t, s.Addr, route)
		w.expect("events", s.store("events.a", numbers(1, 6)...)...)
		w.stop().never("WARN")
		s.store("events.a", numbers(6, 51)...)
		w = w.again(s.Addr, route).await("WARN.*removed messages.*from=6 to=45")
		w.expect("events", append(numbers(1, 6), numbers(46, 51)...)...)
		w.expectCounts(1, lost)
		w.stop().again(s.Addr, route).never("WARN")
	}
}

func TestMessagesRemovedSinceFormat1(t *testing.T) {
	t.Parallel()
	for route, lost := range routesWithLosses {
		s := startServer(t, "", lastFive(jetstream.LimitsPolicy))
		w := connect(t, s.Addr, route)
		w.expect("events", s.store("events.a", numbers(1, 6)...)...)
		w = w.stop().again(s.Addr, "in: [{subject: unused, stream: other}]")
		key := "nats-bridge/hq/in/" + s.consumer().Name + "/accounted" // which format 1 does not have
		w.b.Must(func(tx *broker.Tx) error {
			if _, ok := tx.State(key); !ok {
				t.Errorf("there is no state %q", key)
			}
			tx.DeleteState(key)
			return nil
		})
		w.stop()
		s.store("events.a", numbers(6, 51)...)
		w = w.again(s.Addr, route)
		w.expectCounts(1, lost)
		w.await("removed messages.*from=6 to=45")
	}
}

func TestFilteredWorkQueueReportsRemovedMessages(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", lastFive(jetstream.WorkQueuePolicy))
	w := connect(t, s.Addr, filtered)
	w.expect("events", s.store("events.a", numbers(1, 6)...)...)
	s.awaitAcks()
	w.stop().never("WARN")
	s.store("events.a", numbers(6, 51)...)
	w.again(s.Addr, filtered).expectCounts(1, 0)
}

func TestOtherWorkersRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", lastFive(jetstream.WorkQueuePolicy))
	w := connect(t, s.Addr, filtered).stop()
	other := must(s.js.CreateConsumer(t.Context(), "EVENTS", jetstream.ConsumerConfig{Durable: "other", FilterSubject: "events.b"}))
	s.store("events.b", "taken")
	s.ok(must(other.Next()).DoubleAck(t.Context()))
	testserver.Eventually(t, "an empty queue", func() bool { return s.stream("EVENTS").CachedInfo().State.Msgs == 0 })
	w.again(s.Addr, filtered).never("WARN")
}

func TestRouteThatHadNothingToReadRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", lastFive(jetstream.LimitsPolicy))
	w := connect(t, s.Addr, filtered)
	testserver.Eventually(t, "a pull", func() bool { return s.consumer().NumWaiting > 0 })
	s.store("events.b", numbers(0, 40)...)
	w.stop().again(s.Addr, filtered).never("WARN")
}

func TestMessagesRemovedWhileHeldBack(t *testing.T) {
	t.Parallel()
	for route, lost := range routesWithLosses {
		s := startServer(t, "", lastFive(jetstream.LimitsPolicy))
		s.store("events.a", numbers(1, 6)...)
		connect(t, s.Addr, route).stop() // to make a consumer that can be edited
		conf := s.consumer().Config
		conf.MaxRequestBatch, conf.DeliverPolicy, conf.OptStartSeq = 5, jetstream.DeliverAllPolicy, 0
		s.ok(s.js.DeleteConsumer(t.Context(), "EVENTS", conf.Durable))
		must(s.js.CreateConsumer(t.Context(), "EVENTS", conf))

		w := connect(t, s.Addr, route, "streams: {events: {retention: {max_entries: 4, when_full: refuse}}}").await("held back")
		s.store("events.a", numbers(6, 51)...)
		w.awaitTimes(3, "held back").b.Must(func(tx *broker.Tx) error { tx.Retain("events", core.Retention{}); return nil })
		w.expect("events", append(numbers(1, 6), numbers(46, 51)...)...)
		w.await("removed messages.*from=6 to=45").expectCounts(1, lost)
		w.never("disconnected")
	}
}

func TestPurgedAndDeletedMessagesAreCountedOnce(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		s := startServer(t, "", lastFive(retention))
		w := connect(t, s.Addr, pulled).stop()
		s.store("events.a", "1", "2", "3")
		s.ok(s.stream("EVENTS").Purge(t.Context()))
		w = w.again(s.Addr, pulled)
		w.expectCounts(1, 3)
		w.stop()
		s.store("events.a", "4", "5", "6")
		s.ok(s.stream("EVENTS").DeleteMsg(t.Context(), 5))
		w = w.again(s.Addr, pulled)
		w.expect("events", "4", "6")
		w.await("from=5 to=5").expectCounts(1, 1)
	}
}

func TestFirstConnectionRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	for route := range routesWithLosses {
		s := startServer(t, "", lastFive(jetstream.LimitsPolicy))
		s.store("events.a", numbers(1, 51)...)
		s.ok(s.stream("EVENTS").DeleteMsg(t.Context(), 48))
		w := connect(t, s.Addr, route)
		w.expect("events", "46", "47", "49", "50")
		w.never("WARN")
	}
}

func TestOtherSubjectsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		s := startServer(t, "", lastFive(retention))
		w := connect(t, s.Addr, filtered)
		for i := range 2 {
			s.store("events.a", numbers(i, i+1)...)
			s.awaitAcks()
			testserver.Eventually(t, "a pull", func() bool { return s.consumer().NumWaiting > 0 })
			s.store("events.b", numbers(0, 40)...)
		}
		w.stop().never("WARN")
		s.store("events.a", "2")
		w = w.again(s.Addr, filtered)
		w.expect("events", numbers(0, 3)...)
		w.never("WARN")
	}
}

func TestSubjectsThatAStreamOnceHadRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	for _, subject := range []string{"events.a", "events.b", "events.a"} {
		s.store(subject, subject)
	}
	s.create(jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.a"}})
	w := connect(t, s.Addr, filtered)
	w.expect("events", "events.a", "events.a")
	w.never("WARN")
}

func TestCoreRouteReportsEachAbsence(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	link := testserver.StartLink(t, s.Addr)
	const route = "in: [{subject: a, stream: a}]"
	w := connect(t, link.Addr, route)
	w.never("WARN")
	link.Cut()
	w.awaitTimes(2, connected).await("core route lost its connection").expectCounts(1, 0)
	w.stop().again(s.Addr, route).await("while Weir was stopped").expectCounts(1, 0)
}
