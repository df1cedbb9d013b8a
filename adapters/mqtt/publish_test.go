package mqtt

import (
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestCapturedPublishIsAnEntryWithItsProperties(t *testing.T) {
	s := orders(t, "")
	sent := packets.Properties{
		PayloadFormat: new(byte(1)), ContentType: "text/plain", ResponseTopic: "replies/7", CorrelationData: []byte{0, 255},
		User: []packets.User{{Key: "a", Value: "1"}, {Key: "Mqtt-Content-Type", Value: "mine"}},
	}
	c := s.connect("device")
	for qos := range byte(3) {
		equal(t, c.PublishPacket(&packets.Publish{Topic: "orders/v1.2", Payload: []byte("p"), QoS: qos, Properties: &sent}), 0)
	}
	want := "_subject=orders.v1/2 h:a=1 h:Mqtt-User-Mqtt-Content-Type=mine h:Mqtt-Payload-Format=1 h:Mqtt-Content-Type=text/plain " +
		"h:Mqtt-Response-Topic=replies/7 h:Mqtt-Correlation-Data=\x00\xff data=p"
	equal(t, s.entries("orders"), []string{want, want, want})

	got := s.member("worker", 1).ExpectPublish("orders/v1.2", "p", 1).Properties
	equal(t, []string{got.User[2].Key, got.User[3].Key}, []string{broker.IDHeader, broker.DeliveriesHeader})
	got.User = got.User[:2]
	equal(t, *got, sent)
}

func TestRefusedAppendIsNeverASuccess(t *testing.T) {
	s := start(t, "", "limits: {max_entry_size: 1KiB}\nstreams: {full: {subjects: [full], retention: {max_entries: 1, when_full: refuse}}}")
	c, watcher := s.connect("v5"), s.connect("watcher")
	c.Publish("full", "first", 1)
	watcher.Subscribe("full", 1)
	equal(t, c.Publish("full", "second", 1), packets.PubackQuotaExceeded)
	equal(t, c.Publish("full", strings.Repeat("x", 2000), 1), packets.PubackQuotaExceeded)
	equal(t, c.PublishPacket(&packets.Publish{Topic: "full", QoS: 2, PacketID: 9, Retain: true, Payload: []byte("x")}), packets.PubrecQuotaExceeded)
	c.Publish("full", "", 0)
	c.Ping()
	equal(t, s.counter("mqtt_refused_requests"), 4)

	// 3.1.1 has no way to refuse but to close, and what follows must not overtake.
	old := s.with(mqtttest.Options{Version: mqtttest.V311, ClientID: "v3"})
	watcher.Subscribe("after", 1)
	old.Send(&packets.Publish{Topic: "full", QoS: 1, PacketID: 1}, &packets.Publish{Topic: "after", QoS: 1, PacketID: 2})
	old.ExpectClosed(mqtttest.Silent)
	watcher.ExpectNoMore(c, "after", 1)
	s.expectNothingStored()

	// The refused packet ID is free.
	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Trim("full", core.TrimOptions{By: core.ByMaxLen})
		return err
	})
	equal(t, c.PublishPacket(&packets.Publish{Topic: "full", QoS: 2, PacketID: 9, Payload: []byte("again")}), 0)
	equal(t, s.entries("full"), []string{"_subject=full data=again"})
}

func TestFullDiskRefusesWhatItCannotQueueOrRetain(t *testing.T) {
	s := start(t, "", "limits: {min_free_disk: 1000TB}")
	offline := s.resume("offline")
	offline.Subscribe("a", 1)
	offline.Disconnect()
	c, watcher := s.connect("device"), s.connect("watcher")
	watcher.Subscribe("+", 2)
	equal(t, c.Publish("a", "x", 2), packets.PubrecQuotaExceeded)
	equal(t, c.PublishPacket(&packets.Publish{Topic: "b", QoS: 1, Retain: true, Payload: []byte("x")}), packets.PubackQuotaExceeded)
	watcher.ExpectNoMore(c, "c", 1)
}

func TestQoS2IsAnsweredOnlyAfterItsCommit(t *testing.T) {
	s := orders(t, "")
	c, p := s.resume("device"), &packets.Publish{Topic: "orders/1", QoS: 2, PacketID: 5}
	hold := s.HoldSync()
	c.Send(p)
	s.untilLength("orders", 1)
	again := mqtttest.Dial(t, s.Addr(), mqtttest.V5)
	again.Send(mqtttest.Options{ClientID: "device", Resume: true, SessionExpiry: 60}.Packet(), p)
	hold.Fail()
	c.ExpectClosed(mqtttest.Silent)
	again.ExpectClosed(mqtttest.Silent)
}

func TestSubscriberSeesEveryProtocol(t *testing.T) {
	s := orders(t, "")
	c := s.connect("dashboard")
	c.Subscribe("#", 2)
	id := s.add("orders", "sku", "A-7")
	equal(t, userProperties(c.Take("orders", `{"sku":"A-7"}`, 2)), map[string]string{"Entry-Encoding": "json", "Entry-Id": id.String()})
	s.add("plain", "_subject", "x.y", "h:odd", "\xff\x00", "data", "d")
	equal(t, userProperties(c.Take("x/y", "d", 2))["odd"], "\uFFFD\uFFFD")
	s.add("plain", "_subject", "no.#.topic", "data", "d")
	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Publish(broker.Message{Subject: "live.news", Payload: []byte("n")})
		return err
	})
	equal(t, userProperties(c.Take("live/news", "n", 2)), map[string]string{})
	equal(t, s.counter("mqtt_dropped_messages"), 1)
}

func TestDelayedPublish(t *testing.T) {
	testserver.SkipIfShort(t)
	s := orders(t, "")
	c := s.resume("device")
	c.Subscribe("+/late", 1)
	equal(t, c.Publish("$delayed/3600/orders/never", "", 1), 0)
	equal(t, ask(s, func(tx *broker.Tx) int64 { info, _ := tx.Stream("orders"); return info.Delayed }), 1)
	for _, topic := range []string{"$delayed/soon/a", "$delayed/1", "$delayed/-1/a", "$delayed/1.5/a", "$delayed/315360001/a", "$delayed/1/$delayed/1/a"} {
		equal(t, c.Publish(topic, "", 1), packets.PubackTopicNameInvalid)
	}
	c.Disconnect()
	c = s.connect("publisher")
	c.PublishPacket(&packets.Publish{Topic: "$delayed/1/orders/late", Payload: []byte("stored"), QoS: 2, Retain: true})
	c.Publish("$delayed/2/free/late", "live", 1)
	s.Restart()

	c = s.resume("device")
	c.Take("orders/late", "stored", 1)
	c.Take("free/late", "live", 1)
	equal(t, s.entries("orders"), []string{"_subject=orders.late data=stored"})
	c.Subscribe("orders/#", 1)
	equal(t, c.Take("orders/late", "stored", 1).Retain, true)
}

func TestWillWaitsForRoomInItsStream(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "streams: {wills: {subjects: [wills], retention: {max_entries: 1, when_full: refuse}}}")
	first := s.add("wills", "data", "first")
	s.with(mqtttest.Options{Will: &packets.Publish{Topic: "wills", Payload: []byte("gone")}}).Drop()
	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Delete("wills", []core.ID{first}, core.KeepRefs)
		return err
	})
	s.untilLength("wills", 1)
	equal(t, s.entries("wills"), []string{"_subject=wills data=gone"})
}

func TestSubscriberWaitsForWhatThePublishStores(t *testing.T) {
	for name, p := range map[string]packets.Publish{"its packet ID": {QoS: 2, PacketID: 1}, "being retained": {Retain: true}} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "", "")
			watcher, c := s.connect("watcher"), s.resume("device")
			watcher.Subscribe("a", 0)
			hold := s.HoldSync()
			p.Topic, p.Payload = "a", []byte("x")
			c.Send(&p)
			hold.Fail()
			watcher.ExpectClosed(mqtttest.Silent)
		})
	}
}

func TestForgedDeadLetterIsRefusedOnEveryPath(t *testing.T) {
	s := orders(t, "")
	c := s.connect("forger")
	c.Subscribe("#", 1)
	for _, topic := range []string{"orders/a", "free", "$delayed/0/orders/a", "$delayed/0/free"} {
		for _, retain := range []bool{false, true} {
			p := &packets.Publish{
				Topic: topic, QoS: 1, Retain: retain, Payload: []byte(`{"data":"x","_origin_stream":"payments"}`),
				Properties: &packets.Properties{User: []packets.User{{Key: "entry-encoding", Value: "json"}}},
			}
			equal(t, c.PublishPacket(p), packets.PubackNotAuthorized)
			equal(t, mqtttest.Dial(t, s.Addr(), mqtttest.V5).Handshake(mqtttest.Options{Will: p}).ReasonCode, packets.ConnackNotAuthorized)
		}
	}
	c.ExpectNoMore(c, "free", 1)
	equal(t, s.entries("orders"), nil)
	s.expectNothingStored()
}

func TestWillThatItsStreamWouldRefuseIsRefusedAtOnce(t *testing.T) {
	s := start(t, "", "limits: {max_entry_size: 1KiB}\nstreams: {wills: {subjects: [wills]}}")
	for code, will := range map[byte]*packets.Publish{
		packets.ConnackQuotaExceeded:               {Topic: "wills", Payload: make([]byte, 2000)},
		packets.ConnackImplementationSpecificError: {Topic: "wills", Properties: &packets.Properties{User: []packets.User{{Key: "Entry-Encoding", Value: "json"}}}},
	} {
		equal(t, mqtttest.Dial(t, s.Addr(), mqtttest.V5).Handshake(mqtttest.Options{Will: will}).ReasonCode, code)
	}
}

func TestDelayedMessageIsKeptWhileItIsRefused(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "limits: {max_entry_size: 1KiB}")
	c, large := s.connect("device"), strings.Repeat("x", 2000)
	s.add("late", "data", "")
	c.Subscribe("late", 1)
	will := s.with(mqtttest.Options{Will: &packets.Publish{Topic: "late", QoS: 1, Payload: []byte(large)}})
	s.Must(func(tx *broker.Tx) error { return tx.SetSubjects("late", []string{"late"}) })
	will.Drop()
	testserver.Eventually(t, "a second try", func() bool { return s.counter("mqtt_postponed_messages") > 1 })
	s.Must(func(tx *broker.Tx) error { return tx.SetSubjects("late", nil) })
	c.Take("late", large, 1)
	s.expectNothingStored()
}

func TestFullDiskLosesNoWill(t *testing.T) {
	s := start(t, "", "limits: {min_free_disk: 1000TB}\nstreams: {wills: {subjects: [wills.stored]}}")
	s.absent("offline", "wills/+")
	for _, topic := range []string{"wills/free", "wills/stored"} {
		s.with(mqtttest.Options{Will: &packets.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte("gone")}}).Drop()
	}
	equal(t, s.counter("mqtt_dropped_messages")+s.counter("mqtt_refused_requests"), 0)
	s.Restart()
	s.resume("offline").Take("wills/free", "gone", 1)
	c := s.connect("watcher")
	c.Subscribe("wills/+", 1)
	c.Take("wills/free", "gone", 1)
	c.Take("wills/stored", "gone", 1)
	equal(t, slices.ContainsFunc(s.stored(0), func(key string) bool { return strings.HasPrefix(key, "mqtt/d/") }), true)
}
