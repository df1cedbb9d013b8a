package mqtt

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// crowd is more sessions than one step sends to.
const crowd = 270

func (s site) publishMessage(m broker.Message) (receivers int) {
	s.Must(func(tx *broker.Tx) error {
		p, err := tx.Publish(m)
		receivers = p.Receivers
		return err
	})
	return receivers
}

func TestCrowdGetsEveryMessageInOrder(t *testing.T) {
	s := start(t, "", "sync: 1s")
	var conns []*mqtttest.Conn
	for i := range crowd {
		c := s.with(mqtttest.Options{ClientID: fmt.Sprint(i), SessionExpiry: uint32(i % 2 * 3600)})
		c.Subscribe("news", 1)
		conns = append(conns, c)
	}
	s.absent("early", "news")
	publishMany(s.connect("publisher"), 3, numbered("news", ""))
	s.absent("late", "news")
	for _, c := range append(conns, s.resume("early")) {
		takeMany(c, 0, 3, "news", "")
	}
	equal(t, s.publishMessage(broker.Message{Subject: "news", Payload: []byte("last")}), crowd+2)
	s.resume("late").Take("news", "last", 1)
}

// The large message fills each window until it is discarded, and no acknowledgement follows.
func TestCrowdOfMembersGoesOnAfterADiscardedMessage(t *testing.T) {
	s := start(t, "", "sync: 1s\nstreams: {orders: {subjects: [orders.>]}}")
	var conns []*mqtttest.Conn
	for i := range crowd {
		c := s.with(mqtttest.Options{ClientID: fmt.Sprint(i), Properties: packets.Properties{ReceiveMaximum: new(uint16(1)), MaximumPacketSize: new(uint32(200))}})
		c.Subscribe("news", 1)
		c.Subscribe(fmt.Sprintf("$share/g%d/orders/#", i), 1)
		conns = append(conns, c)
	}
	s.Must(func(tx *broker.Tx) error {
		_, large := tx.Publish(broker.Message{Subject: "news", Payload: make([]byte, 300)})
		_, small := tx.Publish(broker.Message{Subject: "orders.new", Payload: []byte("a")})
		return errors.Join(large, small)
	})
	for _, c := range conns {
		c.Take("orders/new", "a", 1)
	}
}

func TestExpiredMessagesLeaveACrowdsBacklogs(t *testing.T) {
	const sessions, n = 80, 300
	s := start(t, "", "sync: 1s")
	for i := range sessions {
		s.absent(fmt.Sprint(i), "t")
	}
	expiring := func(at string) broker.Message {
		return broker.Message{Subject: "t", Payload: []byte(at), Headers: []broker.Header{{Name: "Mqtt-Expires-At", Value: at}}}
	}
	s.Must(func(tx *broker.Tx) (err error) {
		for range n {
			_, err = tx.Publish(expiring("1"))
		}
		return err
	})
	s.Restart()
	s.publishMessage(expiring("9999999999999"))
	s.untilQueued(1)
	testserver.Eventually(t, "one message each", func() bool { return s.backlog("mqtt_session_backlog_messages") == sessions })
	_, bytes := s.queued()
	equal(t, s.backlog("mqtt_session_largest_backlog_bytes"), bytes)
	s.resume("7").Take("t", "9999999999999", 1)
}

func TestOfflineSessionMissesItsOwnWill(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t, "", "")
	s.absent("other", "t")
	c := s.with(mqtttest.Options{ClientID: "device", SessionExpiry: 60, Will: &packets.Publish{
		Topic: "t", QoS: 1, Payload: []byte("will"), Properties: &packets.Properties{WillDelayInterval: new(uint32(1))},
	}})
	c.SubscribeWith(packets.SubOptions{Topic: "t", QoS: 1, NoLocal: true}, 0)
	p := s.connect("publisher")
	p.Publish("t", "first", 1)
	c.Take("t", "first", 1)
	c.Drop()
	s.untilQueued(2)
	s.resume("device").ExpectNoMore(p, "t", 1)
}

// A DISCONNECT waits for its turn among the departures, so the client's next CONNECT may run first.
func TestDisconnectCountsWhenTheNextConnectOvertakesIt(t *testing.T) {
	// It is not parallel, because it counts goroutines.
	s := site{adaptertest.Start(t, "adapters: ["+testItem+"]\nstreams: {wills: {subjects: [wills]}}", Type), t}
	var others []*mqtttest.Conn
	for i := range 100 {
		others = append(others, s.connect(fmt.Sprint(i)))
	}
	old := s.with(mqtttest.Options{ClientID: "device", Will: &packets.Publish{Topic: "wills"}})
	next, stacks := mqtttest.Dial(t, s.Addr(), mqtttest.V5), make([]byte, 4<<20)
	untilIn := func(method string, goroutines int) {
		testserver.Eventually(t, "calls of "+method, func() bool {
			return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte(")."+method+"(")) >= goroutines
		})
	}
	s.Must(func(*broker.Tx) error {
		for _, c := range others {
			c.Send(&packets.Disconnect{})
		}
		untilIn("SubmitLast", len(others))
		old.Send(&packets.Disconnect{})
		untilIn("SubmitLast", len(others)+1)
		next.Send(mqtttest.Options{ClientID: "device"}.Packet())
		untilIn("lockFor", 2)
		return nil
	})
	mqtttest.Expect[*packets.Connack](next)
	equal(t, s.entries("wills"), nil)
}
