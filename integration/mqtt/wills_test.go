package mqtt

import (
	"fmt"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// testator returns options with a will at QoS 1, and a client that watches for it.
func (s *scene) testator() (mqtttest.Options, *mqtttest.Conn) {
	s.Helper()
	o := s.lasting()
	o.Will = message(s.topic("will"), "gone", 1)
	return o, s.subscriber(o.Will.Topic, 2)
}

func (s *scene) expectWill(watcher *mqtttest.Conn) *mqtttest.Message {
	s.Helper()
	m := watcher.Take(s.topic("will"), "gone", 1)
	s.expectNoWill(watcher)
	return m
}

func (s *scene) expectNoWill(watcher *mqtttest.Conn) {
	s.Helper()
	watcher.ExpectNoMore(watcher, s.topic("will"), 1)
}

func (s *scene) expectWillUnless(withheld bool, watcher *mqtttest.Conn) {
	s.Helper()
	if withheld {
		s.expectNoWill(watcher)
	} else {
		s.expectWill(watcher)
	}
}

var wills = []scenario{
	{"a lost connection publishes the will at its QoS", both, func(s *scene) {
		o, watcher := s.testator()
		for qos := range byte(3) {
			o.Will.QoS = qos
			s.connect(o).Drop()
			equal(s, "RETAIN", watcher.Take(o.Will.Topic, "gone", qos).Retain, false)
		}
		s.expectNoWill(s.subscriber(o.Will.Topic, 1))
	}},
	{"a protocol error publishes the will", both, func(s *scene) {
		o, watcher := s.testator()
		s.connect(o).SendRaw(mqtttest.Frame(0x00))
		s.expectWill(watcher)
	}},
	{"a second CONNECT publishes the will", both, func(s *scene) {
		o, watcher := s.testator()
		c := s.connect(o)
		c.Send(o.Packet())
		c.ExpectClosed(either(s, faultCodes, protocolError, mqtttest.Silent))
		s.expectWillUnless(s.departs(willOnSecondConnect), watcher)
	}},
	{"a takeover publishes the will", both, func(s *scene) {
		for _, resume := range []bool{false, true} {
			s.run(fmt.Sprint("resume=", resume), func(s *scene) {
				o, watcher := s.testator()
				s.connect(o)
				o.Resume, o.Will = resume, nil
				s.connect(o)
				s.expectWillUnless(resume && s.departs(willOnTakeover), watcher)
			})
		}
	}},
	{"DISCONNECT discards the will", both, func(s *scene) {
		o, watcher := s.testator()
		s.connect(o).Disconnect()
		o.Will = nil
		s.resume(o).Drop()
		s.expectNoWill(watcher)
	}},
	{"DISCONNECT 0x04 publishes the will", only5, func(s *scene) {
		o, watcher := s.testator()
		s.connect(o).Send(&packets.Disconnect{ReasonCode: 0x04})
		s.expectWill(watcher)
	}},
	{"a will may be retained", both, func(s *scene) {
		o, watcher := s.testator()
		o.Will.Retain = true
		s.connect(o).Drop()
		equal(s, "RETAIN", s.expectWill(watcher).Retain, false)
		equal(s, "RETAIN", s.expectWill(s.subscriber(o.Will.Topic, 1)).Retain, true)
	}},
	{"a will has its properties", only5, func(s *scene) {
		o, watcher := s.testator()
		expiring(described(o.Will), 1000)
		s.connect(o).Drop()
		m := s.expectWill(watcher)
		s.expectDescribed(m)
		s.expectLifetime(m, 900, 1000)
	}},
}

var delayedWills = []scenario{
	{"a will waits for its delay", only5, func(s *scene) {
		o, watcher := s.testator()
		delayed(o.Will, 2)
		c, start := s.connect(o), time.Now()
		c.Drop()
		s.expectWill(watcher)
		s.expectElapsed(start, 2*time.Second)
		s.resume(o)
	}},
	{"resuming cancels a delayed will", only5, func(s *scene) {
		o, watcher := s.testator()
		delayed(o.Will, 3)
		s.connect(o).Drop()
		o.Will = nil
		s.resume(o)
		s.pass(4)
		s.expectNoWill(watcher)
	}},
	{"a takeover that resumes cancels a delayed will", only5, func(s *scene) {
		o, watcher := s.testator()
		delayed(o.Will, 1)
		s.connect(o)
		o.Will = nil
		s.resume(o)
		s.pass(2)
		s.expectNoWill(watcher)
	}},
	{"a delayed will is published when its session expires", only5, func(s *scene) {
		o, watcher := s.testator()
		delayed(o.Will, 3600)
		o.SessionExpiry = 1
		s.connect(o).Drop()
		s.expectWill(watcher)
	}},
	{"a delayed will is published when its session ends with the connection", only5, func(s *scene) {
		o, watcher := s.testator()
		delayed(o.Will, 3600)
		o.SessionExpiry = 0
		s.connect(o).Drop()
		s.expectWillUnless(s.departs(willAtSessionEnd), watcher)
	}},
	{"a delayed will is published when a clean start ends its session", only5, func(s *scene) {
		o, watcher := s.testator()
		delayed(o.Will, 3600)
		s.connect(o).Drop()
		o.Resume, o.Will = false, nil
		s.begin(o)
		s.expectWillUnless(s.departs(willAtSessionEnd), watcher)
	}},
}
