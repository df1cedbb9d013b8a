package bridges_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	firstSeed = flag.Uint64("bridges.seed", 1, "the first seed of TestEveryMessageIsAccountedFor")
	seeds     = flag.Uint64("bridges.seeds", 2, "how many seeds it tries")
	steps     = flag.Int("bridges.steps", 150, "how many steps it takes with each")
)

// TestEveryMessageIsAccountedFor sends messages both ways over both bridges, through cut and
// slow links, kills, restarts and streams that refuse entries. Each must end up stored,
// delivered, set aside, a dead letter, or reported against the limit that removed it.
func TestEveryMessageIsAccountedFor(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := &run{world: newWorld(t), rand: rand.New(rand.NewPCG(seed, 0)), stored: map[string][]string{}, added: map[string][]entry{}}
			oversized := r.rand.IntN(*steps)
			for i := range *steps {
				if r.step(); i == oversized {
					r.publishOversized()
				}
			}
			for _, link := range r.links {
				link.Throttle(0)
			}
			r.checkIn()
			r.checkOutToMQTT()
			r.checkOutToNATS()
		})
	}
}

// run is one seed's work. A message is known by its name, which ends its topic or starts its body.
type run struct {
	*world
	rand  *rand.Rand
	names int

	toMosquitto, toJetStream []string            // in order, so the latter's sequence numbers count from 1
	stored                   map[string][]string // by stream, what has been taken out of it
	added                    map[string][]entry
}

// entry is for an out route.
type entry struct {
	id, name string
	sendable bool
}

const overMaxBytes = "oversized"

func (r *run) name() string {
	r.names++
	return "m" + strconv.Itoa(r.names)
}

func (r *run) step() {
	switch n := r.rand.IntN(100); {
	case n < 60:
		send := []func(){r.publishMQTT, r.publishNATS, func() { r.add("to-mqtt") }, func() { r.add("to-nats") }}[n%4]
		for range 1 + r.rand.IntN(12) {
			send()
		}
	case n < 72:
		r.empty([]string{"from-mqtt", "from-nats"}[n%2])
	case n < 75:
		r.ok(r.redis.Do(r.t.Context(), "XSETID", []string{"from-mqtt", "from-nats"}[n%2], "18446744073709551615-18446744073709551615").Err())
	case n < 85:
		r.links[n%2].Cut()
	case n < 91:
		r.links[n%2].Throttle([]int64{0, 0, 200_000}[r.rand.IntN(3)])
	case n < 99:
		r.stop(n%2 == 0)
		if r.rand.IntN(3) == 0 {
			r.publishNATS()
			r.ok(must(r.js.Stream(r.t.Context(), "EVENTS")).Purge(r.t.Context(), jetstream.WithPurgeKeep(r.rand.Uint64N(5))))
		}
		r.start()
	default:
		r.restartRemotes()
	}
}

func (r *run) publishMQTT() {
	name := r.name()
	r.wait(r.device.Publish("in/"+name, 1, r.rand.IntN(10) == 0, []string{"x", "\x00\xff", strings.Repeat("x", 5000)}[r.rand.IntN(3)]))
	r.toMosquitto = append(r.toMosquitto, name)
}

func (r *run) publishNATS() {
	json := nats.Header{"Entry-Encoding": {"json"}}
	name, msg := r.name(), []*nats.Msg{
		{Data: []byte("x")}, {}, {Data: make([]byte, 5000)},
		{Header: nats.Header{"Status": {"503"}}}, {Header: nats.Header{"Status": {"408"}}},
		{Header: json, Data: []byte(`{"a":"b"}`)}, {Header: json, Data: []byte("{")}, {Header: json, Data: []byte(`{"_origin_stream":"s"}`)},
	}[r.rand.IntN(8)]
	msg.Subject = "events." + name
	must(r.js.PublishMsg(r.t.Context(), msg))
	r.toJetStream = append(r.toJetStream, name)
}

func (r *run) publishOversized() {
	r.wait(r.device.Publish("in/"+overMaxBytes, 1, false, make([]byte, 70_000)))
	must(r.js.Publish(r.t.Context(), "events."+overMaxBytes, make([]byte, 70_000)))
	r.toJetStream = append(r.toJetStream, overMaxBytes)
}

func (r *run) add(stream string) {
	e := entry{name: r.name()}
	subject, field, body := "out.x", "body", e.name
	switch n := r.rand.IntN(150); {
	case n < 5:
		field = "other"
	case n < 10 && stream == "to-mqtt":
		subject = "out.#"
	case n == 10:
		body += " " + strings.Repeat("x", remoteLimit)
	default:
		e.sendable = true
	}
	e.id = must(r.redis.XAdd(r.t.Context(), &redis.XAddArgs{Stream: stream, Values: []string{"_subject", subject, field, body, "name", e.name}}).Result())
	r.added[stream] = append(r.added[stream], e)
}

// empty takes all entries out of a stream, which makes room and resets its last ID.
func (r *run) empty(stream string) {
	tx := r.redis.TxPipeline()
	entries := tx.XRange(r.t.Context(), stream, "-", "+")
	tx.Del(r.t.Context(), stream)
	must(tx.Exec(r.t.Context()))
	for _, e := range entries.Val() {
		_, name, _ := strings.Cut(e.Values["_subject"].(string), ".")
		r.stored[stream] = append(r.stored[stream], name)
	}
}

var (
	reportedGap  = regexp.MustCompile(`removed messages before.* from=(\d+) to=(\d+)`)
	reportedDrop = regexp.MustCompile(`over a size limit.* topic=(\S+) .*max_bytes`)
)

func (r *run) checkIn() {
	r.wait(r.device.Publish("in/end", 1, false, "x"))
	must(r.js.Publish(r.t.Context(), "events.end", nil))
	for _, stream := range []string{"from-mqtt", "from-nats"} {
		testserver.Eventually(r.t, "the last message in "+stream, func() bool {
			r.empty(stream)
			return slices.Contains(r.stored[stream], "end")
		})
	}
	dropped, removed := map[string]bool{}, map[int]bool{}
	for _, match := range reportedDrop.FindAllStringSubmatch(r.log(), -1) {
		dropped[match[1]] = true
	}
	for _, match := range reportedGap.FindAllStringSubmatch(r.log(), -1) {
		for seq := must(strconv.Atoi(match[1])); seq <= must(strconv.Atoi(match[2])); seq++ {
			removed[seq] = true
		}
	}
	for _, name := range r.toMosquitto {
		if !slices.Contains(r.stored["from-mqtt"], name) {
			r.t.Errorf("%s from Mosquitto was never stored", name)
		}
	}
	if !dropped["in/"+overMaxBytes] {
		r.t.Error("the message from Mosquitto that is over max_bytes was not reported")
	}
	var want []string
	for i, name := range r.toJetStream {
		if !removed[i+1] && !dropped["events."+name] {
			want = append(want, name)
		}
	}
	if got := r.stored["from-nats"]; !slices.Equal(got, append(want, "end")) {
		r.t.Errorf("stored from JetStream:\n%v\nwant each that was not reported, once and in order:\n%v", got, want)
	}
	r.t.Logf("%d messages from Mosquitto, and %d from JetStream of which %d were purged", len(r.toMosquitto), len(r.toJetStream), len(removed))
}

func (r *run) namesIn(stream string) (names []string) {
	for _, e := range must(r.redis.XRange(r.t.Context(), stream, "-", "+").Result()) {
		names = append(names, e.Values["name"].(string))
	}
	return names
}

func (r *run) checkOutToMQTT() {
	testserver.Eventually(r.t, "to-mqtt to be empty", func() bool { return len(r.namesIn("to-mqtt")) == 0 })
	var delivered sync.Map
	r.wait(r.device.Publish("out/end", 1, false, "end"))
	r.dialMosquitto("sink", func(_ mqtt.Client, m mqtt.Message) { delivered.Store(string(m.Payload()), true) })
	testserver.Eventually(r.t, "what Mosquitto was sent", func() bool { _, ok := delivered.Load("end"); return ok })
	dead := r.namesIn("dead")
	for _, e := range r.added["to-mqtt"] {
		// Three cuts in a row make a sound entry a dead letter too.
		if _, ok := delivered.Load(e.name); (!ok || !e.sendable) && !slices.Contains(dead, e.name) {
			r.t.Errorf("%s (%s) is neither at Mosquitto nor a dead letter", e.name, e.id)
		}
	}
	r.t.Logf("%d entries for Mosquitto, of which %d are dead letters", len(r.added["to-mqtt"]), len(dead))
}

func (r *run) checkOutToNATS() {
	var sendable, unsendable, got []string
	for _, e := range r.added["to-nats"] {
		if e.sendable {
			sendable = append(sendable, e.name)
		} else {
			unsendable = append(unsendable, e.name)
		}
	}
	testserver.Eventually(r.t, "only the unsendable entries in to-nats", func() bool { return slices.Equal(r.namesIn("to-nats"), unsendable) })
	orders := must(r.js.Stream(r.t.Context(), "ORDERS"))
	for seq := range orders.CachedInfo().State.LastSeq {
		got = append(got, string(must(orders.GetMsg(r.t.Context(), seq+1)).Data))
	}
	if !slices.Equal(got, sendable) {
		r.t.Errorf("JetStream has\n%v\nwant each once and in order:\n%v", got, sendable)
	}
	r.t.Logf("%d entries for JetStream, of which %d are set aside", len(r.added["to-nats"]), len(unsendable))
}
