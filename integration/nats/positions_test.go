package nats

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// start is where a consumer begins in a stream of a, b, a, b that then gets an a.
type start struct {
	name     string
	policy   jetstream.DeliverPolicy
	sequence uint64
	// byTime starts at the time of the third message.
	byTime  bool
	filters []string
	want    []int
}

var starts = []start{
	{name: "all", want: span(1, 5)},
	{name: "new", policy: jetstream.DeliverNewPolicy, want: []int{5}},
	{name: "last", policy: jetstream.DeliverLastPolicy, want: []int{4, 5}},
	{name: "last of a filter", policy: jetstream.DeliverLastPolicy, filters: []string{"a"}, want: []int{3, 5}},
	{name: "last per subject", policy: jetstream.DeliverLastPerSubjectPolicy, filters: []string{"*"}, want: span(3, 5)},
	{name: "last per subject of a filter", policy: jetstream.DeliverLastPerSubjectPolicy, filters: []string{"a"}, want: []int{3, 5}},
	{name: "sequence", policy: jetstream.DeliverByStartSequencePolicy, sequence: 2, want: span(2, 5)},
	{name: "sequence of a filter", policy: jetstream.DeliverByStartSequencePolicy, sequence: 2, filters: []string{"a"}, want: []int{3, 5}},
	{name: "next sequence", policy: jetstream.DeliverByStartSequencePolicy, sequence: 5, want: []int{5}},
	{name: "time", policy: jetstream.DeliverByStartTimePolicy, byTime: true, want: span(3, 5)},
}

// prepare fills the stream, and returns the start's time if it has one.
func (from start) prepare(s *scene) *time.Time {
	s.Helper()
	s.fill("a", "b")
	if !from.byTime {
		s.fill("a", "b")
		return nil
	}
	s.pass(10 * time.Millisecond)
	s.fill("a", "b")
	return &must(s.stream.GetMsg(s.ctx, 3))(s).Time
}

var positions = []scenario{
	{"a consumer starts at", func(s *scene) {
		for _, from := range starts {
			s.run(from.name, func(s *scene) {
				at := from.prepare(s)
				c := s.durable(consumerConfig{
					DeliverPolicy: from.policy, OptStartSeq: from.sequence, OptStartTime: at, FilterSubjects: s.subjects(from.filters...),
				})
				equal(s, "the messages left", int(c.CachedInfo().NumPending), len(from.want)-1)
				s.fill("a")
				equal(s, "the first consumer sequence", s.metadata(s.take(c, from.want...)[0]).Sequence.Consumer, 1)
				s.empty(c)
			})
		}
	}},
	{"a start before the first message or past the last", func(s *scene) {
		s.fill("a", "a", "a")
		s.ok(s.stream.Purge(s.ctx, jetstream.WithPurgeKeep(1)))
		s.take(s.durable(consumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 1}), 3)
		ahead := s.durable(consumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 6})
		s.fill("a", "a", "a")
		s.take(ahead, 6)
	}},
	{"the last of an empty stream is its first", func(s *scene) {
		s.fill()
		c := s.durable(consumerConfig{DeliverPolicy: jetstream.DeliverLastPolicy})
		s.fill("a", "a")
		s.take(c, 1, 2)
	}},
	{"last_per_subject passes over what has been replaced", func(s *scene) {
		s.fill("a", "b", "b", "c", "other.x", "c")
		config := consumerConfig{DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy}
		equal(s, "the error without a filter", s.apiError(errorOf(s.stream.CreateConsumer(s.ctx, config))).ErrorCode, 10094)
		config.FilterSubject = s.subject("*")
		c, pushed := s.durable(config), s.pusher(config)
		config.Name, config.AckPolicy, config.MemoryStorage = "ordered", jetstream.AckNonePolicy, true
		for _, c := range []jetstream.PushConsumer{pushed, s.pusher(config)} {
			equal(s, "the messages left at first", c.CachedInfo().NumPending, 3)
			for i, m := range s.pushed(s.listen(c), 1, 3, 6) {
				equal(s, "the messages left", int(must(m.Metadata())(s).NumPending), 2-i)
			}
		}
		s.take(c, 1, 3)
		equal(s, "the reset's sequence", must(s.stream.ResetConsumer(s.ctx, c.CachedInfo().Name))(s).ResetSeq, 1)
		s.take(c, 1, 3, 6)
		s.empty(c)
	}},
	{"one filter", func(s *scene) {
		s.fill("a.x", "b", "a.y", "a.x.z", "a.x")
		c := s.durable(consumerConfig{FilterSubject: s.subject("a.*")})
		s.reaches(c, progress{left: 3})
		for i, m := range s.take(c, 1, 3, 5) {
			meta := s.metadata(m)
			equal(s, "the consumer sequence and messages left", []int{int(meta.Sequence.Consumer), int(meta.NumPending)}, []int{i + 1, 2 - i})
			s.settle(m)
		}
		s.reaches(c, progress{deliveries: 3, delivered: 5, floor: 5})
	}},
	{"several filters", func(s *scene) {
		s.fill("c.x", "b", "a")
		c := s.durable(consumerConfig{FilterSubjects: s.subjects("a", "c.>")})
		s.fill("b", "c.y.z")
		s.reaches(c, progress{left: 3})
		s.take(c, 1, 3, 5)
		s.empty(c)
	}},
}
