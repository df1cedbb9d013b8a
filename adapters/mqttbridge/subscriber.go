package mqttbridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

var errOverrun = errors.New("the remote sent more than the bridge had room for, and will send the rest again")

// subscriber carries the in routes.
type subscriber struct {
	b        *broker.Broker
	log      *bridge.Log
	keys     *keys
	remote   *remote
	filters  *filters
	retained retained
	drops    *drops
	inbound  *bridge.Inbound // set while the adapter serves
}

func newSubscriber(b *broker.Broker, log *bridge.Log, k *keys, r *remote) (*subscriber, error) {
	s := &subscriber{b: b, log: log, keys: k, remote: r, retained: newRetained(k, rememberedTopics)}
	return s, b.Do(context.Background(), func(tx *broker.Tx) (err error) {
		for _, route := range k.In {
			if err := tx.Declare(route.Stream); err != nil {
				return err
			}
		}
		s.drops = loadDrops(tx, b, log, k)
		s.filters, err = loadFilters(tx, b, log, k)
		return err
	})
}

// reception is the receiving side of one connection.
type reception struct {
	*subscriber
	loggedIn chan struct{} // closed once resumed is set
	resumed  bool

	// open ends when no more messages are taken. Those that follow are left
	// unacknowledged, so the remote sends them again on the next connection.
	open     context.Context
	shut     context.CancelCauseFunc
	offering sync.Mutex // held from a look at open until the message is offered
}

func (s *subscriber) run(ctx context.Context, up func()) error {
	r := &reception{subscriber: s, loggedIn: make(chan struct{})}
	r.open, r.shut = context.WithCancelCause(ctx)
	defer r.shut(nil)
	c, err := s.remote.connect(ctx, s.keys.ClientID, r.receive)
	if err != nil {
		return err
	}
	defer c.close()
	defer context.AfterFunc(c.life, func() { r.shut(context.Cause(c.life)) })()
	r.resumed = c.resumed
	close(r.loggedIn)

	if err = s.filters.subscribe(r.open, c); err == nil {
		err = s.drops.subscribe(r.open, c, s.filters.wanted)
	}
	if err == nil {
		up()
		s.drops.rememberUntil(r.open)
	}
	r.stopTaking(err)
	s.inbound.Drain(c.life)
	return context.Cause(r.open)
}

// stopTaking returns once no further message can be offered.
func (r *reception) stopTaking(cause error) {
	r.offering.Lock()
	defer r.offering.Unlock()
	r.shut(cause)
}

// receive is paho's handler. It blocks for no longer than Inbound.Offer does.
func (r *reception) receive(m mqtt.Message) {
	<-r.loggedIn
	r.offering.Lock()
	defer r.offering.Unlock()
	if r.open.Err() == nil && !r.inbound.Offer(r.arrival(m)) {
		r.log.Count("bridge has no room for more messages, and will reconnect once it has stored those it has")
		r.shut(errOverrun)
	}
}

func (r *reception) arrival(m mqtt.Message) bridge.Arrival {
	topic := m.Topic()
	a := bridge.Arrival{Topic: topic, Size: 2*len(topic) + len(m.Payload())}
	if m.Qos() > 0 {
		a.Ack = m.Ack
	}
	for _, route := range r.keys.In {
		if mqtttopic.Match(route.Topic, topic) && !slices.Contains(a.Streams, route.Stream) {
			a.Streams = append(a.Streams, route.Stream)
		}
	}
	if topic == droppedTopic {
		r.drops.observe(m.Payload())
	}
	if len(a.Streams) == 0 {
		if topic != droppedTopic && !anyMatch(r.filters.wanted, topic) {
			r.log.Count("dropped a message that no in route asks for", "topic", topic)
		}
		return a
	}
	if m.Qos() == 0 {
		r.log.Count("a message arrived at QoS 0, at which it can be lost; publish at QoS 1", "topic", topic)
	}
	a.Store = r.storer(m)
	return a
}

// storer does outside the broker's lock whatever storing m does not need it for.
func (r *reception) storer(m mqtt.Message) func(*broker.Tx, string) error {
	fields, err := broker.Message{Subject: mqtttopic.ToSubject(m.Topic()), Payload: m.Payload()}.Fields()
	if len(m.Payload()) > r.remote.maxPayload { // its true size is unknown, as it may have been clipped
		err = fmt.Errorf("%w: the payload is over max_entry_size, which is %d", core.ErrTooLarge, r.remote.maxPayload)
	}
	seen := sighting{topic: m.Topic(), digest: digestOf(m.Payload()), replayed: m.Retained(), unbroken: r.resumed && m.Qos() > 0}
	return func(tx *broker.Tx, stream string) error {
		if err != nil {
			return err
		}
		return r.retained.once(tx, stream, seen, func() error {
			_, err := tx.Append(stream, fields, core.AppendOptions{})
			return err
		})
	}
}
