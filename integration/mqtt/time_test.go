package mqtt

import (
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var keepAlive = []scenario{
	{"silence for one and a half keep-alives closes the connection and publishes the will", both, func(s *scene) {
		o, watcher := s.testator()
		o.KeepAlive = 2
		start := time.Now()
		s.connect(o).ExpectClosed(either(s, keepAliveCode, 0x8D, mqtttest.Silent))
		s.expectElapsed(start, 3*time.Second)
		s.expectWill(watcher) // the watcher was silent for longer, with a keep-alive of 0
	}},
	{"any packet keeps a connection alive", both, func(s *scene) {
		o := s.fleeting()
		o.KeepAlive = 2
		pinging := s.connect(o)
		o.ClientID = unique("client")
		publishing := s.connect(o)
		silent, watcher := s.testator()
		silent.KeepAlive = 3
		s.connect(silent)

		beat, start := time.NewTicker(200*time.Millisecond), time.Now()
		defer beat.Stop()
		for len(watcher.Drain()) == 0 {
			equal(s, "the silent client is overdue", time.Since(start) > patience, false)
			pinging.Ping()
			publishing.Publish(s.topic("beat"), "", 0)
			<-beat.C
		}
		pinging.ExpectQuiet()
		publishing.ExpectQuiet()
	}},
}

var expiry = []scenario{
	{"a session expires only while it has no connection", only5, func(s *scene) {
		topic, o := s.topic("a"), s.lasting()
		o.SessionExpiry = 1
		c := s.begin(o)
		c.Subscribe(topic, 1)
		s.pass(2)
		c.ExpectNoMore(c, topic, 1)
		c.Drop()
		s.pass(2)
		equal(s, "PUBACK", s.client().Publish(topic, "", 1), 0x10)
		s.begin(o)
	}},
	{"resuming stops a session's expiry", only5, func(s *scene) {
		topic, o := s.topic("a"), s.lasting()
		o.SessionExpiry = 3
		c := s.begin(o)
		c.Subscribe(topic, 1)
		c.Drop()
		c = s.resume(o)
		s.pass(4)
		c.ExpectNoMore(c, topic, 1)
	}},
	{"DISCONNECT changes a session's expiry", only5, func(s *scene) {
		leave := func(first, then uint32) mqtttest.Options {
			o := s.lasting()
			o.SessionExpiry = first
			c := s.begin(o)
			c.Send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: &then}})
			c.Drop()
			return o
		}
		s.begin(leave(3600, 0))
		shortened, lengthened, endless := leave(3600, 1), leave(1, 3600), leave(1, 0xFFFFFFFF)
		s.pass(2)
		s.begin(shortened)
		s.resume(lengthened)
		s.resume(endless)
	}},
	{"a queued message expires or has its time counted down", only5, func(s *scene) {
		topic, pub := s.topic("a"), s.client()
		o := s.absentee(topic, 1)
		pub.PublishPacket(expiring(message(topic, "brief", 1), 1))
		pub.PublishPacket(expiring(message(topic, "long", 1), 1000))
		pub.Publish(topic, "for ever", 1)
		s.pass(2)
		sub := s.resume(o)
		s.expectLifetime(sub.Take(topic, "long", 1), 900, 998)
		equal(s, "Message Expiry Interval", sub.Take(topic, "for ever", 1).Properties.MessageExpiry, nil)
	}},
	{"a message expires while it waits for the window", only5, func(s *scene) {
		topic, o := s.topic("a"), s.fleeting()
		o.Properties.ReceiveMaximum = new(uint16(1))
		sub, pub := s.connect(o), s.client()
		sub.Subscribe(topic, 1)
		pub.Publish(topic, "in flight", 1)
		pub.PublishPacket(expiring(message(topic, "brief", 1), 1))
		s.pass(2)
		sub.Take(topic, "in flight", 1)
		sub.ExpectNoMore(pub, topic, 1)
	}},
	{"a retained message expires or has its time counted down", only5, func(s *scene) {
		pub := s.client()
		pub.PublishPacket(retain(expiring(message(s.topic("a"), "brief", 1), 1)))
		pub.PublishPacket(retain(expiring(message(s.topic("b"), "long", 1), 1000)))
		s.pass(2)
		sub := s.subscriber(s.topic("+"), 1)
		s.expectLifetime(sub.Take(s.topic("b"), "long", 1), 900, 998)
		sub.ExpectNoMore(pub, s.topic("c"), 1)
	}},
}

// patience is how long a scenario waits for something that is due.
const patience = 60 * time.Second

// expectElapsed allows a little for a server that rounds its clock.
func (s *scene) expectElapsed(start time.Time, least time.Duration) {
	s.Helper()
	if elapsed := time.Since(start); elapsed < least-100*time.Millisecond {
		s.Fatalf("it took %v, want %v", elapsed, least)
	}
}

func (s *scene) expectLifetime(m *mqtttest.Message, least, most uint32) {
	s.Helper()
	if left := stated(s, "Message Expiry Interval", m.Properties.MessageExpiry); left < least || left > most {
		s.Fatalf("the message has %d seconds left, want %d to %d", left, least, most)
	}
}
