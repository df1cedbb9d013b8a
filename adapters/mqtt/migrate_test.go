package mqtt

import (
	"cmp"
	"fmt"
	"strconv"
	"testing"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// writeFormat1 stores sessions as format 1 has them, each with n messages, of which it has
// been sent three and has acknowledged the second. Every other message of the sessions after
// the first has a body in mqtt/messages.
func writeFormat1(tx *broker.Tx, ids []string, n int) error {
	add := func(stream string, p packet.Publish) core.Slot {
		return tx.Hidden(stream).AppendAccepted(p.Append([]byte{0}, packet.V5))
	}
	state := map[string]string{}
	for i := range n {
		var body core.Slot
		for at, id := range ids {
			p := packet.Publish{Topic: "a", Payload: []byte(strconv.Itoa(i)), QoS: 1}
			if at > 0 && i%2 == 0 {
				if at == 1 {
					body = add("mqtt/messages", p)
				}
				p.Topic, p.Payload, state[fmt.Sprint("mqtt/c/", id, "\x00b", i+1)] = "#", nil, fmt.Sprint(body.Ordinal, body.Size)
			}
			p.SubscriptionIDs = []uint32{uint32(at + 1)}
			if slot := add("mqtt/q/"+id, p); i == 1 {
				tx.Hidden("mqtt/q/" + id).Remove(slot)
			}
		}
	}
	for _, id := range ids {
		key := "mqtt/c/" + id + "\x00"
		state[key+"S"], state[key+"sa"], state[key+"n"] = `{"expiry":4294967295}`, `{"qos":1}`, "3"
	}
	for key, value := range state {
		if err := tx.SetState(key, value); err != nil {
			return err
		}
	}
	return nil
}

func TestQueuesOfFormat1AreConverted(t *testing.T) {
	const n = 1200
	for name, yaml := range map[string]string{"with room": "", "on a full disk": "limits: {min_free_disk: 1000TB}"} {
		t.Run(name, func(t *testing.T) {
			s, ids := start(t, "", "memory: 64KiB\nsync: 1s\n"+yaml), []string{"with copies", "first", "second", "third"}
			s.Must(func(tx *broker.Tx) error { return writeFormat1(tx, ids, n) })
			s.Restart()
			equal(t, len(s.stored(0)), 6*len(ids)+1)
			equal(t, s.backlog("mqtt_session_backlog_messages"), int64(len(ids)*(n-1)))
			if yaml == "" {
				s.connect("publisher").Publish("a", "new", 1)
			}
			s.Restart()
			for at, id := range ids {
				c := s.resume(id)
				for _, i := range []int{0, 2} {
					m := c.Take("a", strconv.Itoa(i), 1)
					equal(t, []any{m.PacketID, m.Duplicate, m.SubscriptionIDs}, []any{uint16(i + 1), true, []int{at + 1}})
				}
				if takeMany(c, 3, n, "a", ""); yaml == "" {
					c.Take("a", "new", 1)
				}
				s.connect(id).Disconnect()
			}
			s.expectNothingStored()
			for _, id := range ids {
				equal(t, ask(s, func(tx *broker.Tx) uint64 { return tx.Hidden("mqtt/q/" + id).Info().Next }), 1)
			}
		})
	}
}

// writeBodies stores n messages of format 1 that each have a body. A session is listed once
// for each copy that it has of every message, and has been sent its first entry.
func writeBodies(tx *broker.Tx, ids []string, n int) (err error) {
	set := func(id, part, value string) { err = cmp.Or(err, tx.SetState("mqtt/c/"+id+"\x00"+part, value)) }
	add := func(stream, topic, payload string) core.Slot {
		p := packet.Publish{Topic: topic, Payload: []byte(payload), QoS: 1}
		return tx.Hidden(stream).AppendAccepted(p.Append([]byte{0}, packet.V5))
	}
	for i := range n {
		body := add("mqtt/messages", "a", strconv.Itoa(i))
		for _, id := range ids {
			set(id, fmt.Sprint("b", add("mqtt/q/"+id, "#", "").Ordinal), fmt.Sprint(body.Ordinal, body.Size))
		}
	}
	for _, id := range ids {
		set(id, "S", `{"expiry":4294967295}`)
		set(id, "sa", `{"qos":1}`)
		set(id, "n", "1")
	}
	return err
}

func TestConvertedBacklogCostsAPosition(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 50
	s, ids := start(t, "", "sync: 1s"), []string{"a", "b", "c", "d"}
	s.Must(func(tx *broker.Tx) error { return writeBodies(tx, ids, n) })
	s.Restart()
	s.connect("publisher").Publish("a", strconv.Itoa(n), 1)
	// The message in flight is a body, and a token and an entry for each session.
	values, _ := s.queued()
	equal(t, values, int64(1+2*len(ids)+n))
	s.Restart()
	for _, id := range ids {
		takeMany(s.resume(id), 0, n+1, "a", "")
		s.connect(id).Disconnect()
	}
	s.expectNothingStored()
}

// A session has a message twice if it has both a plain and a shared subscription to it.
func TestBothCopiesOfAMessageAreConverted(t *testing.T) {
	const n = 50
	s := start(t, "", "sync: 1s")
	s.Must(func(tx *broker.Tx) error { return writeBodies(tx, []string{"twice", "twice", "once"}, n) })
	s.Restart()
	equal(t, s.backlog("mqtt_session_backlog_messages"), 3*n)
	c := s.resume("twice")
	for i := range 2 * n {
		c.Take("a", strconv.Itoa(i/2), 1)
	}
	takeMany(s.resume("once"), 0, n, "a", "")
	equal(t, s.counter("mqtt_dropped_messages"), 0)
	s.untilQueued(0)
}
