package integration

import (
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const (
	storyStream = "telemetry"
	storyGroup  = "workers"
	storyConfig = bothListeners + `  - type: mqtt-bridge
    name: plant
    url: tcp://%s
    in: [{topic: "sensors/#", stream: telemetry}]
streams:
  telemetry:
    groups:
      workers:
`
)

// TestStory is Weir's main job. Devices publish to Mosquitto, the bridge stores
// their messages, and workers on two protocols share a group. Weir is killed
// and comes back while the devices carry on.
func TestStory(t *testing.T) {
	cli, mosquitto := testserver.Program(t, "redis-cli"), testserver.StartMosquitto(t)
	w := startWeir(t, fmt.Sprintf(storyConfig, mosquitto.Addr))
	w.AwaitOutput("bridge connected")
	l := newLedger(t)
	d := startDevices(t, mosquitto.Addr)
	var working sync.WaitGroup
	t.Cleanup(working.Wait)
	startWorkers := func(keepFirst bool) (byCLI, byWebSocket *worker) {
		byCLI, byWebSocket = &worker{ledger: l, name: "cli", keepFirst: keepFirst}, &worker{ledger: l, name: "web", keepFirst: keepFirst}
		addr, url := w.addr("resp"), webSocketURL(w)
		working.Go(func() { t.Log("the redis-cli worker ended:", byCLI.runRedisCLI(t.Context(), cli, addr)) })
		working.Go(func() { t.Log("the WebSocket worker ended:", byWebSocket.runWebSocket(t.Context(), url)) })
		return byCLI, byWebSocket
	}
	awaitFlow := func(seconds int64, workers ...*worker) {
		t.Helper()
		target := d.count.Load() + seconds*deviceRate
		testserver.Eventually(t, "the devices to publish", func() bool { return d.count.Load() >= target })
		for _, worker := range workers {
			testserver.Eventually(t, "the worker "+worker.name+" to get its share", func() bool { return worker.finished.Load() >= 100 })
		}
	}

	// Each worker has an entry in hand at the kill, however the timing falls.
	byCLI, byWebSocket := startWorkers(true)
	awaitFlow(2, byCLI, byWebSocket)
	w.Kill()
	working.Wait()
	awaitFlow(1)

	w.start()
	conn := w.dial()
	l.expectShownAreIn(storedEntries(conn, storyStream))
	for _, id := range []string{byCLI.kept, byWebSocket.kept} {
		expectEqual(t, "pending records of "+id, len(conn.Do("XPENDING", storyStream, storyGroup, id, id, "1").Items), 1)
	}
	byCLI, byWebSocket = startWorkers(false)
	awaitFlow(2, byCLI, byWebSocket)
	published := d.stop()

	testserver.Eventually(t, "every message to be processed", func() bool { return l.hasShown(published) })
	testserver.Eventually(t, "the group to have no lag and nothing pending", func() bool {
		group := conn.Do("XINFO", "GROUPS", storyStream).Items[0]
		return group.Get("lag").Text == "0" && group.Get("pending").Text == "0"
	})
	stopCleanly(t, w)
	working.Wait()

	w.start()
	stored := storedEntries(w.dial(), storyStream)
	l.expectShownAreIn(stored)
	expectEqual(t, "the number of entries shown", len(l.shown), len(stored))
	messages := map[string]string{}
	for _, fields := range stored {
		messages[fields["data"]] = fields["_subject"]
	}
	if !maps.Equal(messages, published) {
		t.Errorf("the %d messages stored are not the %d published", len(messages), len(published))
	}
	t.Logf("%d messages at %.0f a second, %d of them stored twice", len(published), d.rate, len(stored)-len(published))
}

// ledger is all that Weir has told the workers.
type ledger struct {
	t *testing.T

	mu        sync.Mutex                   // guards the fields below
	shown     map[string]map[string]string // fields by ID
	payloads  map[string]bool
	confirmed map[string]bool // the IDs whose acknowledgement was answered
}

func newLedger(t *testing.T) *ledger {
	return &ledger{t: t, shown: map[string]map[string]string{}, payloads: map[string]bool{}, confirmed: map[string]bool{}}
}

func (l *ledger) show(e jobEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.confirmed[e.ID] {
		l.t.Errorf("%s was delivered after its acknowledgement was confirmed", e.ID)
	}
	if before, ok := l.shown[e.ID]; ok && !maps.Equal(before, e.Fields) {
		l.t.Errorf("%s was shown as %q and then as %q", e.ID, before, e.Fields)
	}
	l.shown[e.ID], l.payloads[e.Fields["data"]] = e.Fields, true
}

// confirm records that Weir answered an acknowledgement with count.
func (l *ledger) confirm(ids []string, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if count != len(ids) {
		l.t.Errorf("of a worker's entries %q, only %d were pending", ids, count)
	}
	for _, id := range ids {
		l.confirmed[id] = true
	}
}

func (l *ledger) hasShown(subjectByPayload map[string]string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for payload := range subjectByPayload {
		if !l.payloads[payload] {
			return false
		}
	}
	return true
}

func (l *ledger) expectShownAreIn(stored map[string]map[string]string) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, fields := range l.shown {
		expectEqual(l.t, "the entry "+id, stored[id], fields)
	}
}
