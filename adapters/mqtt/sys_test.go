package mqtt

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const sysPrefix = "$SYS/broker/"

// figures returns what a new subscription gets at once, by the topic's name after sysPrefix.
func figures(t *testing.T, c *mqtttest.Conn, filter string) map[string]string {
	t.Helper()
	c.Subscribe(filter, 1)
	all := map[string]string{}
	for _, m := range c.Drain() {
		if m.QoS != 0 {
			t.Fatalf("got %s, want QoS 0", m)
		} else if m.Retain {
			all[strings.TrimPrefix(m.Topic, sysPrefix)] = string(m.Payload)
		}
	}
	return all
}

func TestSysFiguresFollowSessionsAndMessages(t *testing.T) {
	s := start(t, "max_queued: 2, ", "")
	watcher := s.connect("watcher")
	expect := func(want map[string]string) {
		t.Helper()
		testserver.Eventually(t, "the figures", func() bool {
			got := figures(t, watcher, "$SYS/#")
			maps.DeleteFunc(got, func(name, _ string) bool { return want[name] == "" })
			t.Log(got)
			return maps.Equal(got, want)
		})
	}
	s.absent("away", "a/#", "$share/g/b")
	publisher := s.connect("publisher")
	publisher.PublishPacket(&packets.Publish{Topic: "kept", Payload: []byte("12345"), QoS: 1, Retain: true})
	for range 3 {
		publisher.Publish("a/1", "123", 1)
	}
	expect(map[string]string{
		"clients/total": "3", "clients/connected": "2", "clients/disconnected": "1", "subscriptions/count": "2",
		"shared_subscriptions/count": "1", "retained messages/count": "1", "store/messages/count": "3",
		"publish/messages/received": "4", "publish/bytes/received": "14", "publish/messages/dropped": "1",
	})
	s.connect("away").Disconnect()
	publisher.PublishPacket(&packets.Publish{Topic: "kept", QoS: 1, Retain: true})
	publisher.Disconnect()
	expect(map[string]string{
		"clients/total": "1", "clients/connected": "1", "clients/maximum": "3", "clients/expired": "0", "subscriptions/count": "1",
		"shared_subscriptions/count": "0", "retained messages/count": "0", "store/messages/count": "0", "store/messages/bytes": "0",
	})
}

func TestSysFiguresCountPacketsAndBytes(t *testing.T) {
	c := start(t, "", "").with(mqtttest.Options{ClientID: "c", Version: mqtttest.V311}) // 15 bytes in, and 4 out
	c.Subscribe("a", 0)                                                                 // 8 in, 5 out
	c.Publish("a", "1234", 1)                                                           // 11 in, 4 out
	c.Take("a", "1234", 0)                                                              // 9 out
	got := figures(t, c, "$SYS/#")                                                      // 13 in
	equal(t, got["messages/received"]+" "+got["bytes/received"], "4 47")
	equal(t, got["publish/messages/sent"]+" "+got["publish/bytes/sent"], "1 4")
	equal(t, got["messages/sent"]+" "+got["bytes/sent"], "4 22")
}

func TestSysUpdatesAreNeitherStoredNorMatchedByWildcards(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "sys_interval: 1s, ", `streams: {all: {subjects: [">"]}}`)
	s.with(mqtttest.Options{ClientID: "brief", SessionExpiry: 1}).Disconnect()
	away := s.resume("away")
	figures(t, away, "$SYS/#")
	away.Disconnect()
	everything, member := s.connect("everything"), s.connect("member")
	equal(t, len(figures(t, everything, "#"))+len(figures(t, everything, "+/broker/uptime")), 0)
	equal(t, len(figures(t, member, "$share/g/"+sysPrefix+"uptime")), 0) // a share gets no retained messages
	watcher := s.resume("watcher")
	for expired := figures(t, watcher, sysPrefix+"clients/expired")["clients/expired"]; expired != "1"; {
		expired = string(watcher.ReceivePublish().Payload)
	}
	watcher.Subscribe("other", 1) // its answer waits until all earlier changes are in the log
	logged := s.Activity().Logged

	member.Drain()
	if m := member.ReceivePublish(); m.Retain || m.QoS != 0 || !strings.HasSuffix(string(m.Payload), " seconds") {
		t.Fatalf("got %s, want the uptime", m)
	}
	watcher.Drain()
	member.ReceivePublish()
	watcher.ExpectQuiet() // its figure has not changed again
	everything.ExpectQuiet()
	equal(t, s.entries("all"), nil)
	equal(t, s.backlog("mqtt_session_backlog_messages"), 0)
	equal(t, s.Activity().Logged, logged)

	s.Restart()
	away = s.resume("away")
	for away.ReceivePublish().Topic != sysPrefix+"uptime" { // a resumed session needs no new SUBSCRIBE
	}
}

func TestSysFiguresKeepToRetainHandling(t *testing.T) {
	c := start(t, "", "").connect("c")
	for _, step := range []struct{ handling, want int }{{1, 1}, {1, 0}, {2, 0}, {0, 1}} {
		o := packets.SubOptions{Topic: sysPrefix + "version", RetainHandling: byte(step.handling)}
		c.TrySubscribe(&packets.Subscribe{Subscriptions: slices.Repeat([]packets.SubOptions{o}, 3)})
		equal(t, len(c.Drain()), step.want)
	}
}

func TestSysFiguresNeedTheRightToTheirSubjects(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "sys_interval: 1s, ", `users:
  - {name: probe, password: pw, subjects: {read: [$SYS.broker.uptime]}}
  - {name: device, password: pw, subjects: {read: [devices.>]}}`)
	probe := s.with(mqtttest.Options{ClientID: "probe", Username: "probe", Password: "pw"})
	equal(t, slices.Collect(maps.Keys(figures(t, probe, "$SYS/#"))), []string{"uptime"})
	for range 2 {
		equal(t, probe.ReceivePublish().Topic, sysPrefix+"uptime")
	}
	device := s.with(mqtttest.Options{ClientID: "device", Username: "device", Password: "pw"})
	equal(t, device.TrySubscribe(&packets.Subscribe{Subscriptions: []packets.SubOptions{{Topic: "$SYS/#"}}}), []byte{0x87})
	device.ExpectQuiet()
}

func TestSysFiguresCannotBeForged(t *testing.T) {
	s := start(t, "", `streams: {orders: {subjects: [orders.>], groups: {billing: {}}}, sys: {subjects: [$SYS.broker.version]}}`)
	watcher, member := s.connect("watcher"), s.member("member", 10)
	figures(t, watcher, "$SYS/#")
	watcher.Subscribe("$share/g/"+sysPrefix+"version", 1)
	watcher.Subscribe("marker", 1)
	equal(t, member.Publish("$delayed/0/"+sysPrefix+"version", "forged", 1), 0x87)
	for _, subject := range []string{"$SYS.broker.version", "$SYS.broker.uptime", "$SYS.other"} {
		s.Must(func(tx *broker.Tx) error {
			_, err := tx.Publish(broker.Message{Subject: subject, Payload: []byte("forged")})
			return err
		})
	}
	s.add("orders", "_subject", "$SYS.broker.version", "data", "forged")
	equal(t, userProperties(member.Take("orders/_", "forged", 1))[broker.SubjectHeader], "$SYS.broker.version")
	watcher.ExpectNoMore(member, "marker", 1)
}
