package diagnosis

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestOneKilledWorkerAmongManyComesFirst(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		var workers []machine
		for i := range 200 {
			n.fill(fmt.Sprint("s", i), 1)
			workers = append(workers, n.work(fmt.Sprint("s", i), "w", 1, 0))
		}
		pass(2 * time.Minute)
		n.expect("")

		workers[77].Kill()
		pass(3 * time.Second)
		n.expect("", "warning no_active_members s77")
		n.fill("s77", 5)
		n.fill("unused", 50)
		f := n.expect("", "critical no_active_members s77", "critical no_members unused")[0]
		equal(t, []any{f.Members, f.Count}, "[[w] 5]")
		n.expect("?limit=1", "critical no_active_members s77")
		n.expect("?stream=s1", "ok caught_up s1")

		n.work("s77", "w", 1, 0)
		pass(time.Second)
		n.expect("?stream=s77&group=g", "ok caught_up s77")
	})
}

func TestWorkerThatDiesHoldingEntriesIsNamed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.fill("s", 30)
		holder := n.work("s", "it's", 100, 5*time.Minute)
		pass(45 * time.Second)
		n.expect("?stream=s", "ok working s")
		pass(30 * time.Second)
		n.expect("", "warning old_pending s")

		holder.Kill()
		pass(time.Second)
		f := n.expect("", "critical no_active_members s")[0]
		equal(t, f.Members, "[it's]")
		contains(t, f.Cause, "It holds 30 entries")
		equal(t, f.Command, `weir group remove-consumer s g 'it'\''s'`)

		n.work("s", "other", 1, 0)
		pass(time.Second)
		equal(t, n.expect("", "warning member_gone s")[0].Count, 30)
	})
}

// Each of these starts a worker that takes the entries of group g, and acknowledges none.
var holders = map[string]func(n *node, m machine){
	"websocket": func(n *node, m machine) {
		socket, _, err := (&websocket.Dialer{NetDialContext: m.dial}).Dial("ws://"+n.address(8080)+"/ws", nil)
		must(n.t, err)
		must(n.t, socket.WriteJSON(map[string]string{"ref": "1", "op": "subscribe", "stream": "s", "group": "g", "consumer": "w"}))
	},
	"mqtt": func(n *node, m machine) {
		opts := paho.NewClientOptions().AddBroker("tcp://" + n.address(1883)).SetClientID("w").SetAutoAckDisabled(true).SetAutoReconnect(false)
		opts.SetCustomOpenConnectionFn(func(u *url.URL, _ paho.ClientOptions) (net.Conn, error) { return m.Dial("", u.Host) })
		c := paho.NewClient(opts)
		c.Connect().Wait()
		c.Subscribe("$share/g/s/#", 1, func(paho.Client, paho.Message) {}).Wait()
	},
	"nats": func(n *node, m machine) {
		c, err := nats.Connect(n.address(4222), nats.SetCustomDialer(m), nats.NoReconnect())
		must(n.t, err)
		js, err := jetstream.New(c)
		must(n.t, err)
		consumer, err := js.Consumer(n.t.Context(), "s", "g")
		must(n.t, err)
		consuming, err := consumer.Consume(func(jetstream.Msg) {})
		must(n.t, err)
		n.t.Cleanup(consuming.Stop)
	},
	"http": func(n *node, m machine) {
		n.workers.Go(func() {
			for c := m.http(); ; {
				response, err := c.Post("http://"+n.address(8222)+"/api/v1/streams/s/groups/g/fetch", "application/json", strings.NewReader(`{"count":9,"wait":"1m"}`))
				if err != nil {
					return
				}
				_ = response.Body.Close() // nothing was written
			}
		})
	},
}

func TestKilledWorkerOnEveryProtocol(t *testing.T) {
	for protocol, hold := range holders {
		t.Run(protocol, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				n, m := w.start(1, "streams: {s: {subjects: [s.>]}}"), w.machine()
				n.fill("s", 3)
				hold(n, m)
				pass(10 * time.Second)
				contains(t, n.expect("?stream=s", "ok working s")[0].Cause, "3 entries to be acknowledged")
				m.Kill()
				pass(3 * time.Second)
				n.expect("", "critical no_active_members s")
			})
		})
	}
}

func TestWorkerThatHasOnlyWaitedIsAMember(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, m := w.start(1, "streams: {s: {subjects: [s.>]}}"), w.machine()
		n.fill("s", 0)
		holders["nats"](n, m)
		pass(45 * time.Second) // its first pull has expired
		n.expect("")
		n.do("XGROUP DELCONSUMER s g nats")
		n.expect("")
		pass(30 * time.Second)
		m.Kill()
		pass(3 * time.Second)
		equal(t, n.expect("", "warning no_active_members s")[0].Members, "[nats]")

		n.restart()
		n.fill("s", 1)
		n.expect("", "info awaiting_members s")
	})
}

func TestPollersAndSlowJobsAreHealthy(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, poller := w.start(1, ""), w.machine()
		n.fill("slow", 8)
		n.work("slow", "w", 1, 2*time.Minute)
		n.fill("resp", 0)
		n.fill("http", 0)
		for round := range 30 {
			c := n.redisOn(poller) // a new connection each time
			c.Do(t.Context(), words("XREADGROUP GROUP g w NOACK STREAMS resp >")...)
			must(t, c.Close())
			var fetched struct{ Entries []struct{ ID string } }
			n.call("POST /api/v1/streams/http/groups/g/fetch", &fetched)
			for _, entry := range fetched.Entries {
				n.do("XACK http g %s", entry.ID)
			}
			n.fill("resp", 1)
			n.fill("http", 1)
			if pass(20 * time.Second); round > 0 {
				n.expect("?stream=resp", "ok working resp")
				n.expect("?stream=http", "ok working http")
			}
			var all string
			if n.call("GET /api/v1/diagnosis?stream=slow", &all); round > 12 && (strings.Contains(all, "warning") || strings.Contains(all, "critical")) {
				t.Fatalf("after two slow jobs: %s", all)
			}
		}
		pass(25 * time.Second)
		n.expect("?stream=resp", "critical no_active_members resp")
		n.expect("?stream=http", "critical no_active_members http")
	})
}

func TestWorkersGetTimeToReturnAfterARestart(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.fill("s", 5)
		n.fill("idle", 1)
		n.work("s", "w", 1, time.Minute)
		n.work("idle", "w", 1, 0)
		pass(time.Second)
		n.restart()
		n.expect("", "info awaiting_members s")
		pass(31 * time.Second)
		n.expect("", "critical no_active_members s")
	})
}

func TestPausedGroupRaisesNoAlarm(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.fill("s", 5)
		n.call("POST /api/v1/streams/s/groups/g/pause", nil)
		n.expect("", "info paused s")
		n.work("s", "w", 5, 20*time.Second)
		pass(5 * time.Minute)
		equal(t, n.expect("", "info paused s")[0].Command, "weir group resume s g")
		n.call("POST /api/v1/streams/s/groups/g/resume", nil)
		pass(time.Second)
		n.expect("?stream=s", "ok working s")
	})
}
