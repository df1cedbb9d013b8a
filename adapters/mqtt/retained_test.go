package mqtt

import (
	"fmt"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

// The filters lead to more topics than one step searches.
func TestWildcardOverMoreRetainedTopicsThanOneStepSearches(t *testing.T) {
	const n = 18_000
	s := start(t, "", "sync: 1s")
	p := s.connect("publisher")
	retain := func(topic, payload string) {
		p.PublishPacket(&packets.Publish{Topic: topic, Payload: []byte(payload), QoS: 1, Retain: true})
	}
	// Every tenth topic ends in 0.
	topic := func(i int) string { return fmt.Sprint(i, "/", i%10) }
	publishMany(p, n, func(i int) packets.Publish {
		return packets.Publish{Topic: topic(i), Payload: []byte("old"), Retain: true}
	})
	retain("last/rare", "old")
	retain(topic(0), "replaced before")

	rare := s.connect("rare")
	rare.Subscribe("+/rare", 1)
	p.Publish("live/rare", "", 1)
	rare.Take("last/rare", "old", 1)
	rare.Take("live/rare", "", 1)

	c := s.connect("device")
	c.Subscribe("+/0", 1)
	retain(topic(n-10), "replaced after")
	retain(topic(n-20), "")
	retain("new/0", "new")
	var retained, live []string
	for len(retained) < n/10-1 || len(live) < 3 {
		m := c.ReceivePublish()
		c.Ack(m)
		if text := m.Topic + " " + string(m.Payload); m.Retain {
			retained = append(retained, text)
		} else {
			live = append(live, text)
			equal(t, len(retained) >= 1000, true)
		}
	}
	var want []string
	for i := 10; i < n-20; i += 10 {
		want = append(want, topic(i)+" old")
	}
	equal(t, retained, append(want, topic(n-10)+" replaced after", topic(0)+" replaced before"))
	equal(t, live, []string{topic(n-10) + " replaced after", topic(n-20) + " ", "new/0 new"})
	c.ExpectNoMore(p, "end/0", 1)
}
