package mqtt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var subscriptions = []scenario{
	{"SUBACK has a code for each filter", both, func(s *scene) {
		codes := s.client().TrySubscribe(subscription(
			packets.SubOptions{Topic: s.topic("a"), QoS: 2},
			packets.SubOptions{Topic: s.topic("b"), QoS: 0},
			packets.SubOptions{Topic: s.topic("c"), QoS: 1},
		))
		equal(s, "SUBACK", codes, []byte{2, 0, 1})
	}},
	{"subscribing again replaces the subscription", both, func(s *scene) {
		topic := s.topic("a")
		sub, pub := s.subscriber(topic, 2), s.client()
		sub.Subscribe(topic, 1)
		pub.Publish(topic, "once", 2)
		sub.Take(topic, "once", 1)
		sub.ExpectNoMore(pub, topic, 1)
	}},
	{"UNSUBSCRIBE removes exactly the filters that it names", both, func(s *scene) {
		sub, pub := s.subscriber(s.topic("a"), 1), s.client()
		sub.Subscribe(s.topic("b"), 1)
		codes := sub.Unsubscribe(s.topic("+"), s.topic("a"), s.topic("a"))
		if s.v5() {
			equal(s, "UNSUBACK", codes, []byte{0x11, 0, 0x11})
		}
		pub.Publish(s.topic("a"), "unheard", 1)
		sub.ExpectNoMore(pub, s.topic("b"), 1)
	}},
	{"a delivery is completed after UNSUBSCRIBE", both, func(s *scene) {
		topic := s.topic("a")
		sub := s.subscriber(topic, 2)
		s.client().Publish(topic, "begun", 2)
		m := sub.ExpectPublish(topic, "begun", 2)
		sub.Unsubscribe(topic)
		equal(s, "PUBREL", sub.Record(m.PacketID), 0)
	}},
	{"overlapping subscriptions", both, func(s *scene) {
		topic, sub, pub := s.topic("a/b"), s.client(), s.client()
		sub.SubscribeWith(packets.SubOptions{Topic: s.topic("a/#"), QoS: 1}, 1)
		sub.SubscribeWith(packets.SubOptions{Topic: s.topic("a/+"), QoS: 2}, 2)
		sub.SubscribeWith(packets.SubOptions{Topic: topic, QoS: 1}, 0)
		sub.Subscribe(s.topic("end"), 1)
		pub.Publish(topic, "hello", 2)
		got := copies(upToMarker(sub, pub, s.topic("end")))
		if s.v5() {
			equal(s, "copies", got, either(s, overlap, []string{"QoS 2 [1 2]"}, []string{"QoS 1 [1]", "QoS 1 []", "QoS 2 [2]"}))
		} else {
			equal(s, "copies", got, either(s, overlapQoS, []string{"QoS 2 []"}, []string{"QoS 1 []"}))
		}
	}},
	{"No Local withholds only the client's own messages", only5, func(s *scene) {
		topic, o := s.topic("a"), s.lasting()
		c, other := s.begin(o), s.subscriber(topic, 1)
		c.SubscribeWith(packets.SubOptions{Topic: topic, QoS: 1, NoLocal: true}, 0)
		c.Disconnect()
		c = s.resume(o)
		c.Publish(topic, "mine", 1)
		other.Take(topic, "mine", 1)
		c.ExpectNoMore(other, topic, 1)
	}},
	{"No Local leaves an overlapping subscription alone", only5, func(s *scene) {
		c := s.client()
		c.SubscribeWith(packets.SubOptions{Topic: s.topic("a"), QoS: 2, NoLocal: true}, 1)
		c.SubscribeWith(packets.SubOptions{Topic: s.topic("+"), QoS: 1}, 2)
		c.Publish(s.topic("a"), "mine", 2)
		equal(s, "copies", copies(upToMarker(c, c, s.topic("end"))), []string{"QoS 1 [2]"})
	}},
	{"a subscription's latest identifier comes with its messages", only5, func(s *scene) {
		topic, sub, pub := s.topic("a"), s.client(), s.client()
		for _, want := range [][]int{{1}, {268_435_455}, nil, {128}} {
			sub.SubscribeWith(packets.SubOptions{Topic: topic, QoS: 1}, cmp.Or(want...))
			pub.PublishPacket(described(message(topic, "hello", 1)))
			equal(s, "identifiers", sub.Take(topic, "hello", 1).SubscriptionIDs, want)
		}
	}},
	{"retained and queued messages have the identifier too", only5, func(s *scene) {
		topic, o, pub := s.topic("a"), s.lasting(), s.client()
		pub.PublishPacket(retain(message(topic, "kept", 1)))
		sub := s.begin(o)
		sub.SubscribeWith(packets.SubOptions{Topic: topic, QoS: 1}, 7)
		equal(s, "identifiers", sub.Take(topic, "kept", 1).SubscriptionIDs, []int{7})
		sub.Disconnect()
		pub.Publish(topic, "queued", 1)
		equal(s, "identifiers", s.resume(o).Take(topic, "queued", 1).SubscriptionIDs, []int{7})
	}},
}

// copies shows the QoS and the identifiers of each message, sorted.
func copies(messages []*mqtttest.Message) []string {
	var all []string
	for _, m := range messages {
		all = append(all, fmt.Sprint("QoS ", m.QoS, " ", m.SubscriptionIDs))
	}
	slices.Sort(all)
	return all
}
