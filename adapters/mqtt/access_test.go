package mqtt

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

const guardedStreams = "streams: {s: {subjects: [s.stored.>]}}"

func as(role string, o mqtttest.Options) mqtttest.Options {
	if role != accesstest.Stranger {
		o.Username, o.Password = role, accesstest.Password
	}
	return o
}

func (s site) reload(yaml string) {
	cfg, err := config.Parse([]byte("adapters: []\n"+yaml), "broker.yaml")
	equal(s.t, err, nil)
	equal(s.t, s.Reload(s.t.Context(), cfg), nil)
}

func TestRights(t *testing.T) {
	s := start(t, "", guardedStreams+accesstest.Users)
	const notAuthorized = 0x87
	publish := func(p packets.Publish) func(*mqtttest.Conn) byte {
		return func(c *mqtttest.Conn) byte { own := p; return c.PublishPacket(&own) }
	}
	subscribe := func(filter string) func(*mqtttest.Conn) byte {
		return func(c *mqtttest.Conn) byte {
			return c.TrySubscribe(&packets.Subscribe{Subscriptions: []packets.SubOptions{{Topic: filter, QoS: 1, RetainHandling: 2}}})[0]
		}
	}
	// An answer to a message needs no right beyond that by which the message came.
	answer := func(p packets.Packet) func(*mqtttest.Conn) byte {
		return func(c *mqtttest.Conn) byte { c.Send(p, &packets.Pingreq{}); c.Receive(); return 0 }
	}
	tried, clients := map[string]bool{}, strings.Replace(accesstest.AllUsers, "monitor", "", 1)
	for _, row := range []struct {
		name, allowed string
		will          string
		run           func(*mqtttest.Conn) byte
	}{
		{"CONNECT", clients, "", nil},
		{"CONNECT with a will", accesstest.Publishers, "s/a", nil},
		{"CONNECT with a delayed will", accesstest.Publishers, "$delayed/5/s/a", nil},
		{"PUBLISH", accesstest.Publishers, "", publish(packets.Publish{Topic: "s/a", QoS: 1})},
		{"PUBLISH to a stream", accesstest.Publishers, "", publish(packets.Publish{Topic: "s/stored/a", QoS: 2})},
		{"PUBLISH to clear what is retained", accesstest.Publishers, "", publish(packets.Publish{Topic: "s/a", QoS: 1, Retain: true})},
		{"PUBLISH with a delay", accesstest.Publishers, "", publish(packets.Publish{Topic: "$delayed/3600/s/a", QoS: 1})},
		{"PUBLISH to a stream with a delay", accesstest.Publishers, "", publish(packets.Publish{Topic: "$delayed/3600/s/stored/a", QoS: 1})},
		{"SUBSCRIBE", accesstest.Subscribers, "", subscribe("s/x")},
		{"SUBSCRIBE to more than one may have", "subscriber outsider", "", subscribe("+/x")},
		{"SUBSCRIBE to share", accesstest.Subscribers, "", subscribe("$share/g/s/x")},
		{"SUBSCRIBE to a group", accesstest.Consumers, "", subscribe("$share/g/s/stored/#")},
		{"SUBSCRIBE to a filtered group", accesstest.Consumers, "", subscribe("$share/g/s/stored/x")},
		{"UNSUBSCRIBE", clients, "", func(c *mqtttest.Conn) byte { return c.Unsubscribe("s/a")[0] }},
		{"PUBACK", clients, "", answer(&packets.Puback{PacketID: 1})},
		{"PUBREC", clients, "", answer(&packets.Pubrec{PacketID: 1})},
		{"PUBREL", clients, "", answer(&packets.Pubrel{PacketID: 1})},
		{"PUBCOMP", clients, "", answer(&packets.Pubcomp{PacketID: 1})},
		{"PINGREQ", clients, "", answer(&packets.Pingreq{})},
		{"DISCONNECT", clients, "", func(c *mqtttest.Conn) byte { c.Disconnect(); return 0 }},
	} {
		tried[strings.Fields(row.name)[0]] = true
		accesstest.Try(t, row.name, row.allowed, func(role string) bool {
			c, o := mqtttest.Dial(t, s.Addr(), mqtttest.V5), mqtttest.Options{}
			defer c.Close()
			if row.will != "" {
				o.Will = &packets.Publish{Topic: row.will}
			}
			code := c.Handshake(as(role, o)).ReasonCode
			if code == 0 && row.run != nil {
				code = row.run(c)
			}
			return code == notAuthorized
		})
	}
	var sentByClients []string
	for kind := packet.TypeConnect; kind <= packet.TypeDisconnect; kind++ {
		if name := kind.String(); !strings.Contains("CONNACK SUBACK UNSUBACK PINGRESP", name) {
			sentByClients = append(sentByClients, name)
		}
	}
	accesstest.Complete(t, sentByClients, func(name string) bool { return tried[name] })
}

func TestWildcardsAndRetainedMessagesKeepToRights(t *testing.T) {
	s := start(t, "", guardedStreams+accesstest.Users)
	admin, subscriber, outsider := s.with(as("admin", mqtttest.Options{})), s.with(as("subscriber", mqtttest.Options{})), s.with(as("outsider", mqtttest.Options{}))
	for _, topic := range []string{"other/kept", "s/kept"} {
		admin.PublishPacket(&packets.Publish{Topic: topic, Payload: []byte("r"), QoS: 1, Retain: true})
	}
	subscriber.Subscribe("#", 1)
	subscriber.Take("s/kept", "r", 1)
	admin.Publish("other/a", "", 1)
	s.add("s.secret", "data", "an entry that names no subject needs the right to its stream")
	subscriber.ExpectNoMore(admin, "s/a", 1)

	subscriber.Unsubscribe("#")
	subscriber.Subscribe("$share/g/+/x", 1)
	outsider.Subscribe("$share/g/+/x", 1)
	for range 4 {
		admin.Publish("other/x", "", 1)
		outsider.Take("other/x", "", 1)
	}
	subscriber.ExpectNoMore(admin, "s/x", 1)
}

func TestSessionBelongsToItsUser(t *testing.T) {
	s := start(t, "", guardedStreams+accesstest.Users)
	device := mqtttest.Options{ClientID: "device", Resume: true, SessionExpiry: 3600}
	own := s.with(as("subscriber", device))
	own.Subscribe("s/#", 1)
	equal(t, mqtttest.Dial(t, s.Addr(), mqtttest.V5).Handshake(as("outsider", mqtttest.Options{ClientID: "device"})).ReasonCode, 0x87)
	own.Disconnect()
	s.Restart()
	equal(t, mqtttest.Dial(t, s.Addr(), mqtttest.V5).Handshake(as("outsider", device)).ReasonCode, 0x87)

	// What has waited is held to the rights at the time that it goes out.
	admin := s.with(as("admin", mqtttest.Options{}))
	admin.Publish("s/a", "", 1)
	admin.Publish("s/b", "", 1)
	s.reload(guardedStreams + strings.Replace(accesstest.Users, "{read: [s.>]}", "{read: [s.b]}", 1))
	own = s.with(as("subscriber", device))
	own.Take("s/b", "", 1)
	equal(t, s.counter("mqtt_dropped_messages"), 1)

	s.reload(guardedStreams + strings.Replace(accesstest.Users, "name: subscriber", "name: successor", 1))
	own.ExpectClosed(mqtttest.Silent)
	equal(t, s.with(as("successor", device)).Connack.SessionPresent, false)
}

func TestSessionFromBeforeThereWereUsersGoesOn(t *testing.T) {
	s := start(t, "", "")
	c := s.resume("device")
	c.Subscribe("+/a", 1)
	c.Disconnect()
	s.reload(accesstest.Users)
	admin := s.with(as("admin", mqtttest.Options{}))
	admin.Publish("other/a", "", 1)
	admin.Publish("s/a", "", 1)
	s.with(as("subscriber", mqtttest.Options{ClientID: "device", Resume: true})).Take("s/a", "", 1)
}

func TestSessionsWithOneFilterKeepToTheirOwnRights(t *testing.T) {
	s := start(t, "", accesstest.Users)
	resume := func(role string) *mqtttest.Conn {
		return s.with(as(role, mqtttest.Options{ClientID: role, Resume: true, SessionExpiry: 3600}))
	}
	for _, role := range []string{"admin", "subscriber"} {
		c := resume(role)
		c.Subscribe("#", 1)
		c.Disconnect()
	}
	p := s.with(as("admin", mqtttest.Options{}))
	for _, topic := range []string{"s/first", "other/secret", "s/last"} {
		p.Publish(topic, "", 1)
	}
	equal(t, s.backlog("mqtt_session_backlog_messages"), 5)
	c := resume("subscriber")
	c.Take("s/first", "", 1)
	c.Take("s/last", "", 1)
	equal(t, s.counter("mqtt_dropped_messages"), 0)
}

func TestShareKeepsAMessageFromAMemberWhoMayNotReadIt(t *testing.T) {
	s := start(t, "", accesstest.Users)
	admin := s.with(as("admin", mqtttest.Options{}))
	admin.Subscribe("$share/g/#", 1)
	admin.Publish("other/secret", "", 1)
	s.add("s.secret", "data", "names no subject")
	admin.Publish("s/a", "", 1)
	admin.Drop()
	c := s.with(as("subscriber", mqtttest.Options{}))
	c.Subscribe("$share/g/#", 1)
	c.Take("s/a", "", 1)
	admin = s.with(as("admin", mqtttest.Options{}))
	admin.Subscribe("$share/g/#", 1)
	admin.Take("other/secret", "", 1)
	admin.Take("s/secret", "names no subject", 1)
}

func TestRefusedMessageIsNotRetained(t *testing.T) {
	s := start(t, "", guardedStreams+accesstest.Users)
	outsider := s.with(as("outsider", mqtttest.Options{}))
	for _, topic := range []string{"s/a", "s/stored/a", "$delayed/0/s/a"} {
		equal(t, outsider.PublishPacket(&packets.Publish{Topic: topic, Payload: []byte("r"), QoS: 1, Retain: true}), 0x87)
	}
	equal(t, s.stored(0), nil)
}

// The will is published in a Tx of the admin who takes the session over.
func TestWillHasTheRightsOfItsOwnSession(t *testing.T) {
	s := start(t, "", accesstest.Users)
	subscriber := s.with(as("subscriber", mqtttest.Options{}))
	subscriber.Subscribe("s/will", 1)
	device := mqtttest.Options{ClientID: "device", Will: &packets.Publish{Topic: "s/will", Payload: []byte("w"), QoS: 1}}
	s.with(as("publisher", device))
	s.with(as("admin", mqtttest.Options{ClientID: "device"})).Disconnect()
	subscriber.Take("s/will", "w", 1)

	s.with(as("publisher", device))
	s.reload(strings.Replace(accesstest.Users, "subjects: {write: [s.>]}", "subjects: {write: [s.other]}", 1))
	admin := s.with(as("admin", mqtttest.Options{ClientID: "device"}))
	subscriber.ExpectNoMore(admin, "s/will", 1)
	equal(t, s.counter("mqtt_refused_requests"), 1)
}
