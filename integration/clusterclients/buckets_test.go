package clusterclients

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func jetStreamOf(t *testing.T, n *clustertest.Node) jetstream.JetStream {
	nc, err := nats.Connect(n.Addr("nats"), nats.NoReconnect(), nats.Timeout(time.Minute))
	must(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	must(t, err)
	return js
}

func TestBucketsSurviveAFailover(t *testing.T) {
	testserver.SkipIfShort(t)
	c, ctx := prepare(t, "", "nats"), t.Context()
	c.StartAll()
	leader := c.Leader()
	js := jetStreamOf(t, c.Others(leader)[0])

	config := jetstream.KeyValueConfig{Bucket: "b", History: 2, Replicas: 5, Storage: jetstream.MemoryStorage, LimitMarkerTTL: time.Second}
	_, err := js.CreateKeyValue(ctx, config)
	expectContains(t, fmt.Sprint(err), "num_replicas is 5, and Weir keeps one copy on each of its 3 nodes")
	config.Replicas = 3
	kv, err := js.CreateKeyValue(ctx, config)
	must(t, err)
	for i := range 3 {
		_, err = kv.PutString(ctx, "k", fmt.Sprint("v", i))
		must(t, err)
	}
	store, err := js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: "o", Replicas: 3})
	must(t, err)
	_, err = store.PutString(ctx, "file", "content")
	must(t, err)
	must(t, store.Seal(ctx))
	_, err = kv.Create(ctx, "lease", nil, jetstream.KeyTTL(time.Second))
	must(t, err)

	leader.Kill()
	follower := c.Others(leader, c.Leader())[0]
	js = jetStreamOf(t, follower)
	kv, err = js.CreateKeyValue(ctx, config) // as an application does at each start
	must(t, err)
	_, err = kv.Update(ctx, "k", []byte("v3"), 3)
	must(t, err)
	history, err := kv.History(ctx, "k")
	must(t, err)
	expectContains(t, fmt.Sprintf("%d: %s %s", len(history), history[0].Value(), history[len(history)-1].Value()), "2: v2 v3")
	testserver.Eventually(t, "the lease to expire", func() bool {
		_, err := kv.Create(ctx, "lease", nil)
		return err == nil
	})
	store, err = js.ObjectStore(ctx, "o")
	must(t, err)
	content, err := store.GetString(ctx, "file")
	must(t, err)
	expectContains(t, content, "content")
	expectContains(t, follower.Dial().Do("XTRIM", "OBJ_o", "MAXLEN", "0").String(), "is sealed")
}
