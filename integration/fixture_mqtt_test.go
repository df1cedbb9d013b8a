package integration

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var firmware = strings.Repeat("f", 130<<10)

// Each data directory has every kind of MQTT state, half of it in a checkpoint. Once released it never changes.
func TestReleasedSessionsOpen(t *testing.T) {
	t.Run("format 1", func(t *testing.T) { expectSessions(t, "testdata/sessions", 1, 1) })
	t.Run("format 2", func(t *testing.T) { expectSessions(t, "testdata/sessions2", 24240, 9603) })
}

// expectSessions takes the packet ID of each session's PUBREL, which is random since format 2.
func expectSessions(t *testing.T, dir string, pubrelIDs ...uint16) {
	w := openReleased(t, dir, withMQTT, writeSession)
	for i, id := range []string{"saved", "logged"} {
		c := w.resumeMQTT(id)
		expectEqual(t, "the PUBREL", mqtttest.Expect[*packets.Pubrel](c).PacketID, pubrelIDs[i])
		expectEqual(t, "DUP", c.ExpectPublish(id+"/sent", "s", 1).Duplicate, true)
		expectEqual(t, "the identifiers", c.ExpectPublish(id+"/firmware", firmware, 1).SubscriptionIDs, []int{7})
		c.ExpectPublish(id+"/will", "w", 1)
		c.ExpectPublish(id+"/delayed", "d", 1)
		expectEqual(t, "the PUBCOMP", c.Release(9), 0)
		c.Subscribe("retained/"+id, 0)
		expectEqual(t, "the content type", c.ExpectPublish("retained/"+id, "r", 0).Properties.ContentType, "text/plain")
		c.Subscribe("$share/g/orders/"+id, 1)
		c.ExpectPublish("orders/"+id, "o", 1)
		c.ExpectQuiet()
	}
}

func writeSession(w *weir, id string) {
	c, twin := w.resumeMQTT(id), w.resumeMQTT(id+"-twin")
	p := mqtttest.Connect(w.t, w.addr("mqtt"), mqtttest.Options{Will: &packets.Publish{Topic: id + "/will", Payload: []byte("w"), QoS: 1}})
	c.SubscribeWith(packets.SubOptions{Topic: id + "/+", QoS: 2}, 7)
	twin.Subscribe(id+"/firmware", 1)
	twin.Subscribe("$share/g/orders/"+id, 1)
	twin.Disconnect()
	p.Publish(id+"/recorded", "", 2)
	c.Record(c.ReceivePublish().PacketID)
	c.Send(&packets.Publish{Topic: "unreleased", QoS: 2, PacketID: 9})
	mqtttest.Expect[*packets.Pubrec](c)
	p.Publish(id+"/sent", "s", 1)
	c.Drop()
	p.Publish(id+"/firmware", firmware, 1)
	p.Publish("orders/other", "", 1)
	p.Publish("orders/"+id, "o", 1)
	p.PublishPacket(&packets.Publish{Topic: "retained/" + id, Payload: []byte("r"), QoS: 1, Retain: true, Properties: &packets.Properties{ContentType: "text/plain"}})
	p.Publish("$delayed/5/"+id+"/delayed", "d", 1)
}
