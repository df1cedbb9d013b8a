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
			{"republish", republish, streamConfig{RePublish: &jetstream.RePublish{Source: ">", Destination: unique("copy") + ".>"}}},
			{"a transform", subjectTransforms, streamConfig{SubjectTransform: &jetstream.SubjectTransformConfig{Source: ">", Destination: "x.>"}}},
			{"memory storage", memoryStorage, streamConfig{Storage: jetstream.MemoryStorage}},
			{"max_msgs_per_subject", perSubjectLimit, streamConfig{MaxMsgsPerSubject: 1}},
			{"compression", compression, streamConfig{Compression: jetstream.S2Compression}},
			{"rollup", rollup, streamConfig{AllowRollup: true}},
			{"TTLs", messageTTL, streamConfig{AllowMsgTTL: true}},
			{"first_seq", firstSequence, streamConfig{FirstSeq: 100}},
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
	{"replicas", func(s *scene) {
		err := errorOf(s.js().CreateStream(s.ctx, s.own(streamConfig{Replicas: 3})))
		s.contains("the description", s.apiError(err).Description, either(s, replicas, "not supported by Weir", "non-clustered mode"))
	}},
	{"sealing", func(s *scene) {
		s.fill()
		refused := s.refusedByWeir(sealed, errorOf(s.js().UpdateStream(s.ctx, s.own(streamConfig{Sealed: true}))))
		equal(s, "sealed", s.info().Config.Sealed, !refused)
	}},
	{"a key-value bucket", func(s *scene) {
		bucket, err := s.js().CreateKeyValue(s.ctx, jetstream.KeyValueConfig{Bucket: s.name})
		if !s.refusedByWeir(keyValue, err) {
			equal(s, "the revision", must(bucket.PutString(s.ctx, "k", "v"))(s), 1)
		}
	}},
	{"an object store", func(s *scene) {
		store, err := s.js().CreateObjectStore(s.ctx, jetstream.ObjectStoreConfig{Bucket: s.name})
		if !s.refusedByWeir(objectStore, err) {
			equal(s, "the size", must(store.PutString(s.ctx, "k", "abc"))(s).Size, 3)
		}
	}},
	{"a snapshot", func(s *scene) {
		s.fill("a")
		inbox := s.subscribe(s.conn(), nats.NewInbox(), "")
		if !s.refusedByWeir(snapshots, s.api("STREAM.SNAPSHOT."+s.name, `{"deliver_subject":"`+inbox.Subject+`"}`).err()) {
			equal(s, "the first chunk has data", len(s.next(inbox).Data) > 0, true)
		}
	}},
	{"a TTL or rollup header is refused by a stream that does not allow it", func(s *scene) {
		s.fill("a")
		for name, value := range map[string]string{jetstream.MsgTTLHeader: "1h", jetstream.MsgRollup: jetstream.MsgRollupAll} {
			err := errorOf(s.js().PublishMsg(s.ctx, &nats.Msg{Subject: s.subject("a"), Header: nats.Header{name: {value}}}))
			want := either(s, messageTTL, "not supported by Weir", "TTL is disabled")
			if name == jetstream.MsgRollup {
				want = either(s, rollup, "not supported by Weir", "rollup not permitted")
			}
			s.contains("the description", s.apiError(err).Description, want)
		}
		s.holds(1, 1, 1)
	}},
	{"direct gets and batches", func(s *scene) {
		s.create(streamConfig{AllowDirect: true, AllowAtomicPublish: true, AllowBatchPublish: true})
		got, on := settings(s.stream), either(s, answeredOff, false, true)
		equal(s, "the settings", []bool{got.AllowDirect, got.AllowAtomicPublish, got.AllowBatchPublish}, []bool{on, on, on})
		s.fill("a")
		equal(s, "the payload", string(must(s.stream.GetMsg(s.ctx, 1))(s).Data), "m1")
		s.create(streamConfig{AllowDirect: true, AllowAtomicPublish: true, AllowBatchPublish: true})
	}},
}
