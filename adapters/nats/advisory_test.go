package nats

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (s *site) stored(stream string) uint64 {
	return ask(s, func(tx *broker.Tx) (core.StreamInfo, error) { return tx.Stream(stream) }).NextOrdinal - 1
}

// giveUp makes the group g give up the last entry of a stream.
func (s *site) giveUp(stream string) {
	ask(s, func(tx *broker.Tx) (core.Settled, error) {
		info, _ := tx.Stream(stream)
		return tx.GiveUp(stream, "g", []core.ID{info.LastID}, "", false)
	})
}

func TestAMessageWhoseAdvisoryIsRefusedIsKept(t *testing.T) {
	s := start(t, "")
	failed := must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "failed", Subjects: []string{"$JS.EVENT.>"}, MaxMsgs: 1, Discard: jetstream.DiscardNew}))(t)
	jobs := must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "jobs", Retention: jetstream.WorkQueuePolicy}))(t)
	c := must(jobs.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: "g", MaxDeliver: 1}))(t)
	for _, payload := range []string{"advised", "terminated", "exhausted"} {
		must(s.js.Publish(s.ctx, "jobs", []byte(payload)))(t)
	}
	equal(t, s.next(c, "advised").Term(), nil)
	equal(t, s.next(c, "terminated").Term(), nil)
	equal(t, s.next(c, "exhausted").Nak(), nil)
	equal(t, must(failed.Info(s.ctx))(t).State.Msgs, 1)
	equal(t, ask(s, func(tx *broker.Tx) (int64, error) { return tx.Counters()["nats_refused_messages"], nil }), 2)

	s.restart()
	g := ask(s, func(tx *broker.Tx) (core.GroupInfo, error) { return tx.Group("jobs", "g") })
	state := must(s.js.Stream(s.ctx, "jobs"))(t).CachedInfo().State
	equal(t, []int64{int64(g.Pending), g.Abandoned, int64(state.Msgs), int64(state.FirstSeq)}, []int64{0, 2, 2, 2})
}

func TestAStreamThatCapturesEverythingStoresNoAdvisory(t *testing.T) {
	s := start(t, `streams: {orders: {groups: {g: {}}}, all: {subjects: [">"]}}`)
	sub := s.listen("$JS.EVENT.>", "")
	s.add("orders", core.ID{}, "data", "job")
	s.giveUp("orders")
	equal(t, must(sub.NextMsg(patience))(t).Subject, "$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.orders.g")
	equal(t, s.stored("all"), 0)
}

func TestAdvisoriesCannotGoRoundThroughADeadLetterStream(t *testing.T) {
	s := start(t, `streams:
  orders: {groups: {g: {}}}
  events: {subjects: [$JS.EVENT.>], groups: {g: {dead_letter: dead}}}
  dead: {groups: {g: {}}}`)
	s.add("orders", core.ID{}, "data", "job")
	for _, stream := range []string{"orders", "events", "dead"} {
		s.giveUp(stream)
	}
	equal(t, []uint64{s.stored("events"), s.stored("dead")}, []uint64{1, 1})
}
