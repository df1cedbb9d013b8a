package mqttbridge

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const (
	commands      = `out: [{stream: commands, topic: c}]`
	commandsGroup = "mqtt-bridge:plant:c"
)

func TestSendsOnTheEntrysSubject(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "#")
	w := connect(t, m.Addr, `out: [{stream: orders}]`)
	w.add("orders", "_subject", "eu.room%201/2", "data", "plain")
	bad := w.add("orders", "_subject", "eu.#", "data", "wildcard")
	w.add("orders", "_subject", "eu.\x01", "data", "control")
	w.add("orders", "_subject", "$SYS.x", "data", "reserved")
	w.add("orders", "sku", "A-7", "n", "2")
	d.expect("eu/room 1.2=plain", `orders={"sku":"A-7","n":"2"}`)
	w.awaitPending("orders", "mqtt-bridge:plant", 3)
	w.awaitLog("can never be sent", "id="+bad.String(), "eu.#", "wildcard")
	w.expectCounter("set_aside_entries", 3)
	w.expectNoLog("disconnected")
}

func TestMaxAgeAndPayloadField(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "#")
	w := connect(t, m.Addr, `out: [{stream: commands, topic: c, max_age: 1h, payload_field: do}]`)
	w.addAs(core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 1}}, "commands", "by", "ops", "do", "open")
	w.add("commands", "data", "other field")
	d.expect("c=open")
	w.awaitLog("lacks payload_field", `\"do\"`, "total=1")
	w.awaitPending("commands", commandsGroup, 1)
	w.stop()

	w.open("tcp://"+testserver.FreeAddr(t), commands)
	w.addAs(core.AppendOptions{Choice: core.GivenID, ID: core.MaxID()}, "commands", "do", "stale")
	added := time.Now()
	w.stop()
	testserver.Eventually(t, "the entry to age", func() bool { return time.Since(added) > 2*time.Second })
	w.reopen(m.Addr, `out: [{stream: commands, topic: c, max_age: 10ms}]`)
	w.awaitLog("past max_age", "total=1")
	w.awaitPending("commands", commandsGroup, 1)
	w.expectCounter("dropped_messages", 1)
}

func TestRoutesKeepTheirPlaces(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	a, b, c := newDevice(t, m.Addr, "a"), newDevice(t, m.Addr, "b"), newDevice(t, m.Addr, "c")
	w := connect(t, m.Addr, `out: [{stream: s, topic: a}, {stream: s, topic: gone}]`)
	w.add("s", "data", "1")
	a.expect("a=1")
	w.awaitPending("s", "mqtt-bridge:plant:gone", 0)
	w.stop()
	w.reopen(m.Addr, sensors)
	w.add("s", "data", "2")
	w.stop()

	w.reopen(m.Addr, `out: [{stream: s, topic: b}, {stream: s, topic: c, start: Beginning}, {stream: s, topic: a, max_age: 1d}]`)
	w.add("s", "data", "3")
	a.expect("a=2", "a=3")
	b.expect("b=3")
	c.expect("c=1", "c=2", "c=3")
	if w.lines("no out route uses") != 1 || w.lines("group=mqtt-bridge:plant:gone", "unsent=1") != 1 {
		t.Error("want one warning, about the group that was left behind")
	}
}

func TestRejoins(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "c")
	w := connect(t, m.Addr, commands)
	for what, remove := range map[string]func(*broker.Tx) error{
		"stream": func(tx *broker.Tx) error { tx.DeleteStream("commands"); return nil },
		"name":   func(tx *broker.Tx) error { return tx.Rename("commands", "other") },
		"group":  func(tx *broker.Tx) error { return tx.DestroyGroup("commands", commandsGroup) },
		"consumer": func(tx *broker.Tx) error {
			_, err := tx.DeleteConsumer("commands", commandsGroup, "bridge")
			return err
		},
	} {
		w.Must(remove)
		w.add("commands", "data", what)
		d.expect("c=" + what)
		w.awaitPending("commands", commandsGroup, 0)
	}
	w.expectNoLog("disconnected")
}

func TestResendsWhatHadNoPuback(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "c")
	var pubacks atomic.Int32
	r := startRelay(t, m.Addr, func(p passage) {
		if !p.isPuback() {
			p.pass()
		} else if n := pubacks.Add(1); n == 3 {
			p.cut()
		} else if n > 3 {
			p.pass()
		}
	})
	w := connect(t, r.addr, commands)
	for i := range 3 {
		w.add("commands", "data", strconv.Itoa(i))
	}
	d.expect("c=0", "c=1", "c=2", "c=0", "c=1", "c=2")
	w.awaitPending("commands", commandsGroup, 0)
}

func TestLostConnectionsSpendNoDelivery(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "c")
	var cuts atomic.Int32
	r := startRelay(t, m.Addr, func(p passage) {
		if _, ok := p.packet.(*packets.PublishPacket); ok && cuts.Add(1) <= 3 {
			p.cut()
		} else {
			p.pass()
		}
	})
	w := connect(t, r.addr, commands)
	w.Must(func(tx *broker.Tx) error {
		return tx.SetPolicy("commands", commandsGroup, core.Policy{MaxDeliveries: 1, DeadLetter: "dead"})
	})
	w.add("commands", "data", "sent")
	d.expect("c=sent")
	w.awaitPending("commands", commandsGroup, 0)
}

func TestUnsendableEntriesStayInAStreamThatDropsAcked(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	w := connect(t, m.Addr, `out: [{stream: jobs, payload_field: do}]`)
	w.Must(func(tx *broker.Tx) error {
		tx.Retain("jobs", core.Retention{DropAcked: true})
		return tx.SetPolicy("jobs", "mqtt-bridge:plant", core.Policy{MaxDeliveries: 1})
	})
	w.add("jobs", "data", "no field")
	w.add("jobs", "_subject", "a.#", "do", "no topic")
	w.add("jobs", "do", "sent")
	w.awaitLines(2, "set aside")
	w.awaitPending("jobs", "mqtt-bridge:plant", 2)
	w.Restart()
	w.awaitPending("jobs", "mqtt-bridge:plant", 2)
	w.expectStored("jobs", "jobs=no field", `a.#={"_subject":"a.#","do":"no topic"}`)
}

func TestSendsABacklogInOrder(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "c")
	w := connect(t, m.Addr, commands)
	d.expect(addMany(w, 3000, "")...)
	w.awaitPending("commands", commandsGroup, 0)
}

// addMany adds numbered entries to "commands", and returns them as received.
func addMany(w *weir, n int, padding string) (received []string) {
	w.Must(func(tx *broker.Tx) (err error) {
		for i := 0; i < n && err == nil; i++ {
			payload := strconv.Itoa(i) + padding
			received = append(received, "c="+payload)
			_, err = tx.Append("commands", [][]byte{[]byte("data"), []byte(payload)}, core.AppendOptions{})
		}
		return err
	})
	return received
}

func TestSetsAsideAnEntryThatEndsEveryConnection(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "max_packet_size 1000")
	d, other := newDevice(t, m.Addr, "c"), newDevice(t, m.Addr, "d")
	w := connect(t, m.Addr, `out: [{stream: commands, topic: c}, {stream: others, topic: d}]`)
	poison := w.add("commands", "data", strings.Repeat("x", 2000))
	w.add("commands", "data", "behind")
	w.add("others", "data", "beside")
	d.expect("c=behind")
	other.expect("d=beside")
	w.awaitLog("set aside", "id="+poison.String(), "total=1")
	w.awaitPending("commands", commandsGroup, 1)
	w.awaitPending("others", "mqtt-bridge:plant:d", 0)

	// Claimed for the bridge, it is sent on the next connection.
	w.Must(func(tx *broker.Tx) error {
		_, err := tx.Claim("commands", commandsGroup, "bridge", []core.ID{poison}, core.ClaimOptions{})
		return err
	})
	w.stop()
	roomy := testserver.StartMosquitto(t)
	d = newDevice(t, roomy.Addr, "c")
	w.reopen(roomy.Addr, commands)
	d.expect("c=" + strings.Repeat("x", 2000))
	w.awaitPending("commands", commandsGroup, 0)
}

func TestEntryThatEndsEveryConnectionCanBeADeadLetter(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t, "max_packet_size 1000")
	d := newDevice(t, m.Addr, "d")
	w := connect(t, m.Addr, `out: [{stream: commands, topic: c}, {stream: dead, topic: d, payload_field: _reason}]`)
	w.Must(func(tx *broker.Tx) error {
		return tx.SetPolicy("commands", commandsGroup, core.Policy{MaxDeliveries: 1, DeadLetter: "dead"})
	})
	w.add("commands", "data", strings.Repeat("x", 2000))
	d.expect("d=it ends the bridge's connection")
	w.awaitPending("commands", commandsGroup, 0)
}

func TestDeadLetterKeepsItsPayload(t *testing.T) {
	t.Parallel()
	m := testserver.StartMosquitto(t)
	d := newDevice(t, m.Addr, "d")
	w := connect(t, m.Addr, `out: [{stream: dead, topic: d}]`)
	id := w.add("jobs", "data", "as it was")
	w.Must(func(tx *broker.Tx) error {
		_ = tx.CreateGroup("jobs", "g", core.GroupOptions{})
		_ = tx.SetPolicy("jobs", "g", core.Policy{DeadLetter: "dead"})
		_, _ = tx.Read("jobs", "g", "c", core.ReadOptions{})
		_, err := tx.Term("jobs", "g", "c", []core.ID{id}, "")
		return err
	})
	d.expect("d=as it was")
}
