package nats

import (
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// publishWith publishes the next message with one header.
func (s *scene) publishWith(rest, name, value string) error {
	s.Helper()
	_, err := s.js().PublishMsg(s.ctx, &nats.Msg{Subject: s.subject(rest), Header: nats.Header{name: {value}}, Data: []byte(payload(s.last + 1))})
	if err == nil {
		s.last++
	}
	return err
}

// keeps checks the sequences of all the stream's messages.
func (s *scene) keeps(want ...int) {
	s.Helper()
	becomes(s, "the number of messages", func() int { return int(s.info().State.Msgs) }, len(want))
	for _, sequence := range want {
		equal(s, "the payload", string(must(s.stream.GetMsg(s.ctx, uint64(sequence)))(s).Data), payload(sequence))
	}
}

func (s *scene) update(config streamConfig) error {
	return errorOf(s.js().UpdateStream(s.ctx, s.own(config)))
}

var expiring = []scenario{
	{"a message's TTL", func(s *scene) {
		s.create(streamConfig{AllowMsgTTL: true, MaxAge: 2 * time.Second})
		start := time.Now()
		s.ok(s.publishWith("a", jetstream.MsgTTLHeader, "never"))
		s.ok(s.publishWith("a", jetstream.MsgTTLHeader, "1"))
		s.fill("a")
		for _, ttl := range []string{"0", "999ms", "-1", "soon"} {
			s.refused(s.publishWith("a", jetstream.MsgTTLHeader, ttl), 10165)
		}
		becomes(s, "the second message is gone", func() bool { return errorOf(s.stream.GetMsg(s.ctx, 2)) != nil }, true)
		s.waited(start, time.Second)
		s.keeps(1)
		s.refused(s.update(streamConfig{}), 10052)
	}},
	{"a marker follows a subject's last message, and none follows the marker", func(s *scene) {
		s.create(streamConfig{SubjectDeleteMarkerTTL: time.Second})
		got := settings(s.stream)
		equal(s, "the implied settings", []bool{got.AllowMsgTTL, got.AllowRollup}, []bool{true, true})
		c := s.durable(consumerConfig{FilterSubject: s.subject("a")})
		s.fill("b")
		s.ok(s.publishWith("b", jetstream.MsgTTLHeader, "1s"))
		s.ok(s.publishWith("a", jetstream.MsgTTLHeader, "1s"))
		s.take(c, 3)
		marker := must(c.Next(jetstream.FetchMaxWait(patience)))(s)
		equal(s, "the marker", marker.Headers(), nats.Header{"Nats-Marker-Reason": {"MaxAge"}, "Nats-TTL": {"1s"}, "Nats-Rollup": {"sub"}})
		s.holds(1, 1, 4)
	}},
}

var bySubject = []scenario{
	{"max_msgs_per_subject", func(s *scene) {
		s.create(streamConfig{MaxMsgsPerSubject: 2})
		s.fill("a", "b", "a", "a", "b", "a", "c")
		s.keeps(2, 4, 5, 6, 7)
		state := s.info(jetstream.WithSubjectFilter(s.subject("*")), jetstream.WithDeletedDetails(true)).State
		equal(s, "the subjects", state.Subjects, map[string]uint64{s.subject("a"): 2, s.subject("b"): 2, s.subject("c"): 1})
		equal(s, "the deleted", state.Deleted, []uint64{3})
		equal(s, "the number of subjects", s.info().State.NumSubjects, 3)
		s.ok(s.update(streamConfig{MaxMsgsPerSubject: 1}))
		s.keeps(5, 6, 7)
	}},
	{"a full stream that discards new messages still replaces a subject's", func(s *scene) {
		s.create(streamConfig{MaxMsgsPerSubject: 1, MaxMsgs: 2, Discard: jetstream.DiscardNew})
		s.fill("a", "b", "b")
		s.refused(errorOf(s.publish("c", "")), 10077)
		s.keeps(1, 3)
	}},
	{"discard_new_per_subject", func(s *scene) {
		s.refused(errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{MaxMsgsPerSubject: 1, DiscardNewPerSubject: true}))), 10052)
		s.refused(errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{Discard: jetstream.DiscardNew, DiscardNewPerSubject: true}))), 10052)
		s.create(streamConfig{MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true, AllowRollup: true})
		s.fill("a", "b")
		equal(s, "the refusal", *s.apiError(errorOf(s.publish("a", ""))), jetstream.APIError{Code: 503, ErrorCode: 10077, Description: "maximum messages per subject exceeded"})
		s.ok(s.publishWith("a", jetstream.MsgRollup, "sub"))
		s.keeps(2, 3)
	}},
	{"rollup", func(s *scene) {
		s.refused(errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{AllowRollup: true, DenyPurge: true}))), 10052)
		s.create(streamConfig{AllowRollup: true})
		s.fill("a", "b", "a")
		s.refused(s.publishWith("a", jetstream.MsgRollup, "some"), 10111)
		s.ok(s.publishWith("a", jetstream.MsgRollup, "sub"))
		s.keeps(2, 4)
		s.ok(s.publishWith("c", jetstream.MsgRollup, "all"))
		s.keeps(5)
	}},
	{"a TTL or rollup header is refused by a stream that does not allow it", func(s *scene) {
		s.fill("a")
		s.refused(s.publishWith("a", jetstream.MsgTTLHeader, "1h"), 10166)
		s.refused(s.publishWith("a", jetstream.MsgRollup, "all"), 10111)
		s.refused(s.publishWith("a", "Nats-Expected-Last-Subject-Sequence-Subject", s.subject("a")), 10193)
		s.holds(1, 1, 1)
	}},
	{"a TTL is raised to the marker's", func(s *scene) {
		s.create(streamConfig{SubjectDeleteMarkerTTL: time.Hour})
		s.ok(s.publishWith("a", jetstream.MsgTTLHeader, "1m"))
		equal(s, "the TTL", must(s.stream.GetMsg(s.ctx, 1))(s).Header.Get(jetstream.MsgTTLHeader), "3600")
	}},
	{"sealing", func(s *scene) {
		s.refused(errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{Sealed: true}))), 10052)
		s.fill("a", "b")
		s.ok(s.update(streamConfig{Sealed: true, MaxAge: time.Hour, MaxMsgs: 9, AllowRollup: true}))
		got := s.info().Config
		equal(s, "the settings", []any{got.Sealed, got.MaxAge, got.MaxMsgs, got.Discard, got.DenyDelete, got.DenyPurge, got.AllowRollup},
			[]any{true, time.Duration(0), int64(9), jetstream.DiscardNew, true, true, false})
		s.refused(errorOf(s.publish("a", "")), 10109)
		s.refused(s.stream.Purge(s.ctx), 10109)
		s.refused(s.api("STREAM.MSG.DELETE."+s.name, `{"seq":1,"no_erase":true}`).err(), 10109)
		s.refused(s.update(streamConfig{DenyDelete: true, DenyPurge: true}), 10052)
		s.take(s.durable(consumerConfig{}), 1, 2)
		s.ok(s.js().DeleteStream(s.ctx, s.name))
	}},
	{"first_seq", func(s *scene) {
		s.create(streamConfig{FirstSeq: 1 << 40})
		s.holds(0, 1<<40, 1<<40-1)
		c := s.durable(consumerConfig{})
		s.last = 1<<40 - 1
		s.fill("a", "b")
		s.take(c, 1<<40, 1<<40+1)
		equal(s, "the deleted", s.info().State.NumDeleted, 0)
	}},
	{"memory storage and compression", func(s *scene) {
		s.create(streamConfig{Storage: jetstream.MemoryStorage, Compression: jetstream.S2Compression})
		got := settings(s.stream)
		equal(s, "the settings", []any{got.Storage, got.Compression}, []any{jetstream.MemoryStorage, jetstream.S2Compression})
		s.refused(s.update(streamConfig{Storage: jetstream.FileStorage}), 10052)
		equal(s, "max_memory", must(s.js().AccountInfo(s.ctx))(s).Limits.MaxMemory, -1)
	}},
	{"a single node keeps one replica", func(s *scene) {
		err := errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{Replicas: 3})))
		s.refused(err, 10074)
		s.contains("the description", s.apiError(err).Description, "non-clustered mode")
		s.refused(errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{Replicas: -1}))), 10133)
	}},
	{"consumer_limits", func(s *scene) {
		s.create(streamConfig{ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: time.Hour, MaxAckPending: 7}})
		got := s.durable(consumerConfig{}).CachedInfo().Config
		equal(s, "the defaults", []any{got.InactiveThreshold, got.MaxAckPending}, []any{time.Hour, 7})
		s.refused(errorOf(s.stream.CreateConsumer(s.ctx, consumerConfig{MaxAckPending: 8})), 10121)
		s.refused(errorOf(s.stream.CreateConsumer(s.ctx, consumerConfig{InactiveThreshold: 2 * time.Hour})), 10153)
		s.refused(s.update(streamConfig{ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: 6}}), 10069)
	}},
	{"republish", func(s *scene) {
		copies := unique("copy")
		republish := jetstream.RePublish{Source: s.subject("*.*.>"), Destination: copies + ".{{wildcard(2)}}.$1.>"}
		s.create(streamConfig{MaxMsgsPerSubject: 1, RePublish: &republish})
		sub := s.subscribe(s.conn(), copies+".>", "")
		s.fill("a.b.c.d", "other", "a.b.c.d")
		for _, want := range [][2]string{{"1", "0"}, {"3", "1"}} {
			m := s.next(sub)
			equal(s, "the copy", []string{m.Subject, string(m.Data)}, []string{copies + ".b.a.c.d", "m" + want[0]})
			m.Header.Del("Nats-Time-Stamp")
			equal(s, "its headers", m.Header, nats.Header{
				"Nats-Stream": {s.name}, "Nats-Subject": {s.subject("a.b.c.d")}, "Nats-Sequence": {want[0]}, "Nats-Last-Sequence": {want[1]},
			})
		}
		s.ok(s.update(streamConfig{RePublish: &jetstream.RePublish{Destination: copies + ".>", HeadersOnly: true}}))
		s.fill("x")
		m := s.next(sub)
		equal(s, "the copy", []string{m.Subject, string(m.Data), m.Header.Get("Nats-Msg-Size")}, []string{copies + "." + s.subject("x"), "", "2"})

		for _, destination := range []string{s.subject("again.>"), copies, copies + ".*.>", copies + ".$1.>", copies + "..>"} {
			s.refused(s.update(streamConfig{RePublish: &jetstream.RePublish{Source: ">", Destination: destination}}), 10052)
		}
		republish.Destination = copies + ".{{partition(3,1,2)}}.>"
		s.refusedByWeir(republishFunctions, s.update(streamConfig{RePublish: &republish}))
	}},
}
