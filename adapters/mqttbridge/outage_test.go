package mqttbridge

import (
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const bothWays = sensors + ", " + commands

func TestRemoteDownAtStartAndRestarted(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	m.Stop()
	w := launch(t, "tcp://"+m.Addr, bothWays)
	w.awaitLog("cannot connect", "link=in", "refused")
	var want []string
	for i, stop := range []func(){func() {}, func() { m.Kill() }, func() { m.Stop() }} {
		stop()
		w.add("commands", "data", "while down")
		m.Start()
		w.awaitLines(i+1, connected)
		w.awaitPending("commands", commandsGroup, 0)

		d := newDevice(t, m.Addr, "c")
		w.add("commands", "data", "after")
		d.expect("c=after")
		topic := "s/" + strings.Repeat("x", i+1)
		d.publish(topic, "")
		want = append(want, strings.Replace(topic, "/", ".", 1)+"=")
		// A remote that stops before it has read a PUBACK sends that message again.
		testserver.Eventually(t, topic, func() bool { return slices.Equal(slices.Compact(w.stored("telemetry")), want) })
	}
}

func TestCleanRestartsNeitherLoseNorRepeat(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "c")
	w := connect(t, m.Addr, bothWays)
	w.stop()
	stored := d.publishMany(6000, "")
	w.open("tcp://"+m.Addr, bothWays)
	received := addMany(w, 3000, "")
	for _, n := range []int{1, 2000, 4000} {
		w.awaitLen("telemetry", n)
		w.Restart()
	}
	d.publish("s", "mark")
	w.add("commands", "data", "mark")
	w.expectStored("telemetry", append(stored, "s=mark")...)
	d.expect(append(received, "c=mark")...)
}

func TestRemoteResendsWhatWasNeverSynced(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := connect(t, m.Addr, sensors)
	hold := w.HoldSync()
	want := newDevice(t, m.Addr).publishMany(100, "")
	w.awaitLen("telemetry", len(want))
	hold.Fail()
	if w.Close() == nil {
		t.Fatal("the failed sync went unreported")
	}
	connect(t, m.Addr, sensors).expectStored("telemetry", want...) // on an empty data directory
}

func expectPromptStop(t *testing.T, w *weir) {
	t.Helper()
	began := time.Now()
	if w.stop(); time.Since(began) > 3*time.Second {
		t.Fatalf("stopping took %v", time.Since(began))
	}
}

func TestStopsWhileRemoteIsMute(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"tcp", "mqtts"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		w := launch(t, scheme+"://"+listener.Addr().String(), sensors)
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		expectPromptStop(t, w)
	}
}

func TestStopsWhileRemoteIsHung(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	var hung atomic.Bool
	r := startRelay(t, m.Addr, func(p passage) {
		if _, ok := p.packet.(*packets.PublishPacket); ok && p.fromBridge {
			hung.Store(true)
		}
		if hung.Load() {
			<-p.ended
		}
		p.pass()
	})
	w := connect(t, r.addr, bothWays)
	addMany(w, 16, strings.Repeat("x", 1000<<10))
	testserver.Eventually(t, "the first entry", hung.Load)
	expectPromptStop(t, w)

	d := newDevice(t, m.Addr, "c")
	w.reopen(m.Addr, bothWays)
	d.expect("c=0" + strings.Repeat("x", 1000<<10))
}
