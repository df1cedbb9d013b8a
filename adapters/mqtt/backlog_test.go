package mqtt

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// takeMany acknowledges the messages that numbered makes, from one number to another.
func takeMany(c *mqtttest.Conn, from, to int, topic, padding string) {
	for i := from; i < to; i++ {
		c.Take(topic, strconv.Itoa(i)+padding, 1)
	}
	c.Ping()
}

func TestBacklogCostsAPosition(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 2700
	sessions := 1000
	// The race detector makes each of the 2,700,000 deliveries many times slower.
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		sessions = 100
	}
	s, padding := start(t, "", "memory: 1MiB\nsync: 1s"), strings.Repeat("x", 1096)
	for i := range sessions {
		s.absent(fmt.Sprint("device", i), "all", fmt.Sprint("own/", i))
	}
	publishMany(s.connect("publisher"), n, numbered("all", padding))
	values, bytes := s.queued()
	equal(t, values, n)
	equal(t, bytes < n*1150 && len(s.stored(0)) < 5*sessions, true)

	s.Restart()
	equal(t, s.backlog("mqtt_session_backlog_messages"), int64(sessions*n))
	equal(t, s.backlog("mqtt_session_largest_backlog_bytes"), bytes)
	s.absent("newcomer", "all")
	takeMany(s.resume("device0"), 0, n, "all", padding)
	takeMany(s.resume(fmt.Sprint("device", sessions-1)), 0, n, "all", padding)
	equal(t, s.backlog("mqtt_session_backlogs"), int64(sessions-2))
}

// A message on both filters lies in the queue of one, which is no reason to leave the other.
func TestOverlappingFiltersCostAPositionEach(t *testing.T) {
	testserver.SkipIfShort(t)
	const sessions, n = 5, 90
	s, topics := start(t, "", "sync: 1s"), []string{"a/x", "a/b", "y/b"}
	for i := range sessions {
		s.absent(fmt.Sprint("device", i), "a/+", "+/b")
	}
	publishMany(s.connect("publisher"), n, func(i int) packets.Publish { return numbered(topics[i%3], "")(i) })
	values, _ := s.queued()
	equal(t, values, n)
	s.Restart()
	c := s.resume("device0")
	for i := range n {
		c.Take(topics[i%3], strconv.Itoa(i), 1)
	}
}

func TestQueueHasNoLimitByDefault(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 100_500
	s := start(t, "", "sync: 1s")
	s.absent("device", "a")
	publishMany(s.connect("publisher"), n, numbered("a", ""))
	equal(t, s.backlog("mqtt_session_largest_backlog_messages"), n)
	equal(t, s.counter("mqtt_overflow_messages"), 0)
}

func TestSessionThatNeverReturnsKeepsOnlyItsOwnMessages(t *testing.T) {
	s := start(t, "max_queued: 100, ", "memory: 64KiB")
	s.absent("gone", "t/rare")
	s.absent("full", "t/#")
	c, p := s.resume("live"), s.connect("publisher")
	c.Subscribe("t/#", 1)
	for round := range 5 {
		p.Publish("t/rare", strconv.Itoa(round), 1)
		publishMany(p, 99, numbered("t/common", ""))
		c.Take("t/rare", strconv.Itoa(round), 1)
		takeMany(c, 0, 99, "t/common", "")
	}
	// A message for two queues is a body, and a token and an entry for each that still has it.
	s.untilQueued(5*3 + 99 + 2)
	equal(t, s.counter("mqtt_overflow_messages"), 400)

	c = s.resume("full")
	c.Take("t/rare", "0", 1)
	takeMany(c, 0, 99, "t/common", "")
	s.untilQueued(5 * 3)
	s.connect("gone").Disconnect()
	s.untilQueued(0)
	equal(t, s.counter("mqtt_abandoned_messages"), 5)
}

// A bridge's own messages lie between those that it is owed.
func TestSkippedMessagesTakeBoundedState(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 200
	s := start(t, "", "")
	s.absent("other", "a")
	c, p := s.with(mqtttest.Options{ClientID: "bridge", SessionExpiry: 60, Properties: packets.Properties{ReceiveMaximum: new(uint16(1))}}), s.connect("publisher")
	c.SubscribeWith(packets.SubOptions{Topic: "a", QoS: 1, NoLocal: true}, 0)
	for i := range n {
		p.Publish("a", strconv.Itoa(i), 1)
		c.Publish("a", "its own", 1)
	}
	equal(t, len(s.stored(0)) < 30, true)
	s.Restart()
	takeMany(s.resume("bridge"), 0, n, "a", "")
	equal(t, s.backlog("mqtt_session_backlog_messages"), 2*n)
}

func TestSlowCleanSessionsShareOneCopy(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 100
	s, padding := start(t, "", ""), strings.Repeat("x", 20_000)
	slow := []*mqtttest.Conn{s.connect("a"), s.connect("b"), s.connect("c")}
	for _, c := range slow {
		c.Subscribe("a", 1)
	}
	publishMany(s.connect("publisher"), n, numbered("a", padding))
	values, _ := s.queued()
	equal(t, values > 0 && values < n, true)
	takeMany(slow[0], 0, n, "a", padding)
	slow[1].Drop()
	equal(t, s.counter("mqtt_abandoned_messages"), n)
	s.Restart()
	s.expectNothingStored()
}

func TestMaxSessionExpiry(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "max_session_expiry: 1s, ", "")
	c, old, member := s.resume("new"), s.with(mqtttest.Options{Version: mqtttest.V311, ClientID: "old", Resume: true}), s.connect("member")
	equal(t, *c.Connack.Properties.SessionExpiryInterval, 1)
	c.Subscribe("a", 1)
	old.Subscribe("a", 1)
	member.Subscribe("$share/g/a", 1)
	s.connect("publisher").Publish("a", "", 1)
	c.Drop()
	old.Drop()
	member.Drop()
	s.expectNothingStored()
	equal(t, s.counter("mqtt_abandoned_messages"), 3)
}

func TestExpiredMessagesLeaveTheDiskAndAreCounted(t *testing.T) {
	s := start(t, "", "")
	s.absent("a", "t")
	s.absent("b", "t")
	s.absent("member", "$share/g/t")
	stale := []string{"_subject", "t", "h:Mqtt-Expires-At", "1", "data", "stale"}
	s.add("any", stale...)
	s.Restart()
	s.add("any", stale...)
	equal(t, s.counter("mqtt_expired_messages"), 3)
	s.untilQueued(5)
	p := s.connect("publisher")
	for _, id := range []string{"a", "b", "member"} {
		s.resume(id)
	}
	s.untilQueued(0)
	equal(t, s.counter("mqtt_expired_messages"), 6)
	s.resume("a").ExpectNoMore(p, "t", 1)
}

// One message must not pause the broker for all that has expired in all of its sessions.
func TestExpiredMessagesOfManySessionsLeaveAFewAtATime(t *testing.T) {
	const sessions, n = 64, 100
	s := start(t, "", "sync: 1s")
	for i := range sessions {
		s.absent(fmt.Sprint("device", i), "t")
	}
	publish := func(times int) {
		s.Must(func(tx *broker.Tx) (err error) {
			for range times {
				_, err = tx.Publish(broker.Message{Subject: "t", Headers: []broker.Header{{Name: "Mqtt-Expires-At", Value: "1"}}})
			}
			return err
		})
	}
	publish(n)
	s.Restart()
	publish(1)
	equal(t, s.counter("mqtt_expired_messages"), 256)
	publish(n)
	equal(t, s.counter("mqtt_expired_messages") >= sessions*n, true)
	left := s.backlog("mqtt_session_backlog_messages")
	equal(t, left+s.counter("mqtt_expired_messages"), sessions*(2*n+1))
	s.Restart()
	equal(t, s.backlog("mqtt_session_backlog_messages"), left)
}

func TestDiscardsThatMQTTOrdersAreCounted(t *testing.T) {
	s := start(t, "", "")
	c := s.with(mqtttest.Options{ClientID: "small", SessionExpiry: 60, Properties: packets.Properties{MaximumPacketSize: new(uint32(100))}})
	c.Subscribe("a", 1)
	p := s.connect("publisher")
	p.Publish("a", strings.Repeat("x", 100), 1)
	p.Publish("a", "unwanted", 1)
	c.Send(&packets.Puback{PacketID: c.ExpectPublish("a", "unwanted", 1).PacketID, ReasonCode: 0x99})
	c.Ping()
	equal(t, s.counter("mqtt_dropped_messages"), 2)
	s.untilQueued(0)
}

func (s site) publishAsAnotherProtocol(subject string) error {
	return s.Do(s.t.Context(), func(tx *broker.Tx) error {
		_, err := tx.Publish(broker.Message{Subject: subject})
		return err
	})
}

func TestFullDiskRefusesEveryProtocolsPublisher(t *testing.T) {
	s := start(t, "", "limits: {min_free_disk: 1000TB}")
	s.absent("offline", "queued")
	s.connect("member").Subscribe("$share/g/shared", 1)
	slow, p := s.connect("slow"), s.connect("publisher")
	slow.Subscribe("live", 1)
	for _, topic := range []string{"queued", "shared"} {
		equal(t, p.Publish(topic, "", 1), packets.PubackQuotaExceeded)
		equal(t, errors.Is(s.publishAsAnotherProtocol(topic), core.ErrFull), true)
	}
	equal(t, s.publishAsAnotherProtocol("unheard"), nil)

	// A clean session's messages are accepted for as long as they fit in memory.
	accepted, padding := 0, strings.Repeat("x", 50_000)
	for p.Publish("live", strconv.Itoa(accepted)+padding, 1) == 0 {
		accepted++
	}
	takeMany(slow, 0, accepted, "live", padding)
	equal(t, s.counter("mqtt_dropped_messages"), 0)
}
