package nats

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

func TestFirstRollupWithAnIDWaitsForTheIndex(t *testing.T) {
	s := start(t, "")
	stream := must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "s", Subjects: []string{"s.>"}, AllowRollup: true}))(t)
	entries := make([][][]byte, 70_000)
	for i := range entries {
		entries[i] = [][]byte{[]byte(core.SubjectField), fmt.Append(nil, "s.", i%1000)}
	}
	ask(s, func(tx *broker.Tx) ([]core.ID, error) { return tx.AppendAll("s", entries) })
	must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: "s.1", Header: nats.Header{"Nats-Rollup": {"sub"}}}, jetstream.WithMsgID("id")))(t)
	equal(t, must(stream.Info(s.ctx))(t).State.Msgs, 70_000-70+1)
}

func TestWriterCannotPurgeWhatKeepUnackedProtects(t *testing.T) {
	t.Parallel()
	b, ctx := adaptertest.Start(t, "adapters: ["+testItem+"]"+bucketUsers+"streams: {KV_mine: {retention: {max_entries: 9, keep_unacked: true}}}", Type), t.Context()
	as := func(user string) jetstream.JetStream {
		nc := must(nats.Connect(b.Addr(), nats.NoReconnect(), nats.UserInfo(user, "a long password")))(t)
		t.Cleanup(nc.Close)
		return must(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))(t)
	}
	ops, app := as("ops"), as("app")
	stream := must(ops.UpdateStream(ctx, jetstream.StreamConfig{Name: "KV_mine", Subjects: []string{"$KV.mine.>"}, AllowRollup: true, MaxMsgs: 9}))(t)
	must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "g"}))(t)
	must(app.Publish(ctx, "$KV.mine.k", nil))(t)
	_, err := app.PublishMsg(ctx, &nats.Msg{Subject: "$KV.mine.k", Header: nats.Header{"Nats-Rollup": {"sub"}}})
	equal(t, strings.Contains(fmt.Sprint(err), "keep_unacked"), true)
	err = must(app.Stream(ctx, "KV_mine"))(t).Purge(ctx, jetstream.WithPurgeSubject("$KV.mine.k"))
	equal(t, strings.Contains(fmt.Sprint(err), "permissions violation"), true)
	equal(t, must(stream.Info(ctx))(t).State.Msgs, 1)
}
