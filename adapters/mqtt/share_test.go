package mqtt

import (
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const workers = "$share/workers/jobs"

func (s site) worker(id string) *mqtttest.Conn {
	c := s.connect(id)
	c.Subscribe(workers, 1)
	return c
}

// holdJobs has a member take ten messages without acknowledging them, and returns their packet IDs.
func (s site) holdJobs(c *mqtttest.Conn) (ids []uint16) {
	c.Subscribe(workers, 1)
	publishMany(s.connect("publisher"), 10, numbered("jobs", ""))
	for i := range 10 {
		ids = append(ids, c.ExpectPublish("jobs", strconv.Itoa(i), 1).PacketID)
	}
	return ids
}

func TestLostMembersMessagesGoToAnother(t *testing.T) {
	testserver.SkipIfShort(t)
	ends := map[string]func(site, *mqtttest.Conn){
		"is killed":     func(_ site, c *mqtttest.Conn) { c.Drop() },
		"disconnects":   func(_ site, c *mqtttest.Conn) { c.Disconnect() },
		"unsubscribes":  func(_ site, c *mqtttest.Conn) { c.Unsubscribe(workers); c.Drop() },
		"is taken over": func(s site, _ *mqtttest.Conn) { s.connect("lost").Disconnect() },
	}
	for name, end := range ends {
		for _, expiry := range []uint32{0, 3600} {
			for _, other := range []string{"is there", "comes later", "comes after a restart"} {
				t.Run(name+", expiry "+strconv.Itoa(int(expiry))+", another "+other, func(t *testing.T) {
					s := start(t, "", "sync: 1s")
					lost := s.with(mqtttest.Options{ClientID: "lost", SessionExpiry: expiry})
					s.holdJobs(lost)
					var heir *mqtttest.Conn
					if other == "is there" {
						heir = s.worker("heir")
					}
					if end(s, lost); other == "comes after a restart" {
						s.Restart()
					}
					if heir == nil {
						heir = s.worker("heir")
					}
					takeMany(heir, 0, 10, "jobs", "")
					heir.Disconnect()
					back := s.resume("lost")
					back.Subscribe(workers, 1)
					back.ExpectNoMore(back, "jobs", 1)
					back.Ping()
					s.connect("lost").Disconnect()
					s.expectNothingStored()
				})
			}
		}
	}
}

func TestExpiredMembersMessagesWaitForTheNext(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "streams: {wills: {subjects: [wills]}}")
	lost := s.with(mqtttest.Options{SessionExpiry: 1, Will: &packets.Publish{Topic: "wills", Properties: &packets.Properties{WillDelayInterval: new(uint32(60))}}})
	s.holdJobs(lost)
	lost.Drop()
	s.untilLength("wills", 1)
	equal(t, s.connect("publisher").Publish("jobs", "for nobody", 1), packets.PubackNoMatchingSubscribers)
	equal(t, s.backlog("mqtt_share_backlog_messages"), 10)
	takeMany(s.worker("heir"), 0, 10, "jobs", "")
}

func TestMemberThatReturnsFirstGetsItsMessagesAgain(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "")
	ids := s.holdJobs(s.resume("worker"))
	s.Restart()
	c := s.resume("worker")
	other := s.worker("other")
	for i, id := range ids {
		m := c.Take("jobs", strconv.Itoa(i), 1)
		equal(t, []any{m.PacketID, m.Duplicate}, []any{id, true})
	}
	c.Disconnect()
	other.ExpectNoMore(other, "jobs", 1)
}

func TestSharedMessageAtQoS2StaysWithItsMember(t *testing.T) {
	for name, expiry := range map[string]uint32{"that returns": 3600, "whose session ends": 0} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "", "")
			c, p := s.with(mqtttest.Options{ClientID: "worker", SessionExpiry: expiry, Properties: packets.Properties{ReceiveMaximum: new(uint16(1))}}), s.connect("publisher")
			c.Subscribe(workers, 2)
			p.Publish("jobs", "sent", 2)
			p.Publish("jobs", "waiting", 2)
			sent := c.ExpectPublish("jobs", "sent", 2)
			c.Drop()
			other := s.worker("other")
			other.Take("jobs", "waiting", 1)
			other.ExpectNoMore(p, "jobs", 1)
			if expiry == 0 {
				equal(t, s.counter("mqtt_abandoned_messages"), 1)
			} else {
				other.Ping()
				s.Restart()
				equal(t, s.resume("worker").Take("jobs", "sent", 2).PacketID, sent.PacketID)
			}
			s.untilQueued(0)
		})
	}
}

func TestSharedMessageTooLargeForOneMemberGoesToAnother(t *testing.T) {
	s, large := start(t, "", ""), strings.Repeat("x", 300)
	small := s.with(mqtttest.Options{Properties: packets.Properties{MaximumPacketSize: new(uint32(200))}})
	small.Subscribe(workers, 1)
	p := s.connect("publisher")
	p.Publish("jobs", large, 1)
	small.ExpectNoMore(p, "jobs", 1)
	s.worker("big").Take("jobs", large, 1)
	equal(t, s.counter("mqtt_dropped_messages"), 0)
}

func TestMemberAtQoS0TakesNothingThatWaits(t *testing.T) {
	s := start(t, "", "")
	s.absent("worker", workers)
	p := s.connect("publisher")
	publishMany(p, 10, numbered("jobs", ""))
	watcher := s.connect("watcher")
	watcher.Subscribe(workers, 0)
	watcher.ExpectNoMore(p, "jobs", 0)
	watcher.Disconnect()
	takeMany(s.resume("worker"), 0, 10, "jobs", "")
}
