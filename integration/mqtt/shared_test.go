package mqtt

import (
	"slices"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var shared = []scenario{
	{"each group gets each message once", both, func(s *scene) {
		filter, pub := s.topic("jobs/+"), s.client()
		first, second := s.member("g", filter), s.member("g", filter)
		other := s.member("h", filter)
		want := s.publishDigits(pub, s.topic("jobs/a"))
		a, b := s.share(first), s.share(second)
		equal(s, "both members got some", len(a) > 0 && len(b) > 0, true)
		equal(s, "each share is in order", slices.IsSorted(a) && slices.IsSorted(b), true)
		equal(s, "what the group got", slices.Sorted(slices.Values(append(a, b...))), want)
		equal(s, "what the other group got", s.share(other), want)
	}},
	{"one name with two filters is two groups", both, func(s *scene) {
		exact, wide := s.member("g", s.topic("jobs/a")), s.member("g", s.topic("jobs/#"))
		want := s.publishDigits(s.client(), s.topic("jobs/a"))
		equal(s, "the first group", s.share(exact), want)
		equal(s, "the second group", s.share(wide), want)
	}},
	{"a shared subscription gets its own copy", only5, func(s *scene) {
		topic, c := s.topic("a"), s.subscriber(s.topic("end"), 1)
		c.SubscribeWith(packets.SubOptions{Topic: topic, QoS: 2}, 1)
		c.SubscribeWith(packets.SubOptions{Topic: "$share/g/" + topic, QoS: 1}, 2)
		c.Publish(topic, "hello", 2)
		equal(s, "copies", copies(upToMarker(c, c, s.topic("end"))), []string{"QoS 1 [2]", "QoS 2 [1]"})
	}},
	{"members that leave get no more", both, func(s *scene) {
		topic := s.topic("a")
		stays, unsubscribes, ends := s.member("g", topic), s.member("g", topic), s.member("g", topic)
		unsubscribes.Unsubscribe("$share/g/" + topic)
		ends.Disconnect()
		want := s.publishDigits(s.client(), topic)
		equal(s, "the remaining member", s.share(stays), want)
		equal(s, "the former member", s.share(unsubscribes), nil)
	}},
	{"connected members are preferred", both, func(s *scene) {
		topic := s.topic("a")
		s.absentee("$share/g/"+topic, 1)
		present := s.member("g", topic)
		all := len(s.publishDigits(s.client(), topic))
		equal(s, "messages for the connected member", len(s.share(present)), either(s, absentMembers, all, all/2))
	}},
	{"with no member connected messages are queued", both, func(s *scene) {
		topic := s.topic("a")
		o := s.absentee("$share/g/"+topic, 1)
		want := s.publishDigits(s.client(), topic)
		c := s.resume(o)
		equal(s, "the queue", payloads(upToMarker(c, c, topic)), want)
	}},
	{"a share needs a filter", only5, func(s *scene) {
		for _, filter := range []string{"$share/g", "$share/g/"} {
			c, p := s.client(), subscription(packets.SubOptions{Topic: filter})
			if s.departs(badFilter) {
				c.Send(p)
				c.ExpectClosed(protocolError)
				continue
			}
			equal(s, "SUBACK for "+filter, c.TrySubscribe(p), []byte{0x8F})
		}
	}},
	{"a share needs a plain name", only5, func(s *scene) {
		for _, share := range []string{"$share//", "$share/+/"} {
			codes := s.client().TrySubscribe(subscription(packets.SubOptions{Topic: share + s.topic("a")}))
			equal(s, "SUBACK for "+share, codes, []byte{either[byte](s, badShareName, 0x8F, 0)})
		}
	}},
}

// member returns a client with a shared subscription, for share.
func (s *scene) member(group, filter string) *mqtttest.Conn {
	s.Helper()
	return s.subscriber("$share/"+group+"/"+filter, 1)
}

// share returns the payloads that have been given to a member so far.
func (s *scene) share(member *mqtttest.Conn) []string {
	s.Helper()
	end := unique("end")
	member.Subscribe(end, 1)
	return payloads(upToMarker(member, member, end))
}

func (s *scene) publishDigits(pub *mqtttest.Conn, topic string) []string {
	s.Helper()
	digits := strings.Split("0123456789", "")
	for _, digit := range digits {
		equal(s, "PUBACK", pub.Publish(topic, digit, 1), 0)
	}
	return digits
}
