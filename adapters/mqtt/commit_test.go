package mqtt

import (
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// The member's PUBACK changes the share's queue. The next message does not depend on that change.
func TestDurableMessageWaitsForNoLaterCommit(t *testing.T) {
	s := start(t, "", "")
	c := s.with(mqtttest.Options{Properties: packets.Properties{ReceiveMaximum: new(uint16(1))}})
	c.Subscribe("$share/g/jobs", 1)
	publishMany(s.connect("publisher"), 3, numbered("jobs", ""))
	hold := s.HoldSync()
	defer hold.Release()
	takeMany(c, 0, 3, "jobs", "")
}

func TestMessageFromAQueueWaitsForItsOwnCommit(t *testing.T) {
	s := start(t, "", "")
	c, p := s.with(mqtttest.Options{Properties: packets.Properties{ReceiveMaximum: new(uint16(1))}}), s.connect("publisher")
	c.Subscribe("$share/g/jobs", 1)
	p.Publish("jobs", "durable", 1)
	hold := s.HoldSync()
	p.Send(&packets.Publish{Topic: "jobs", QoS: 1, PacketID: 1})
	hold.Reached()
	c.Take("jobs", "durable", 1)
	hold.Fail()
	c.ExpectClosed(mqtttest.Silent)
}

func TestPersistentSessionWaitsForItsPacketID(t *testing.T) {
	s := start(t, "", "")
	c := s.with(mqtttest.Options{SessionExpiry: 60, Properties: packets.Properties{ReceiveMaximum: new(uint16(1))}})
	c.Subscribe("a", 1)
	publishMany(s.connect("publisher"), 2, numbered("a", ""))
	hold := s.HoldSync()
	c.Take("a", "0", 1)
	hold.Fail()
	c.ExpectClosed(mqtttest.Silent)
}
