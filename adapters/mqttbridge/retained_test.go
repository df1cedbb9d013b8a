package mqttbridge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestRetainedIsStoredOnce(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr)
	d.retain("s/before", "1")
	w := connect(t, m.Addr, sensors)
	d.retain("s/live", "2")
	d.retain("s/live", "2")
	d.publish("s/before", "not retained")
	want := []string{"s.before=1", "s.live=2", "s.live=2", "s.before=not retained"}
	w.expectStored("telemetry", want...)

	// A message published after connecting is queued behind any replay.
	expectNew := func(added ...string) {
		t.Helper()
		mark := fmt.Sprint(len(want))
		d.publish("s/mark", mark)
		want = append(append(want, added...), "s.mark="+mark)
		w.expectStored("telemetry", want...)
	}
	restart := func(meanwhile func()) {
		w.stop()
		meanwhile()
		w.reopen(m.Addr, sensors)
	}
	restart(func() {})
	expectNew()
	restart(func() { loseSession(t, m.Addr) })
	expectNew("s.before=1") // it may have been published again
	restart(func() { loseSession(t, m.Addr) })
	expectNew()
	restart(func() { d.retain("s/live", "queued") })
	expectNew("s.live=queued")
	restart(func() { loseSession(t, m.Addr); d.retain("s/live", "missed") })
	expectNew("s.live=missed")

	w.stop()
	w.reopen(m.Addr, `in: [{topic: "s/#", stream: telemetry}, {topic: s/before, stream: added}]`)
	expectNew()
	w.expectStored("added", "s.before=1")
}

func TestStreamEndsOnTheRetainedState(t *testing.T) {
	t.Parallel()
	type publication struct {
		qos     byte
		payload string
	}
	for name, c := range map[string]struct {
		conf       string
		live, away []publication
	}{
		"QoS 0":                    {"", []publication{{0, "OPEN"}, {0, "CLOSED"}}, []publication{{0, "OPEN"}}},
		"ahead of what was queued": {"max_inflight_messages 1", nil, append(slices.Repeat([]publication{{1, "CLOSED"}}, 30), publication{0, "OPEN"})},
		"dropped from the queue": {"max_queued_messages 2\nsys_interval 1", []publication{{1, "OPEN"}},
			[]publication{{1, "CLOSED"}, {1, "CLOSED"}, {1, "OPEN"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := testserver.StartMosquitto(t, c.conf)
			d := newDevice(t, m.Addr)
			retain := func(all []publication) {
				for _, p := range all {
					d.wait(d.client.Publish("s/door", p.qos, true, p.payload))
				}
				d.publish("other", "the remote has had them all")
			}
			w := connect(t, m.Addr, sensors)
			retain(c.live)
			w.awaitLen("telemetry", len(c.live))
			if strings.Contains(c.conf, "sys_interval") {
				w.awaitFirstCount()
			}
			w.stop()
			retain(c.away)
			w.reopen(m.Addr, sensors)
			w.awaitLen("telemetry", len(c.live)+len(c.away))
			testserver.Eventually(t, "OPEN at the end", func() bool {
				stored := w.stored("telemetry")
				return stored[len(stored)-1] == "s.door=OPEN"
			})
		})
	}
}

func TestRetainedOverRemoteRestart(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := connect(t, m.Addr, sensors)
	newDevice(t, m.Addr).retain("s/1", "on")
	w.expectStored("telemetry", "s.1=on")
	w.Restart() // so that the remote has the PUBACK before it stops
	w.awaitLines(2, connected)
	m.Restart()
	w.awaitLines(3, connected)
	newDevice(t, m.Addr).publish("s/mark", "")
	w.expectStored("telemetry", "s.1=on", "s.mark=")
}

// A script's steps are a kind and a payload, with "+" if it must be stored. The
// kinds are live, replayed to a kept session, replayed to a new one, and replayed at QoS 0.
func TestRecognisingReplays(t *testing.T) {
	t.Parallel()
	b := adaptertest.Start(t, "adapters: []")
	r := newRetained(&keys{Name: "plant"}, 100)
	for _, script := range []string{
		"new:a+ new:a kept:a new:b+ new:a+",
		"live:a+ live:a+ new:a live:a+",
		"new:a+ live:b+ live:c+ live:d+ live:e+ live:f+ kept:a new:a+",
		"qos0:a+ qos0:a live:b+ qos0:a+ qos0:a live:b+ qos0:b",
		"live:a+ live:b+ kept:a kept:a new:a+ kept:a",
		"live:a+ live:b+ new:a+ new:a new:b+",
		"live:a+ live:b+ live:b+ live:c+ live:b+ live:d+ kept:a",
		"live:a+ live:b+ live:c+ live:d+ live:e+ kept:a+ kept:a",
	} {
		var breaks uint32
		for i, step := range strings.Fields(script) {
			kind, payload, _ := strings.Cut(step, ":")
			payload, want := strings.CutSuffix(payload, "+")
			if kind == "new" {
				breaks++
			}
			s := fingerprint{topic: script, digest: digestOf([]byte(payload)), replayed: kind != "live", queued: kind != "qos0", breaks: breaks}
			if got := isStored(b, r, s); got != want {
				t.Errorf("%s: step %d stored: %v", script, i+1, got)
			}
		}
	}
}

func TestRememberedTopicsAreBounded(t *testing.T) {
	t.Parallel()
	b := adaptertest.Start(t, "adapters: []")
	r := newRetained(&keys{Name: "plant"}, 3)
	stored := func(topic string, replayed bool) bool {
		return isStored(b, r, fingerprint{topic: topic, digest: digestOf(nil), replayed: replayed})
	}
	stored("retained", true)
	for i := range 10 {
		stored(fmt.Sprint(i), false)
	}
	if stored("retained", true) || stored("7", true) || stored("9", true) {
		t.Error("a topic within the bound was forgotten")
	}
	if !stored("6", true) {
		t.Error("a topic beyond the bound was remembered")
	}

	r = newRetained(&keys{Name: "other"}, 3)
	stored("retained", true)
	isStored(b, r, fingerprint{topic: "retained", digest: digestOf([]byte("live"))})
	for i := range 10 {
		stored(fmt.Sprint(i), false)
	}
	if !stored("retained", true) {
		t.Error("a replay was taken for the last entry, once the live message after it was forgotten")
	}
}

func isStored(b *adaptertest.Broker, r retained, s fingerprint) (stored bool) {
	b.Must(func(tx *broker.Tx) error {
		return r.once(tx, "stream", s, func() error { stored = true; return nil })
	})
	return stored
}
