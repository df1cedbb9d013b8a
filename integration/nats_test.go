package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

func (w *weir) jetStream() jetstream.JetStream {
	nc, err := nats.Connect(w.addr("nats"), nats.NoReconnect())
	must(w.t, err)
	w.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	must(w.t, err)
	return js
}

func TestNATSSharesSubjectsWithMQTTAndRESP(t *testing.T) {
	t.Parallel()
	w := startWeir(t, fourProtocols)
	nc, redis, device := w.jetStream().Conn(), w.dial(), w.resumeMQTT("device")
	answers, err := nc.SubscribeSync("answers.*")
	must(t, err)
	device.Subscribe("lamps/+", 1)
	redis.Expect("SUBSCRIBE lamps.7", `["subscribe" "lamps.7" :1]`)
	must(t, nc.PublishMsg(&nats.Msg{Subject: "lamps.7", Reply: "answers.1", Header: nats.Header{"By": {"ann"}}, Data: []byte("on?")}))
	redis.ExpectNext(`["message" "lamps.7" "on?"]`)
	asked := device.Take("lamps/7", "on?", 1).Properties
	expectEqual(t, "the properties", asked.User, []packets.User{{Key: "By", Value: "ann"}})
	device.PublishPacket(&packets.Publish{Topic: asked.ResponseTopic, Payload: []byte("yes"), QoS: 1})
	w.dial().Expect("PUBLISH answers.2 no", ":1")
	for _, want := range []string{"answers.1 yes", "answers.2 no"} {
		m, err := answers.NextMsg(time.Minute)
		must(t, err)
		expectEqual(t, "the answer", m.Subject+" "+string(m.Data), want)
	}
}

func TestJetStreamConsumerIsAGroupForAll(t *testing.T) {
	t.Parallel()
	w := startWeir(t, fourProtocols)
	js := w.jetStream()
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.>"}})
	must(t, err)
	_, err = js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{Durable: "eu", FilterSubject: "jobs.eu"})
	must(t, err)
	w.Kill()
	w.start()
	redis, device := w.dial(), mqtttest.Connect(t, w.addr("mqtt"), mqtttest.Options{})
	redis.Expect("PUBLISH jobs.us 1", ":0")
	device.Publish("jobs/eu", "2", 1)
	got := redis.Do("XREADGROUP", "GROUP", "eu", "redis", "STREAMS", "JOBS", ">").String()
	expectEqual(t, "the entries in "+got, []int{strings.Count(got, `"data"`), strings.Count(got, "jobs.eu")}, []int{1, 1})
	device.Subscribe("$share/eu/jobs/#", 1)
	device.Publish("jobs/us", "3", 0)
	redis.Expect("PUBLISH jobs.eu 4", ":1")
	device.Take("jobs/eu", "4", 1)
}
