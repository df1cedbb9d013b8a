package mqtt

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// publishMany pipelines n messages at QoS 1.
func publishMany(c *mqtttest.Conn, n int, message func(i int) packets.Publish) {
	for sent := 0; sent < n; {
		var batch []packets.Packet
		for ; sent < n && len(batch) < 500; sent++ {
			p := message(sent)
			p.QoS, p.PacketID = 1, c.NextID()
			batch = append(batch, &p)
		}
		c.Send(batch...)
		for range batch {
			mqtttest.Expect[*packets.Puback](c)
		}
	}
}

func numbered(topic, padding string) func(int) packets.Publish {
	return func(i int) packets.Publish {
		return packets.Publish{Topic: topic, Payload: []byte(strconv.Itoa(i) + padding)}
	}
}

func TestSessionSurvivesARestartInEveryState(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "memory: 1KiB")
	c, p := s.resume("device"), s.connect("publisher")
	c.SubscribeWith(packets.SubOptions{Topic: "a/#", QoS: 2}, 3)
	p.Publish("a/done", "", 1)
	c.Take("a/done", "", 1)
	p.Publish("a/recorded", "", 2)
	recorded := c.ExpectPublish("a/recorded", "", 2)
	c.Record(recorded.PacketID)
	p.Publish("a/sent", "", 1)
	sent := c.ExpectPublish("a/sent", "", 1)
	c.Drop()
	p.Publish("a/queued", "", 2)
	p.PublishPacket(&packets.Publish{Topic: "kept", Payload: []byte("k"), QoS: 1, Retain: true})
	s.Restart()

	equal(t, ask(s, func(tx *broker.Tx) int { all, _ := tx.Streams(); return all }), 0)
	c = s.resume("device")
	equal(t, c.Connack.SessionPresent, true)
	equal(t, mqtttest.Expect[*packets.Pubrel](c).PacketID, recorded.PacketID)
	again, queued := c.ExpectPublish("a/sent", "", 1), c.ExpectPublish("a/queued", "", 2)
	equal(t, fmt.Sprint(again.PacketID, again.Duplicate, queued.Duplicate, queued.SubscriptionIDs), fmt.Sprint(sent.PacketID, true, false, []int{3}))
	c.Subscribe("kept", 0)
	equal(t, c.ExpectPublish("kept", "k", 0).Retain, true)

	c = s.connect("device")
	c.PublishPacket(&packets.Publish{Topic: "kept", QoS: 1, Retain: true})
	s.expectNothingStored()
}

func TestWillsAndExpiryGoOnAfterARestart(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "streams: {wills: {subjects: [wills]}}")
	will := func(id string, delay, expiry uint32) mqtttest.Options {
		return mqtttest.Options{ClientID: id, Resume: true, SessionExpiry: expiry,
			Will: &packets.Publish{Topic: "wills", Payload: []byte(id), Properties: &packets.Properties{WillDelayInterval: &delay}}}
	}
	s.with(will("prompt", 0, 0))
	s.with(will("returns", 3600, 3600))
	s.with(will("expires", 3600, 1))
	s.with(will("polite", 0, 0)).Disconnect()
	s.Restart()
	s.resume("returns").Disconnect()
	s.untilLength("wills", 2)
	s.connect("returns").Disconnect()
	s.Restart()
	equal(t, s.entries("wills"), []string{"_subject=wills data=prompt", "_subject=wills data=expires"})
	s.expectNothingStored()
}

func TestQueueOverflowIsCounted(t *testing.T) {
	for keys, padding := range map[string]string{"max_queued: 3, ": "", "max_queued_bytes: 250KB, ": strings.Repeat("x", 100_000)} {
		t.Run(keys, func(t *testing.T) {
			s := start(t, keys, "")
			c, p := s.resume("device"), s.connect("publisher")
			c.Subscribe("a", 1)
			c.Disconnect()
			publishMany(p, 5, numbered("a", padding))
			equal(t, s.counter("mqtt_overflow_messages"), 2)
			c = s.resume("device")
			for i := range 3 {
				c.Take("a", strconv.Itoa(i)+padding, 1)
			}
			c.Ping()
			c.ExpectNoMore(p, "a", 1)
		})
	}
}

// The backlog is more than a connection keeps in memory, and lies in many blocks.
func TestLongQueueKeepsItsOrder(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 34_000
	for _, expiry := range []uint32{0, 60} {
		t.Run(fmt.Sprint("expiry ", expiry), func(t *testing.T) {
			s := start(t, "", "memory: 256KiB\nsync: 1s")
			c := s.with(mqtttest.Options{ClientID: "slow", SessionExpiry: expiry, Properties: packets.Properties{ReceiveMaximum: new(uint16(500))}})
			c.Subscribe("a", 1)
			publishMany(s.connect("publisher"), n, numbered("a", ""))
			for i := 0; i < n; {
				var acks []packets.Packet
				for ; len(acks) < 250; i++ {
					acks = append(acks, &packets.Puback{PacketID: c.ExpectPublish("a", strconv.Itoa(i), 1).PacketID})
				}
				c.Send(acks...)
			}
			s.connect("slow").Disconnect()
			s.expectNothingStored()
		})
	}
}

func TestLargeBroadcastIsStoredOnce(t *testing.T) {
	testserver.SkipIfShort(t)
	s, firmware, ids := start(t, "", "memory: 64KiB"), strings.Repeat("f", 200_000), []string{"a", "b", "c"}
	for i, id := range ids {
		c := s.resume(id)
		c.SubscribeWith(packets.SubOptions{Topic: "firmware", QoS: 1}, i+1)
		c.Disconnect()
	}
	s.connect("publisher").Publish("firmware", firmware, 2)
	_, bytes := s.queued()
	equal(t, bytes/1000, 200)
	s.connect("c").Disconnect()
	for i, id := range ids[:2] {
		s.Restart()
		c := s.resume(id)
		equal(t, c.Take("firmware", firmware, 1).SubscriptionIDs, []int{i + 1})
		c.Ping()
		s.connect(id).Disconnect()
	}
	s.expectNothingStored()
}

func TestManyRetainedMessages(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 2500
	s := start(t, "", "memory: 64KiB")
	topic := func(i int) string { return "r" + strings.Repeat("/", i%12) + "/" + strconv.Itoa(i) }
	publishMany(s.connect("publisher"), n, func(i int) packets.Publish {
		return packets.Publish{Topic: topic(i), Payload: []byte("v"), Retain: true}
	})
	s.Restart()
	for qos := range byte(2) {
		c := s.connect("")
		c.Subscribe("r/#", qos)
		for i := range n {
			c.Take(topic(i), "v", qos)
		}
		c.Subscribe("r"+strings.Repeat("/+", 10)+"/10", qos)
		c.Take(topic(10), "v", qos)
		c.ExpectQuiet()
	}
}

func TestSlowReaderLosesOnlyQoS0(t *testing.T) {
	s := start(t, "", "")
	slow, p, payload := s.connect("slow"), s.connect("publisher"), strings.Repeat("x", 1<<20)
	slow.Subscribe("#", 1)
	for s.counter("mqtt_dropped_messages") == 0 {
		p.Publish("noise", payload, 0)
	}
	p.Publish("signal", "", 1)
	for slow.ReceivePublish().Topic != "signal" {
	}
}

func TestListenersShareSessionsAndLimits(t *testing.T) {
	b := adaptertest.Start(t, "adapters: ["+testItem+", "+testItem+"]", Type)
	first := mqtttest.Connect(t, b.Addr(), mqtttest.Options{ClientID: "device"})
	mqtttest.Connect(t, b.Addresses()[1].Addr.String(), mqtttest.Options{ClientID: "device"})
	first.ExpectClosed(packets.DisconnectSessionTakenOver)

	for items, want := range map[string]string{
		"{type: mqtt, max_queued: 5}, {type: mqtt, max_queued: 6}": "another mqtt listener has 5",
		"{type: mqtt, max_inflight: 0}":                            "max_inflight: expected from 1 to 10000",
		"{type: mqtt, origins: [example.com]}":                     "origins",
		`{type: mqtt, listen: ":1883"}`:                            "allow_anonymous",
	} {
		cfg, err := config.Parse([]byte("adapters: ["+items+"]"), "broker.yaml")
		equal(t, err, nil)
		if err := broker.Check(cfg, broker.Options{Adapters: []broker.AdapterType{Type}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", items, err, want)
		}
	}
}

func TestOwedRetainedMessagesSurviveARestart(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 1100
	s := start(t, "", "")
	publishMany(s.connect("publisher"), n, func(i int) packets.Publish {
		return packets.Publish{Topic: fmt.Sprint("r/", i), Payload: []byte("v"), Retain: true}
	})
	c := s.resume("device")
	c.Subscribe("r/#", 1)
	c.Drop()
	p := s.connect("publisher")
	p.PublishPacket(&packets.Publish{Topic: fmt.Sprint("r/", n-1), Payload: []byte("v"), Retain: true})
	p.Ping()
	s.Restart()
	c = s.resume("device")
	topics := map[string]byte{}
	for range n {
		m := c.ReceivePublish()
		c.Ack(m)
		topics[m.Topic] = m.QoS
	}
	equal(t, fmt.Sprint(len(topics), topics["r/1098"], topics["r/1099"]), "1100 1 0")
}

func TestExpiredMessagesMakeRoomInAQueue(t *testing.T) {
	s := start(t, "max_queued: 1, ", "")
	c, p := s.resume("device"), s.connect("publisher")
	c.Subscribe("a", 1)
	c.Disconnect()
	s.add("any", "_subject", "a", "h:Mqtt-Expires-At", "1", "data", "stale")
	p.Publish("a", "fresh", 1)
	s.resume("device").Take("a", "fresh", 1)
}

func TestKeepAliveHoldsForAClientThatIsBehind(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "streams: {wills: {subjects: [wills]}}")
	c := s.with(mqtttest.Options{KeepAlive: 1, Will: &packets.Publish{Topic: "wills"}})
	c.Subscribe("a", 1)
	publishMany(s.connect("publisher"), 20, numbered("a", strings.Repeat("x", 1<<20)))
	c.Send(&packets.Pingreq{})
	s.untilLength("wills", 1)
	c.Drop()
}

func TestLevelsOfASessionsFiltersAreLimited(t *testing.T) {
	s, all := start(t, "", ""), new(packets.Subscribe)
	for i := range 1001 {
		all.Subscriptions = append(all.Subscriptions, packets.SubOptions{Topic: strings.Repeat("a/", 99) + strconv.Itoa(i)})
	}
	equal(t, s.connect("greedy").TrySubscribe(all)[999:], []byte{0, packets.SubackQuotaexceeded})
}

func TestPingIsAnsweredWhileTheShardIsBusy(t *testing.T) {
	s := start(t, "", "")
	c := s.connect("c")
	s.Must(func(*broker.Tx) error {
		c.Ping()
		return nil
	})
}
