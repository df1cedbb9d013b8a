package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	keptSeed  = flag.Uint64("kept.seed", 1, "the first seed of TestAcceptedMessagesAreAccountedFor")
	keptSeeds = flag.Uint64("kept.seeds", 3, "how many seeds it runs")
)

// keptConfig has a stream for each way in which entries may leave.
const keptConfig = `adapters:
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: mqtt, listen: "127.0.0.1:0"}
  - {type: nats, listen: "127.0.0.1:0"}
  - {type: mqtt-bridge, name: plant, client_id: %[3]s, url: "tcp://%[1]s", in: [{topic: "%[3]s/#", stream: inbound}]}
  - {type: nats-bridge, name: hq, url: "nats://%[2]s", out: [{stream: outbound, subject: %[3]s, jetstream: true, payload_field: data}]}
memory: 16KiB
streams:
  queue: {subjects: [queue.>], retention: {drop_acked: true}}
  guarded: {retention: {keep_unacked: true, max_age: 20ms}, groups: {g: {ack_wait: 30ms, max_deliveries: 2}}}
  capped: {retention: {max_entries: 8}, groups: {g: {ack_wait: 30ms, max_deliveries: 3, max_pending: 4, dead_letter: dead}}}
  aged: {retention: {max_age: 1h}}
  inbound: {retention: {drop_acked: true, max_entries: 4, when_full: refuse}, groups: {g: {ack_wait: 30ms}}}
  outbound: {retention: {drop_acked: true}}
`

// keeper is one run: a Weir with its two remotes, and what they owe.
type keeper struct {
	*testing.T
	random *rand.Rand
	ledger checker.Ledger
	name   string // of the run, on the remotes

	weir      *weir
	resp      *resptest.Conn
	mqtt      *mqtttest.Conn
	js        jetstream.JetStream
	mosquitto *mqtttest.Conn
	remote    jetstream.Stream

	serial   int
	values   map[[2]string]string // by stream and ID, where a client was told both
	sessions []string             // that have subscribed
}

func jetStreamAt(t testing.TB, addr string) jetstream.JetStream {
	nc, err := nats.Connect(addr, nats.NoReconnect())
	must(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	must(t, err)
	return js
}

func (k *keeper) connect() {
	k.resp, k.js = k.weir.dial(), jetStreamAt(k, k.weir.addr("nats"))
	k.mqtt = mqtttest.Connect(k, k.weir.addr("mqtt"), mqtttest.Options{ClientID: "publisher"})
}

// settleStored settles what the streams, the dead-letter stream and the remote have now.
func (k *keeper) settleStored() {
	for _, stream := range []string{"queue", "guarded", "capped", "aged", "inbound", "outbound", "dead"} {
		for _, entry := range k.resp.Do("XRANGE", stream, "-", "+").Items {
			switch fields := entry.Items[1]; {
			case stream != "dead":
				k.ledger.Settle(stream, valueOf(fields), checker.Stored)
			case fields.Get("data") != nil:
				k.ledger.Settle(fields.Get("_origin_stream").Text, valueOf(fields), checker.DeadLettered)
			default:
				origin := fields.Get("_origin_stream").Text
				k.ledger.Settle(origin, k.values[[2]string{origin, fields.Get("_origin_id").Text}], checker.DeadLettered)
			}
		}
	}
	info, err := k.remote.Info(k.Context())
	must(k, err)
	for sequence := range info.State.LastSeq {
		m, err := k.remote.GetMsg(k.Context(), sequence+1)
		must(k, err)
		k.ledger.Settle("outbound", string(m.Data), checker.Acked)
	}
}

func valueOf(fields resptest.Value) string {
	if data := fields.Get("data"); data != nil {
		return data.Text
	}
	return fields.Get("other").Text
}

// finish lets every debt that can be paid be paid, and then verifies the ledger.
func (k *keeper) finish() {
	for _, session := range k.sessions {
		c := k.resume(session)
		for k.ledger.Open(session) > 0 {
			k.take(c, session, c.ReceivePublish())
		}
	}
	testserver.Eventually(k, "the bridge to bring in all that the remote accepted", func() bool {
		k.work("inbound", "g", true)
		return k.ledger.Open("inbound") == 0
	})
	var group resptest.Value
	testserver.Eventually(k, "the entries that were trimmed while pending to become dead letters", func() bool {
		k.work("capped", "g", true)
		group = k.resp.Do("WEIR.INFO", "capped").Get("groups").Items[0]
		return group.Get("pending").Text == "0"
	})
	k.settleStored()
	limits := map[string]int{}
	if count := group.Get("trimmed_unread"); count != nil {
		limits["capped"], _ = strconv.Atoi(count.Text)
	}
	must(k, k.ledger.Verify(limits))
	for _, fate := range []checker.Fate{checker.Stored, checker.Acked, checker.DeadLettered} {
		if k.Logf("%d %s", k.ledger.Count(fate), fate); k.ledger.Count(fate) == 0 {
			k.Errorf("no message was %s", fate)
		}
	}
}

// TestAcceptedMessagesAreAccountedFor does random work under every kind of retention, with
// groups that come and go, MQTT sessions, both bridges and kills. In the end every message
// that was accepted must be stored, acknowledged, a dead letter, or counted by a limit.
func TestAcceptedMessagesAreAccountedFor(t *testing.T) {
	mosquitto, natsServer := testserver.StartMosquitto(t), testserver.StartNATS(t)
	for seed := *keptSeed; seed < *keptSeed+*keptSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			k := &keeper{T: t, random: rand.New(rand.NewPCG(seed, 0)), name: fmt.Sprint("run", seed), values: map[[2]string]string{}}
			var err error
			k.remote, err = jetStreamAt(t, natsServer.Addr).CreateStream(t.Context(), jetstream.StreamConfig{Name: k.name})
			must(t, err)
			k.mosquitto = mqtttest.Connect(t, mosquitto.Addr, mqtttest.Options{ClientID: "device"})
			k.weir = startWeir(t, fmt.Sprintf(keptConfig, mosquitto.Addr, natsServer.Addr, k.name))
			testserver.Eventually(t, "both bridges", func() bool { return strings.Count(k.weir.Output(), "bridge connected") >= 2 })
			k.connect()
			for range 1200 {
				k.step()
			}
			k.finish()
		})
	}
}
