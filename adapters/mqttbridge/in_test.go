package mqttbridge

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const sensors = `in: [{topic: "s/#", stream: telemetry}]`

func TestStoresOncePerStream(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "allow_duplicate_messages true")
	w := connect(t, m.Addr, `in: [{topic: "s/+/temp", stream: a}, {topic: "s/1/+", stream: a}, {topic: "s/1/temp", stream: b}, {topic: "t/#", stream: b}]`)
	d := newDevice(t, m.Addr)
	d.publish("s/1/temp", "both")
	d.publish("s/2/wind", "neither")
	d.publish("s/room 1.2/temp", "mapped")
	d.publish("t", "parent")
	w.expectStored("b", "s.1.temp=both", "t=parent")
	w.expectStored("a", "s.1.temp=both", "s.room%201/2.temp=mapped")
	w.expectNoLog("level=WARN")
}

func TestInStreamsAreDeclared(t *testing.T) {
	t.Parallel()
	w := connect(t, testserver.StartMosquitto(t).Addr, sensors)
	w.Must(func(tx *broker.Tx) error {
		tx.DeleteAllStreams()
		_, err := tx.Stream("telemetry")
		return err
	})
}

func TestAcknowledgesInOrderAndSharesSyncs(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	var mu sync.Mutex
	var sent, acked []uint16
	r := startRelay(t, m.Addr, func(p passage) {
		mu.Lock()
		if publish, ok := p.packet.(*packets.PublishPacket); ok && publish.Qos > 0 {
			sent = append(sent, publish.MessageID)
		} else if p.isPuback() {
			acked = append(acked, p.packet.Details().MessageID)
		}
		mu.Unlock()
		p.pass()
	})
	acks := func() int { mu.Lock(); defer mu.Unlock(); return len(acked) }
	w := connect(t, r.addr, sensors)

	hold := w.HoldSync()
	want := newDevice(t, m.Addr).publishMany(3000, "")
	w.awaitLen("telemetry", 1000) // all that the shipped settings allow in flight
	if n := acks(); n > 0 {
		t.Fatalf("%d messages were acknowledged before any sync", n)
	}
	hold.Release()
	w.expectStored("telemetry", want...)
	testserver.Eventually(t, "every PUBACK", func() bool { return acks() == len(want) })
	if r.close(); !slices.Equal(sent, acked) {
		t.Fatal("the PUBACKs were not in the order of the messages")
	}
}

func TestOnlyASizeLimitThatWasSetDropsAMessage(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "max_inflight_messages 1")
	w := connect(t, m.Addr, sensors)
	d := newDevice(t, m.Addr)
	huge := strings.Repeat("x", 9<<20)
	d.publish("s/huge", huge)
	w.expectStored("telemetry", "s.huge="+huge)
	w.stop()

	w.limits = "max_entry_size: 1MiB"
	w.reopen(m.Addr, sensors)
	d.publish("s/huge", strings.Repeat("x", 3<<20))
	d.publish("s/large", strings.Repeat("x", 1<<20))
	d.publish("s/last", "kept")
	w.expectStored("telemetry", "s.huge="+huge, "s.last=kept")
	w.awaitLog("over a size limit", "topic=s/huge", "max_entry_size", "total=1")
	w.awaitLog("over a size limit", "topic=s/large", "max_entry_size", "total=2")
	w.expectCounter("dropped_messages", 2)
	w.expectNoLog("disconnected")
}

func TestSizeLimitThatWasSetToTheDefaultApplies(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := &weir{t: t, dir: t.TempDir(), limits: "max_entry_size: 8MiB"}
	w.reopen(m.Addr, sensors)
	d := newDevice(t, m.Addr)
	d.publish("s/huge", strings.Repeat("x", 9<<20))
	d.publish("s/last", "kept")
	w.expectStored("telemetry", "s.last=kept")
	w.awaitLog("over a size limit", "topic=s/huge")
}

func TestStreamWithTheGreatestIDHoldsBack(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := connect(t, m.Addr, sensors)
	w.addAs(core.AppendOptions{Choice: core.GivenID, ID: core.MaxID()}, "telemetry", "data", "")
	sent := newDevice(t, m.Addr).publishMany(3, "")
	w.awaitLog("held back", "last possible ID")
	w.Restart()
	w.Must(func(tx *broker.Tx) error { tx.DeleteStream("telemetry"); return nil })
	w.expectStored("telemetry", sent...)
}

func TestReadingPausesAtTheMemoryLimit(t *testing.T) {
	t.Parallel()
	for _, qos := range []byte{0, 1} {
		m := testserver.StartMosquitto(t, "max_inflight_messages 0")
		w := connect(t, m.Addr, sensors)
		d, payload := newDevice(t, m.Addr), strings.Repeat("x", 1<<20)
		hold := w.HoldSync()
		for range 48 {
			d.wait(d.client.Publish("s", qos, false, payload))
		}
		d.publish("other", "the remote has had them all")
		hold.Release()
		w.expectStored("telemetry", slices.Repeat([]string{"s=" + payload}, 48)...)
		w.expectNoLog("disconnected")
		w.expectCounter("gaps", 0)
	}
}

func TestWarnsOfALostSession(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "persistence false")
	w := connect(t, m.Addr, sensors)
	w.stop()
	w.expectNoLog("level=WARN")
	w.reopen(m.Addr, sensors)
	w.expectNoLog("level=WARN")
	m.Restart()
	w.awaitLines(2, connected)
	w.awaitLog("level=WARN", "lost the bridge's session", "stream=telemetry", "total=1")
	w.expectCounter("gaps", 1)

	w.stop()
	loseSession(t, m.Addr)
	w.reopen(m.Addr, sensors)
	w.awaitLog("lost the bridge's session")
	w.expectCounter("gaps", 1)
}

func TestWarnsOfALostSessionOfFormat1(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "sys_interval 0")
	w := connect(t, m.Addr, sensors)
	w.Must(func(tx *broker.Tx) error { // format 1 has neither
		tx.DeleteState("mqtt-bridge/plant/" + sessionState)
		tx.DeleteState("mqtt-bridge/plant/" + routesState)
		return nil
	})
	w.stop()
	loseSession(t, m.Addr)
	w.reopen(m.Addr, sensors)
	w.expectCounter("gaps", 1)
	w.awaitLog("lost the bridge's session")
}

func TestWarnsOfQoS0(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := connect(t, m.Addr, sensors)
	d := newDevice(t, m.Addr)
	for range 100 {
		d.wait(d.client.Publish("s/1", 0, false, "x"))
	}
	w.expectStored("telemetry", slices.Repeat([]string{"s.1=x"}, 100)...)
	w.stop()
	if n := w.lines("arrived at QoS 0"); n > 10 || w.lines("arrived at QoS 0", "topic=s/1", "total=100") != 1 {
		t.Fatalf("got %d warnings, want a few and the total", n)
	}
	w.reopen(m.Addr, sensors)
	w.awaitLog("missed any message that was published at QoS 0")
	w.expectCounter("gaps", 1)
}

func (w *weir) awaitFirstCount() {
	testserver.Eventually(w.t, "the first count", func() (known bool) {
		w.Must(func(tx *broker.Tx) error { _, known = tx.State("mqtt-bridge/plant/dropped"); return nil })
		return known
	})
}

func TestWarnsOfDropsWhileAway(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "max_queued_messages 5", "sys_interval 1")
	w := connect(t, m.Addr, sensors)
	w.awaitFirstCount()
	w.stop()
	w.expectNoLog("has dropped")
	newDevice(t, m.Addr).publishMany(12, "")
	w.reopen(m.Addr, sensors)
	w.awaitLog("the remote has dropped messages", "remote_total=")
	if got := w.stored("telemetry"); slices.ContainsFunc(got, func(entry string) bool { return strings.Contains(entry, "SYS") }) {
		t.Fatalf("the count was stored: %q", got)
	}
}

func TestWhatWasQueuedForAFormerRouteIsStored(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "max_inflight_messages 1")
	w := connect(t, m.Addr, `in: [{topic: "old/#", stream: former}, {topic: "s/+", stream: a}]`)
	w.stop()
	d := newDevice(t, m.Addr)
	var queued []string
	for i := range 30 {
		d.publish("old/1", strconv.Itoa(i))
		queued = append(queued, "old.1="+strconv.Itoa(i))
	}
	d.publish("s/1", "queued")

	const wider = `in: [{topic: "s/#", stream: a}]`
	w.reopen(m.Addr, wider)
	d.publish("old/2", "unsubscribed")
	d.publish("s/2", "live")
	w.expectStored("a", "s.1=queued", "s.2=live")
	w.expectStored("former", queued...)
	w.stop()

	d.publish("s/3", "queued")
	w.reopen(m.Addr, `out: [{stream: b, topic: x}]`)
	testserver.Eventually(t, "the session to be given up", func() bool { has, _ := hasSession(w.Broker.Broker, &keys{Name: "plant"}); return !has })
	w.stop()
	w.reopen(m.Addr, `out: [{stream: b, topic: x}]`)
	w.stop()
	d.publish("s/4", "no session")
	w.reopen(m.Addr, wider)
	d.publish("s/5", "live")
	w.expectStored("a", "s.1=queued", "s.2=live", "s.3=queued", "s.5=live")
	w.expectNoLog("level=WARN")
}

func TestMessageForAnUnknownFilterIsKept(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	connect(t, m.Addr, `in: [{topic: "old/#", stream: a}]`).stop()
	newDevice(t, m.Addr).publish("old/1", "queued")
	connect(t, m.Addr, sensors).expectStored("mqtt-bridge:plant:unrouted", "old.1=queued") // on an empty data directory
}

func TestAValueDoesNotHoldBackAMessageWithoutARoute(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	connect(t, m.Addr, `in: [{topic: "old/#", stream: a}]`).stop()
	w := connect(t, m.Addr, sensors)
	const stream = "mqtt-bridge:plant:unrouted"
	w.Must(func(tx *broker.Tx) error { return tx.SetString(stream, []byte("v"), core.StringOptions{}) })
	newDevice(t, m.Addr).publish("old/1", "live")
	w.awaitLog(stream + ":displaced")
	w.expectStored(stream, "old.1=live")
}

func TestRefusedSubscription(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	var allowed atomic.Bool
	var forbidden atomic.Uint32
	r := startRelay(t, m.Addr, func(p passage) {
		switch packet := p.packet.(type) {
		case *packets.SubscribePacket:
			if packet.Topics[0] == "private" && !allowed.Load() {
				forbidden.Store(uint32(packet.MessageID))
			}
		case *packets.SubackPacket:
			if uint32(packet.MessageID) == forbidden.Load() {
				packet.ReturnCodes[0] = subscriptionRefused
			}
		}
		p.pass()
	})
	w := launch(t, "tcp://"+r.addr, `in: [{topic: private, stream: a}, {topic: public, stream: a}]`)
	w.awaitLines(2, "refused a subscription", "filter=private")
	newDevice(t, m.Addr).publish("public", "flows")
	w.expectStored("a", "public=flows")
	w.expectNoLog(connected)
	allowed.Store(true)
	w.awaitLog(connected)
}

func TestRemoteThatDisconnectsOverSys(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	r := startRelay(t, m.Addr, func(p passage) {
		if subscribe, ok := p.packet.(*packets.SubscribePacket); ok && subscribe.Topics[0] == droppedTopic {
			p.cut()
		} else {
			p.pass()
		}
	})
	w := connect(t, r.addr, sensors)
	newDevice(t, m.Addr).publish("s", "flows")
	w.expectStored("telemetry", "s=flows")
}

func TestFullStreamIsNotAcknowledgedUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := connect(t, m.Addr, sensors)
	w.Must(func(tx *broker.Tx) error {
		tx.Retain("telemetry", core.Retention{MaxEntries: 2, RefuseWhenFull: true})
		return nil
	})
	sent := newDevice(t, m.Addr).publishMany(5, "")
	w.awaitLog("held back", "max_entries of 2")
	w.expectStored("telemetry", sent[:2]...)
	w.stop()
	w.reopen(m.Addr, sensors) // with no limit
	w.expectStored("telemetry", sent...)
}
