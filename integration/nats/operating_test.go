package nats

import (
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var operating = []scenario{
	{"a pause lasts until it is ended, through an update", func(s *scene) {
		s.fill("a")
		until := time.Now().Add(time.Hour).Truncate(time.Second)
		c := s.durable(consumerConfig{Durable: "c", PauseUntil: &until})
		s.quiet(c, moment)
		info := must(s.stream.UpdateConsumer(s.ctx, consumerConfig{Durable: "c", MaxDeliver: 3}))(s).CachedInfo()
		equal(s, "paused, with time left, until then", []bool{info.Paused, info.PauseRemaining > 0, info.Config.PauseUntil.Equal(until)}, []bool{true, true, true})
		inbox := s.pull(c, "1")
		equal(s, "paused", must(s.stream.ResumeConsumer(s.ctx, "c"))(s).Paused, false)
		s.payloads(inbox, "m1")
	}},
	{"a pause ends at its deadline", func(s *scene) {
		s.fill("a")
		for _, config := range []consumerConfig{{}, {AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true}} {
			config.Name, config.InactiveThreshold = unique("paused"), patience
			c, until := s.pusher(config), time.Now().Add(moment)
			equal(s, "the deadline", must(s.stream.PauseConsumer(s.ctx, config.Name, until))(s).PauseUntil.Equal(until), true)
			s.pushed(s.listen(c), 1)
			equal(s, "early, or still paused", []bool{time.Now().Before(until), must(c.Info(s.ctx))(s).Paused}, []bool{false, false})
		}
	}},
	{"a reset goes back to the first message without an ack", func(s *scene) {
		s.fill(times(5)...)
		c := s.durable(consumerConfig{Durable: "c"})
		taken := s.take(c, 1, 2, 3, 4)
		s.settle(taken[0], taken[2])
		equal(s, "the sequence", must(s.stream.ResetConsumer(s.ctx, "c"))(s).ResetSeq, 2)
		first := s.metadata(s.take(c, 2, 3, 4, 5)[0])
		equal(s, "the consumer sequence and deliveries", []uint64{first.Sequence.Consumer, first.NumDelivered}, []uint64{1, 1})
	}},
	{"a reset to a sequence forgets what is pending", func(s *scene) {
		s.fill(times(5)...)
		for _, config := range []consumerConfig{{}, {AckPolicy: jetstream.AckNonePolicy}} {
			config.Name, config.InactiveThreshold = unique("reset"), patience
			c := must(s.stream.CreateConsumer(s.ctx, config))(s)
			s.take(c, 1, 2, 3)
			for _, to := range []int{2, 5, 1} {
				got := must(s.stream.ResetConsumerToSequence(s.ctx, config.Name, uint64(to)))(s)
				equal(s, "the sequence, unacknowledged and left", []int{int(got.ResetSeq), got.NumAckPending, int(got.NumPending)}, []int{to, 0, s.last + 1 - to})
				s.take(c, to)
			}
			must(s.stream.ResetConsumerToSequence(s.ctx, config.Name, uint64(s.last+2)))(s)
			s.fill("a", "a")
			s.take(c, s.last)
		}
	}},
	{"a reset may not go before the consumer's start", func(s *scene) {
		s.fill("a")
		s.pass(10 * time.Millisecond)
		s.fill("a")
		second := must(s.stream.GetMsg(s.ctx, 2))(s).Time
		for _, config := range []consumerConfig{
			{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 2},
			{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &second},
			{DeliverPolicy: jetstream.DeliverNewPolicy},
		} {
			s.is(errorOf(s.stream.ResetConsumerToSequence(s.ctx, s.durable(config).CachedInfo().Name, 1)), jetstream.ErrConsumerInvalidReset)
		}
	}},
	{"nats consumer add --target, pause and resume", func(s *scene) {
		s.fill("a")
		s.prints("consumer add @ c --target deliver.@ --deliver-group q --defaults", "Delivery Subject: deliver.@", "Queue Group: q")
		s.prints("consumer pause @ c 1h --force", "Paused @ > c until")
		sub := s.subscribe(s.conn(), "deliver."+s.name, "q")
		s.prints("consumer info @ c", "Paused Until Deadline", "Active Interest: Active", "Unprocessed Messages: 1")
		s.cli("consumer resume @ c --force")
		s.pushed(sub, 1)
	}},
	{"the zero start time is the beginning", func(s *scene) {
		s.fill("a")
		c := s.durable(consumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &time.Time{}})
		equal(s, "the time is reported", c.CachedInfo().Config.OptStartTime, &time.Time{})
		s.take(c, 1)
	}},
}

type advisory struct {
	Type, Stream, Consumer, Reason string
	Sequence                       int `json:"consumer_seq"`
	Ordinal                        int `json:"stream_seq"`
	Deliveries                     int
}

func (s *scene) advisories(kind string) string {
	return "$JS.EVENT.ADVISORY.CONSUMER." + kind + "." + s.name + ".*"
}

func (s *scene) advised(sub *nats.Subscription, want advisory) {
	s.Helper()
	want.Type, want.Stream, want.Consumer = "io.nats.jetstream.advisory.v1."+want.Type, s.name, "c"
	equal(s, "the advisory", decode[advisory](s, string(s.next(sub).Data)), want)
}

var advisories = []scenario{
	{"an advisory for a terminated message", func(s *scene) {
		s.fill("b", "a", "a")
		sub := s.subscribe(s.conn(), s.advisories("MSG_TERMINATED"), "")
		taken := s.take(s.durable(consumerConfig{Durable: "c", FilterSubject: s.subject("a")}), 2, 3)
		s.ok(taken[1].TermWithReason("no such order"))
		s.advised(sub, advisory{Type: "terminated", Reason: "no such order", Sequence: 2, Ordinal: 3, Deliveries: 1})
		s.ok(taken[0].Term())
		s.advised(sub, advisory{Type: "terminated", Sequence: 1, Ordinal: 2, Deliveries: 1})
	}},
	{"an advisory for an exhausted message, which a stream stores", func(s *scene) {
		s.fill("a")
		dead := must(s.js().CreateStream(s.ctx, streamConfig{Name: unique("dead"), Subjects: []string{s.advisories("MAX_DELIVERIES")}}))(s)
		sub := s.subscribe(s.conn(), s.advisories("MAX_DELIVERIES"), "")
		s.pushed(s.listen(s.pusher(consumerConfig{Durable: "c", MaxDeliver: 2, AckWait: moment})), 1, 1)
		s.advised(sub, advisory{Type: "max_deliver", Ordinal: 1, Deliveries: 2})
		becomes(s, "the stored advisories", func() uint64 { return must(dead.Info(s.ctx))(s).State.Msgs }, 1)
		equal(s, "the stored sequence", decode[advisory](s, string(must(dead.GetMsg(s.ctx, 1))(s).Data)).Ordinal, 1)
	}},
}
