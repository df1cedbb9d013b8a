package nats

import (
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// large is such that three fit in 10,000 bytes and four do not, however a server counts.
var large = strings.Repeat("x", 3000)

var limits = []scenario{
	{"max_msgs drops the oldest", func(s *scene) {
		s.create(streamConfig{MaxMsgs: 3})
		c := s.durable(consumerConfig{})
		s.fill(times(5)...)
		s.holds(3, 3, 5)
		s.refused(errorOf(s.stream.GetMsg(s.ctx, 2)), 10037)
		s.take(c, 3, 4, 5)
	}},
	{"max_bytes drops the oldest", func(s *scene) {
		s.create(streamConfig{MaxBytes: 10_000})
		for range 5 {
			must(s.publish("a", large))(s)
		}
		s.holds(3, 3, 5)
	}},
	{"max_age empties a stream and its sequence goes on", func(s *scene) {
		s.create(streamConfig{MaxAge: moment})
		equal(s, "the duplicate window", s.info().Config.Duplicates, moment)
		start := time.Now()
		s.fill("a", "a")
		s.holds(0, 3, 2)
		s.waited(start, moment)
		s.fill("a")
	}},
	{"discard new refuses past max_msgs", func(s *scene) {
		s.create(streamConfig{MaxMsgs: 2, Discard: jetstream.DiscardNew})
		s.fill("a", "a")
		s.refused(errorOf(s.publish("a", "")), 10077)
		s.holds(2, 1, 2)
		s.ok(s.stream.DeleteMsg(s.ctx, 1))
		s.fill("a")
	}},
	{"discard new refuses past max_bytes", func(s *scene) {
		s.create(streamConfig{MaxBytes: 10_000, Discard: jetstream.DiscardNew})
		for range 3 {
			must(s.publish("a", large))(s)
		}
		s.refused(errorOf(s.publish("a", large)), 10077)
		s.holds(3, 1, 3)
	}},
	{"max_msg_size counts the header", func(s *scene) {
		s.create(streamConfig{MaxMsgSize: 100})
		s.refused(errorOf(s.publish("a", large[:101])), 10054)
		s.refused(errorOf(s.publish("a", large[:100], jetstream.WithMsgID("id"))), 10054)
		equal(s, "the answer", *must(s.publish("a", large[:100]))(s), s.pubAck(1))
	}},
}

var retention = []scenario{
	{"limits retention keeps what is acknowledged", func(s *scene) {
		s.fill("a", "a")
		s.settle(s.take(s.durable(consumerConfig{}), 1, 2)...)
		s.take(s.durable(consumerConfig{}), 1, 2)
		s.holds(2, 1, 2)
	}},
	{"a work queue keeps a message until it is settled", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.WorkQueuePolicy})
		s.fill("a", "a", "a")
		got := s.take(s.durable(consumerConfig{}), 1, 2, 3)
		s.holds(3, 1, 3)
		s.settle(got[1])
		s.holds(2, 1, 3)
		s.settle(got[0])
		s.holds(1, 3, 3)
		s.ok(got[2].Term())
		s.holds(0, 4, 3)
	}},
	{"a work queue keeps a message that is out of deliveries", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.WorkQueuePolicy})
		s.fill("a", "a")
		c := s.durable(consumerConfig{Durable: "c", MaxDeliver: 2, AckWait: moment, MaxAckPending: 1})
		s.take(c, 1)
		s.take(c, 1)
		s.settle(s.take(c, 2)...)
		s.holds(1, 1, 2)
		s.ok(s.stream.DeleteConsumer(s.ctx, "c"))
		s.take(s.durable(consumerConfig{}), 1)
	}},
	{"a message that a limit removes frees its place among the unacknowledged", func(s *scene) {
		s.create(streamConfig{MaxMsgs: 2})
		s.fill("a")
		c := s.durable(consumerConfig{MaxAckPending: 1, AckWait: 10 * patience})
		s.take(c, 1)
		s.fill("a", "a", "a", "a")
		s.take(c, 4)
	}},
	{"changing the duplicate window keeps the message IDs", func(s *scene) {
		s.create(streamConfig{})
		must(s.publish("a", "first", jetstream.WithMsgID("id")))(s)
		must(s.js().UpdateStream(s.ctx, s.own(streamConfig{Duplicates: time.Hour})))(s)
		equal(s, "whether it is a duplicate", must(s.publish("a", "again", jetstream.WithMsgID("id")))(s).Duplicate, true)
	}},
	{"a work queue has one consumer for a subject", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.WorkQueuePolicy})
		s.fill("a", "b", "a")
		create := func(config consumerConfig) error { return errorOf(s.stream.CreateConsumer(s.ctx, config)) }
		s.refused(create(consumerConfig{AckPolicy: jetstream.AckNonePolicy}), 10084)
		s.refused(create(consumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy}), 10101)
		a := s.durable(consumerConfig{FilterSubject: s.subject("a")})
		s.refused(create(consumerConfig{}), 10099)
		s.refused(create(consumerConfig{FilterSubject: s.subject("*")}), 10100)
		s.settle(s.take(a, 1, 3)...)
		s.holds(1, 2, 3)
		s.take(s.durable(consumerConfig{FilterSubject: s.subject("b")}), 2)
	}},
	{"a work queue outlasts its consumer", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.WorkQueuePolicy})
		s.fill("a", "a")
		s.settle(s.take(s.durable(consumerConfig{Durable: "c"}), 1, 2)[0])
		s.holds(1, 2, 2)
		s.ok(s.stream.DeleteConsumer(s.ctx, "c"))
		s.take(s.durable(consumerConfig{}), 2)
	}},
	{"interest retention waits for every consumer", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.InterestPolicy})
		a, b := s.durable(consumerConfig{}), s.durable(consumerConfig{Durable: "b"})
		s.fill("a", "a")
		s.settle(s.take(a, 1, 2)...)
		s.holds(2, 1, 2)
		s.settle(s.take(b, 1)...)
		s.holds(1, 2, 2)
		s.ok(s.stream.DeleteConsumer(s.ctx, "b"))
		s.holds(0, 3, 2)
	}},
	{"a change to interest retention drops what was acknowledged, or all without consumers", func(s *scene) {
		s.fill("a", "a")
		s.settle(s.take(s.durable(consumerConfig{Durable: "c"}), 1)...)
		change := func(to jetstream.RetentionPolicy) {
			must(s.js().UpdateStream(s.ctx, s.own(streamConfig{Retention: to})))(s)
		}
		change(jetstream.InterestPolicy)
		s.holds(1, 2, 2)
		change(jetstream.LimitsPolicy)
		s.ok(s.stream.DeleteConsumer(s.ctx, "c"))
		s.holds(1, 2, 2)
		change(jetstream.InterestPolicy)
		s.holds(0, 3, 2)
	}},
	{"a message that nobody wants pushes out no other", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.InterestPolicy, MaxMsgs: 1})
		c := s.durable(consumerConfig{FilterSubject: s.subject("a")})
		s.fill("a", "b")
		s.take(c, 1)
	}},
	{"interest retention drops what nobody wants", func(s *scene) {
		s.create(streamConfig{Retention: jetstream.InterestPolicy})
		s.fill("a")
		s.holds(0, 2, 1)
		c := s.durable(consumerConfig{FilterSubject: s.subject("a")})
		s.fill("b", "a")
		s.holds(1, 3, 3)
		s.take(c, 3)
	}},
}
