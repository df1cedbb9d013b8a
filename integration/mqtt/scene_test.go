package mqtt

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// scene is one run of a scenario: a server, a version and names of its own.
type scene struct {
	*testing.T
	addr      string
	mosquitto bool
	version   mqtttest.Version
	// prefix is the first level of the scene's topics.
	prefix string
}

var names atomic.Int64

func unique(kind string) string { return fmt.Sprint(kind, names.Add(1)) }

// run plays a subtest, which has a prefix of its own.
func (s scene) run(name string, play func(s *scene)) {
	s.Run(name, func(t *testing.T) {
		s.T, s.prefix = t, unique("scene")
		play(&s)
	})
}

func (s *scene) v5() bool { return s.version == mqtttest.V5 }

func (s *scene) topic(rest string) string { return s.prefix + "/" + rest }

// code picks a code by the scene's version.
func (s *scene) code(in311, in5 byte) byte {
	if s.v5() {
		return in5
	}
	return in311
}

// fleeting returns the options of a new client whose session ends with its connection.
func (s *scene) fleeting() mqtttest.Options {
	return mqtttest.Options{Version: s.version, ClientID: unique("client")}
}

// lasting returns the options of a new client whose session outlasts the test.
func (s *scene) lasting() mqtttest.Options {
	o := s.fleeting()
	o.Resume, o.SessionExpiry = true, 3600
	return o
}

func (s *scene) dial() *mqtttest.Conn {
	s.Helper()
	return mqtttest.Dial(s.T, s.addr, s.version)
}

func (s *scene) connect(o mqtttest.Options) *mqtttest.Conn {
	s.Helper()
	return mqtttest.Connect(s.T, s.addr, o)
}

// resume connects, and checks that the server still had the session.
func (s *scene) resume(o mqtttest.Options) *mqtttest.Conn {
	s.Helper()
	c := s.connect(o)
	equal(s, "Session Present", c.Connack.SessionPresent, true)
	return c
}

// begin connects, and checks that the session is new.
func (s *scene) begin(o mqtttest.Options) *mqtttest.Conn {
	s.Helper()
	c := s.connect(o)
	equal(s, "Session Present", c.Connack.SessionPresent, false)
	return c
}

func (s *scene) client() *mqtttest.Conn {
	s.Helper()
	return s.connect(s.fleeting())
}

func (s *scene) subscriber(filter string, qos byte) *mqtttest.Conn {
	s.Helper()
	c := s.client()
	c.Subscribe(filter, qos)
	return c
}

// absentee leaves a lasting session with one subscription, and returns the
// options that resume it.
func (s *scene) absentee(filter string, qos byte) mqtttest.Options {
	s.Helper()
	o := s.lasting()
	c := s.begin(o)
	c.Subscribe(filter, qos)
	c.Disconnect()
	return o
}

// pass returns once the server's clock has moved on by at least this many
// seconds, which a will with that delay proves.
func (s *scene) pass(seconds uint32) {
	s.Helper()
	topic := unique("clock")
	watcher := s.subscriber(topic, 1)
	o := s.lasting()
	o.Version, o.Will = mqtttest.V5, delayed(message(topic, "time", 1), seconds)
	s.connect(o).Drop()
	watcher.Take(topic, "time", 1)
}

func message(topic, payload string, qos byte) *packets.Publish {
	return &packets.Publish{Topic: topic, Payload: []byte(payload), QoS: qos, Properties: &packets.Properties{}}
}

func retain(p *packets.Publish) *packets.Publish {
	p.Retain = true
	return p
}

func delayed(will *packets.Publish, seconds uint32) *packets.Publish {
	will.Properties.WillDelayInterval = &seconds
	return will
}

func expiring(p *packets.Publish, seconds uint32) *packets.Publish {
	p.Properties.MessageExpiry = &seconds
	return p
}

func subscription(o ...packets.SubOptions) *packets.Subscribe {
	return &packets.Subscribe{PacketID: 1, Subscriptions: o}
}

func equal[T any](s *scene, what string, got, want T) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// stated returns the value of a property that must be there.
func stated[T any](s *scene, what string, property *T) T {
	s.Helper()
	if property == nil {
		s.Fatalf("%s is missing", what)
	}
	return *property
}

// upToMarker has a marker published at QoS 1, and returns and acknowledges the
// messages that c receives before it.
func upToMarker(c, from *mqtttest.Conn, topic string) []*mqtttest.Message {
	from.Publish(topic, "marker", 1)
	var all []*mqtttest.Message
	for {
		m := c.ReceivePublish()
		if c.Ack(m); string(m.Payload) == "marker" {
			return all
		}
		all = append(all, m)
	}
}

func payloads(messages []*mqtttest.Message) []string {
	var all []string
	for _, m := range messages {
		all = append(all, string(m.Payload))
	}
	return all
}
