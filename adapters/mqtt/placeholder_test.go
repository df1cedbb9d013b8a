package mqtt

import (
	"fmt"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// devices adds users who each have the topics below u/NAME and c/CLIENT_ID.
func devices(names ...string) string {
	yaml := accesstest.Users
	for _, name := range names {
		yaml += fmt.Sprintf(`  - {name: %q, password: open-sesame, subjects: {read: %s, write: %[2]s}}`+"\n", name, `["u.{user}.>", "c.{client_id}.>", all]`)
	}
	return yaml
}

func TestANameOrClientIDReachesOnlyItsOwnTopics(t *testing.T) {
	levels := []string{"a", "a.b", "*", ">", "%2A", "%", "a b", "zoë", "{user}", "{client_id}", "sensor", "sensor-7", "00-1A-2B-3C-4D-5E", "jo_b@example.com"}
	names := append([]string{"a/b", "+", "#", "a/#"}, levels...)
	s := start(t, "", devices(names...))
	admin := s.with(as("admin", mqtttest.Options{}))
	for _, name := range names {
		c := s.with(as(name, mqtttest.Options{ClientID: name}))
		c.Subscribe("#", 1)
		for _, root := range []string{"u/", "c/"} {
			for _, level := range append(levels, "a/b", "") {
				topic, own := root+level+"/x", level == name && name != "a/b" || name == "a" && level == "a/b"
				equal(t, c.Publish(topic, "", 1) != 0x87, own)
				if admin.Publish(topic, "", 1); own {
					c.Take(topic, "", 1)
					c.Take(topic, "", 1)
				}
			}
		}
		c.ExpectNoMore(admin, "all", 1)
		c.Disconnect()
	}
}

func TestPlaceholdersHoldForWhatIsStored(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", devices("a", "b"))
	device := func(user string) mqtttest.Options {
		return as(user, mqtttest.Options{ClientID: "id-" + user, Resume: true, SessionExpiry: 3600})
	}
	handshake := func(o mqtttest.Options) byte { return mqtttest.Dial(t, s.Addr(), mqtttest.V5).Handshake(o).ReasonCode }
	withWill := device("a")
	withWill.Will = &packets.Publish{Topic: "c/id-b/will", Payload: []byte("gone"), QoS: 1}
	equal(t, handshake(withWill), 0x87)
	withWill.Will.Topic = "c/id-a/will"
	s.with(withWill).Subscribe("#", 1)
	b := s.with(device("b"))
	b.Subscribe("#", 1)
	b.Disconnect()

	s.Restart()
	thief := device("b")
	thief.ClientID = "id-a"
	equal(t, handshake(thief), 0x87)
	admin := s.with(as("admin", mqtttest.Options{}))
	for _, topic := range []string{"all", "all", "u/a/x", "c/id-b/x"} {
		admin.PublishPacket(&packets.Publish{Topic: topic, Payload: []byte("m"), QoS: 1, Retain: topic != "all"})
	}
	equal(t, s.backlog("mqtt_session_backlog_messages"), 7)
	for user, own := range map[string]string{"a": "u/a/x", "b": "c/id-b/x"} {
		c := s.with(device(user))
		if user == "a" {
			c.Take("c/id-a/will", "gone", 1)
		}
		for _, topic := range []string{"all", "all", own} {
			c.Take(topic, "m", 1)
		}
		c.Subscribe("+/+/x", 1)
		c.Take(own, "m", 1) // the retained one
		c.ExpectQuiet()
	}
}

func TestAMACAddressAsClientID(t *testing.T) {
	const mac = "00:1a:2b:3c:4d:5e"
	c := start(t, "", devices("a")).with(as("a", mqtttest.Options{ClientID: mac}))
	c.Subscribe("c/"+mac+"/#", 1)
	equal(t, c.Publish("c/"+mac+"/x", "m", 1), 0)
	c.Take("c/"+mac+"/x", "m", 1)
}
