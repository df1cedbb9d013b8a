package nats

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
)

func TestADomainIsASecondNameWithTheSameRights(t *testing.T) {
	t.Parallel()
	// The clients use the listener that does not set the domain.
	b, ctx := adaptertest.Start(t, "adapters: ["+testItem+`, {type: nats, listen: "127.0.0.1:0", domain: hub}]`+bucketUsers, Type), t.Context()
	refusals := make(chan error, 1)
	as := func(user, domain string) jetstream.JetStream {
		nc := must(nats.Connect(b.Addr(), nats.NoReconnect(), nats.UserInfo(user, "a long password"),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))(t)
		t.Cleanup(nc.Close)
		return must(jetstream.NewWithDomain(nc, domain, jetstream.WithDefaultTimeout(patience)))(t)
	}
	ops, app := as("ops", "hub"), as("app", "hub")
	equal(t, ops.Conn().ConnectedDomain(), "hub")
	equal(t, must(ops.AccountInfo(ctx))(t).Domain, "hub")
	stream := must(ops.CreateStream(ctx, jetstream.StreamConfig{Name: "jobs"}))(t)
	equal(t, stream.CachedInfo().Domain, "hub")
	for _, duplicate := range []bool{false, true} {
		ack := must(ops.Publish(ctx, "jobs", []byte("job"), jetstream.WithMsgID("1")))(t)
		equal(t, *ack, jetstream.PubAck{Stream: "jobs", Sequence: 1, Domain: "hub", Duplicate: duplicate})
	}
	advisories := must(ops.Conn().SubscribeSync("$JS.EVENT.>"))(t)
	worker := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "w"}))(t)
	equal(t, must(worker.Next(jetstream.FetchMaxWait(patience)))(t).Term(), nil)
	var advisory struct{ Domain string }
	equal(t, json.Unmarshal(must(advisories.NextMsg(patience))(t).Data, &advisory), nil)
	equal(t, advisory.Domain, "hub")

	for _, name := range []string{"mine", "theirs"} {
		must(ops.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name}))(t)
	}
	kv := must(app.KeyValue(ctx, "mine"))(t)
	must(kv.PutString(ctx, "k", "v"))(t)
	equal(t, string(must(kv.Get(ctx, "k"))(t).Value()), "v")
	equal(t, must(kv.Keys(ctx))(t), []string{"k"})
	equal(t, strings.Contains(fmt.Sprint(app.DeleteKeyValue(ctx, "mine")), "permissions violation"), true)
	equal(t, app.Conn().Publish("$JS.hub.API.$KV.theirs.k", nil), nil)
	equal(t, app.Conn().Flush(), nil)
	equal(t, must(ops.Stream(ctx, "KV_theirs"))(t).CachedInfo().State.Msgs, 0)
	equal(t, strings.Contains((<-refusals).Error(), `"$KV.theirs.k"`), true)

	must(ops.Conn().Request("$JS.API.INFO", nil, patience))(t)
	for _, subject := range []string{"$JS.leaf.API.INFO", "$JS.hubs.API.INFO", "$JS.hub.API.INFO.x", "$JS.hub.API.jobs"} {
		_, err := ops.Conn().Request(subject, nil, patience)
		equal(t, err, nats.ErrNoResponders)
	}
}

func TestBadDomains(t *testing.T) {
	t.Parallel()
	for domain, want := range map[string]string{
		"a.b": "without whitespace", "a b": "without whitespace", "*": "without whitespace", "ACK": "$JS.ACK",
		strings.Repeat("x", 256): "at most 255", "leaf": `another nats listener has "hub"`,
	} {
		cfg := must(config.Parse(fmt.Appendf(nil, "adapters: [{type: nats, domain: hub}, {type: nats, domain: %q}]", domain), "broker.yaml"))(t)
		if _, err := newAdapter(cfg, cfg.Adapters[1]); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the domain %q: got %v, want %q", domain, err, want)
		}
	}
}
