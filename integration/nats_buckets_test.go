package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

func TestABucketKeepsItsPromisesOnEveryProtocol(t *testing.T) {
	t.Parallel()
	w, ctx := startWeir(t, fourProtocols), t.Context()
	republish := &jetstream.RePublish{Source: "$KV.cfg.>", Destination: "changed.>"}
	kv, err := w.jetStream().CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "cfg", History: 2, Storage: jetstream.MemoryStorage, RePublish: republish})
	must(t, err)
	_, err = kv.PutString(ctx, "colour", "nats")
	must(t, err)
	w.Kill()
	w.start()

	js, redis := w.jetStream(), w.dial()
	changes, err := js.Conn().SubscribeSync("changed.>")
	must(t, err)
	kv, err = js.KeyValue(ctx, "cfg")
	must(t, err)
	redis.Expect("PUBLISH $KV.cfg.colour publish", ":0")
	redis.Do("XADD", "KV_cfg", "*", "_subject", "$KV.cfg.colour", "data", "xadd")
	for i, want := range []string{"publish", "xadd"} {
		m, err := changes.NextMsg(time.Minute)
		must(t, err)
		expectEqual(t, "the change", fmt.Sprintf("%s %s %s", m.Subject, m.Data, m.Header.Get("Nats-Last-Sequence")), fmt.Sprintf("changed.colour %s %d", want, i+1))
	}
	redis.Expect("XLEN KV_cfg", ":2")
	entry, err := kv.Get(ctx, "colour")
	must(t, err)
	expectEqual(t, "the value", fmt.Sprintf("%d %s", entry.Revision(), entry.Value()), "3 xadd")

	config := jetstream.StreamConfig{Name: "final", Subjects: []string{"final.>"}}
	_, err = js.CreateStream(ctx, config)
	must(t, err)
	device := mqtttest.Connect(t, w.addr("mqtt"), mqtttest.Options{})
	device.Publish("final/a", "kept", 1)
	config.Sealed = true
	_, err = js.UpdateStream(ctx, config)
	must(t, err)
	w.Kill()
	w.start()
	redis = w.dial()
	for _, command := range []string{"XADD final * f v", "PUBLISH final.a x", "XTRIM final MAXLEN 0", "XDEL final 1-0", "WEIR.DELAY final 1 f v", "WEIR.RETENTION SET final max_age 1"} {
		reply := redis.Do(strings.Fields(command)...).String()
		expectEqual(t, command+" is refused, with "+reply, strings.Contains(reply, "is sealed"), true)
	}
	redis.Expect("XLEN final", ":1")
}
