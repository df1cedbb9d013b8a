package nats

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var unsupported = []scenario{
	{"a stream with", func(s *scene) {
		s.fill()
		for _, setting := range []struct {
			name       string
			difference difference
			config     streamConfig
		}{
			{"a mirror", mirrors, streamConfig{Mirror: &jetstream.StreamSource{Name: s.name}}},
			{"sources", sources, streamConfig{Sources: []*jetstream.StreamSource{{Name: s.name}}}},
			{"a transform", subjectTransforms, streamConfig{SubjectTransform: &jetstream.SubjectTransformConfig{Source: ">", Destination: "x.>"}}},
		} {
			s.run(setting.name, func(s *scene) {
				setting.config.Name = s.name
				refused := s.refusedByWeir(setting.difference, errorOf(s.js().CreateStream(s.ctx, setting.config)))
				equal(s, "the stream is missing", errorOf(s.js().Stream(s.ctx, s.name)) != nil, refused)
			})
		}
	}},
	{"a consumer with", func(s *scene) {
		for _, setting := range []struct {
			name       string
			difference difference
			config     consumerConfig
		}{
			{"replay original", replayOriginal, consumerConfig{ReplayPolicy: jetstream.ReplayOriginalPolicy}},
			{"priority groups", priorityGroups, consumerConfig{PriorityPolicy: jetstream.PriorityPolicyOverflow, PriorityGroups: []string{"a"}}},
		} {
			s.run(setting.name, func(s *scene) {
				s.fill()
				setting.config.Durable, setting.config.FilterSubject = "c", s.subject("*")
				refused := s.refusedByWeir(setting.difference, errorOf(s.stream.CreateConsumer(s.ctx, setting.config)))
				equal(s, "the consumer is missing", s.info().State.Consumers == 0, refused)
			})
		}
	}},
	{"a snapshot", func(s *scene) {
		s.fill("a")
		inbox := s.subscribe(s.conn(), nats.NewInbox(), "")
		if !s.refusedByWeir(snapshots, s.api("STREAM.SNAPSHOT."+s.name, `{"deliver_subject":"`+inbox.Subject+`"}`).err()) {
			equal(s, "the first chunk has data", len(s.next(inbox).Data) > 0, true)
		}
	}},
	{"batches", func(s *scene) {
		s.create(streamConfig{AllowDirect: true, AllowAtomicPublish: true, AllowBatchPublish: true})
		got, on := settings(s.stream), either(s, answeredOff, false, true)
		equal(s, "the settings", []bool{got.AllowDirect, got.AllowAtomicPublish, got.AllowBatchPublish}, []bool{true, on, on})
		s.fill("a")
		equal(s, "the payload", string(must(s.stream.GetMsg(s.ctx, 1))(s).Data), "m1")
		s.create(streamConfig{AllowDirect: true, AllowAtomicPublish: true, AllowBatchPublish: true})
	}},
}
