package mqtt

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random test")
	seeds     = flag.Uint64("seeds", 4, "how many seeds the random test tries")
)

const jobShare = "$share/g/jobs"

var (
	randomTopics  = []string{"t/a", "t/a", "t/b", "t/stored", "u", "jobs"}
	randomFilters = []string{"t/a", "t/b", "t/+", "t/#", "u", jobShare}
)

// Clients do random work beside a model of what each is owed. Each message must come in
// order, come again under its packet ID until it is acknowledged, and never after that.
func TestEveryMessageReachesWhoeverItIsOwedTo(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := world{
				site:   start(t, "", "memory: 64KiB\nsync: 1s\nstreams: {stored: {subjects: [t.stored]}}"),
				random: rand.New(rand.NewPCG(seed, 0)), jobs: map[int]bool{},
			}
			for i := range 5 {
				w.devices = append(w.devices, &device{id: fmt.Sprint("device", i), subs: map[string]subscribed{}})
			}
			for range 600 {
				w.step(w.devices[w.random.IntN(len(w.devices))])
			}
			w.finish()
		})
	}
}

type world struct {
	site
	random    *rand.Rand
	devices   []*device
	published int
	jobs      map[int]bool // that the share has accepted and no member has acknowledged
}

type device struct {
	id   string
	conn *mqtttest.Conn // nil while it is offline
	subs map[string]subscribed
	owed []owed // in order, until each is acknowledged
	seen int    // how many of owed this connection has had
	held []*mqtttest.Message
}

type subscribed struct {
	packets.SubOptions
	id int
}

type owed struct {
	number   int
	qos      byte
	ids      []int
	packetID uint16 // once it has come
}

func (w *world) step(d *device) {
	filter := randomFilters[w.random.IntN(len(randomFilters))]
	switch n := w.random.IntN(100); {
	case n == 0:
		w.restart()
	case d.conn == nil:
		if n < 40 {
			w.reconnect(d, n > 1)
		}
	case n < 35:
		for range 1 + w.random.IntN(4) {
			w.publish(d)
		}
	case n < 50:
		o := packets.SubOptions{Topic: filter, QoS: byte(1 + w.random.IntN(2)), NoLocal: w.random.IntN(4) == 0}
		if filter == jobShare {
			o.QoS, o.NoLocal = 1, false
		}
		d.subs[filter] = subscribed{o, max(w.random.IntN(6)-3, 0)}
		d.conn.SubscribeWith(o, d.subs[filter].id)
	case n < 58:
		delete(d.subs, filter)
		d.conn.Unsubscribe(filter)
	case n < 62:
		w.reconnect(d, true) // a takeover
	case n < 70:
		[]func(){d.conn.Drop, d.conn.Disconnect}[n%2]()
		d.conn = nil
	default:
		for _, m := range d.conn.Drain() {
			w.receive(d, m)
		}
		for range w.random.IntN(len(d.held) + 1) {
			w.ack(d, w.random.IntN(len(d.held)))
		}
	}
}

// restart closes the clients' sockets first, for which the broker would otherwise wait.
func (w *world) restart() {
	for _, d := range w.devices {
		if d.conn != nil {
			_ = d.conn.Close()
			d.conn = nil
		}
	}
	w.Restart()
}

func (w *world) reconnect(d *device, resume bool) {
	window := uint16(1 + w.random.IntN(12))
	d.conn = w.with(mqtttest.Options{ClientID: d.id, Resume: resume, SessionExpiry: 3600, Properties: packets.Properties{ReceiveMaximum: &window}})
	if d.seen, d.held = 0, nil; !resume {
		d.subs, d.owed = map[string]subscribed{}, nil
	}
}

func (w *world) publish(from *device) {
	w.published++
	topic, qos := randomTopics[w.random.IntN(len(randomTopics))], byte(1+w.random.IntN(2))
	padding := strings.Repeat(" ", []int{0, 0, 100, 30_000}[w.random.IntN(4)])
	if code := from.conn.Publish(topic, strconv.Itoa(w.published)+padding, qos); code >= 0x80 {
		w.t.Fatalf("message %d was refused with %#x", w.published, code)
	}
	for _, d := range w.devices {
		due := owed{number: w.published}
		for filter, sub := range d.subs {
			if filter == jobShare && topic == "jobs" {
				w.jobs[w.published] = true
			} else if mqtttopic.Match(filter, topic) && (!sub.NoLocal || d != from) {
				if due.qos = max(due.qos, min(qos, sub.QoS)); sub.id != 0 && !slices.Contains(due.ids, sub.id) {
					due.ids = append(due.ids, sub.id)
				}
			}
		}
		if slices.Sort(due.ids); due.qos > 0 {
			d.owed = append(d.owed, due)
		}
	}
}

func numberOf(m *mqtttest.Message) int {
	n, _ := strconv.Atoi(strings.TrimSpace(string(m.Payload)))
	return n
}

func (w *world) receive(d *device, m *mqtttest.Message) {
	if d.held = append(d.held, m); m.Topic == "jobs" {
		return
	} else if d.seen == len(d.owed) {
		w.t.Fatalf("%s is owed nothing more, and got %s", d.id, m)
	}
	due := &d.owed[d.seen]
	if numberOf(m) != due.number || m.QoS != due.qos || !slices.Equal(m.SubscriptionIDs, due.ids) || due.packetID != 0 && (m.PacketID != due.packetID || !m.Duplicate) {
		w.t.Fatalf("%s got %s with the identifiers %v, want %+v", d.id, m, m.SubscriptionIDs, *due)
	}
	due.packetID, d.seen = m.PacketID, d.seen+1
}

func (w *world) ack(d *device, i int) {
	m := d.held[i]
	d.held = slices.Delete(d.held, i, i+1)
	d.conn.Ack(m)
	d.conn.Ping()
	if n := numberOf(m); m.Topic != "jobs" {
		d.owed, d.seen = slices.DeleteFunc(d.owed, func(due owed) bool { return due.number == n }), d.seen-1
	} else if !w.jobs[n] {
		w.t.Fatalf("%s had job %d, which another member has acknowledged", d.id, n)
	} else {
		delete(w.jobs, n)
	}
}

// finish has each device in turn take all that it is owed, and the last one the jobs too.
func (w *world) finish() {
	w.restart()
	owedInAll := int64(0)
	for _, d := range w.devices {
		owedInAll += int64(len(d.owed))
	}
	equal(w.t, w.backlog("mqtt_session_backlog_messages"), owedInAll)
	equal(w.t, w.backlog("mqtt_share_backlog_messages"), int64(len(w.jobs)))
	for i, d := range w.devices {
		w.reconnect(d, true)
		last := i == len(w.devices)-1
		if last {
			d.conn.Subscribe(jobShare, 1)
		}
		for len(d.owed) > 0 || last && len(w.jobs) > 0 {
			w.receive(d, d.conn.ReceivePublish())
			w.ack(d, 0)
		}
		d.conn.Disconnect()
	}
	w.untilQueued(0)
	equal(w.t, w.counter("mqtt_dropped_messages")+w.counter("mqtt_overflow_messages"), 0)
	for _, d := range w.devices {
		w.connect(d.id).Disconnect()
	}
	w.expectNothingStored()
}
