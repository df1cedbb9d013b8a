package mqttbridge

import (
	"context"
	"fmt"
	"slices"
	"sync"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// receiver is the receiving side of one connection.
type receiver struct {
	*subscriber
	loggedIn chan struct{} // closed once the session has recorded the login
	dropped  chan struct{} // signals that the remote has dropped messages

	// open ends when the receiver stops taking messages at QoS 1. Later ones are left unacknowledged, so the remote
	// sends them again on the next connection.
	open context.Context
	shut context.CancelCauseFunc

	offering sync.Mutex // held from the check of open until the message is offered; guards the fields below
	// early has the topics whose retained message came at QoS 0, perhaps ahead of older messages in the remote's
	// queue. It is nil once that queue is empty. overtaken says that such an older message has come.
	early     map[string]bool
	overtaken bool
}

func newReceiver(ctx context.Context, s *subscriber) *receiver {
	r := &receiver{subscriber: s, loggedIn: make(chan struct{}), dropped: make(chan struct{}, 1), early: map[string]bool{}}
	r.open, r.shut = context.WithCancelCause(ctx)
	return r
}

// stopTaking returns once no further message can be offered at QoS 1.
func (r *receiver) stopTaking(cause error) {
	r.offering.Lock()
	defer r.offering.Unlock()
	r.shut(cause)
}

// endBacklog reports whether a replay overtook an older message on its topic.
func (r *receiver) endBacklog() bool {
	r.offering.Lock()
	defer r.offering.Unlock()
	r.early = nil
	return r.overtaken
}

// receive is paho's handler. It need not wait for room, since the connection does so before each read.
func (r *receiver) receive(m mqtt.Message) {
	<-r.loggedIn
	r.offering.Lock()
	defer r.offering.Unlock()
	if m.Qos() > 0 {
		if r.open.Err() != nil {
			return
		}
		r.overtaken = r.overtaken || len(r.early) > 0 && r.early[rowKey("", m.Topic())]
	} else if m.Retained() && r.early != nil && len(r.early) < rememberedTopics {
		r.early[rowKey("", m.Topic())] = true
	}
	r.inbound.Offer(r.arrival(m))
}

func (r *receiver) arrival(m mqtt.Message) bridge.Arrival {
	topic := m.Topic()
	a := bridge.Arrival{Topic: topic, Size: 2*len(topic) + len(m.Payload()), Streams: r.streamsFor(topic)}
	if m.Qos() > 0 {
		a.Ack = m.Ack
	}
	if topic == droppedTopic {
		r.drops.observe(m.Payload())
	}
	if len(a.Streams) == 0 {
		return a
	}
	if m.Qos() == 0 {
		r.log.WarnCounted("a message arrived at QoS 0, at which it can be lost; publish at QoS 1", "topic", topic)
	}
	a.Store = r.storer(m)
	return a
}

// streamsFor returns the streams for a topic. It returns none only for a message that no route wants, and that came
// because the bridge widened a filter or asked for droppedTopic.
func (r *receiver) streamsFor(topic string) []string {
	streams := matching(r.keys.In, topic)
	if len(streams) == 0 {
		streams = matching(*r.session.former.Load(), topic)
	}
	if len(streams) == 0 && topic != droppedTopic && !anyMatch(r.filters.wanted, topic) {
		streams = []string{r.keys.unroutedStream()}
		r.log.WarnCounted("a message came for no route that the bridge knows of, and is kept in a stream of its own", "topic", topic, "stream", streams[0])
	}
	return streams
}

func matching(routes []inRoute, topic string) (streams []string) {
	for _, route := range routes {
		if mqtttopic.Match(route.Topic, topic) && !slices.Contains(streams, route.Stream) {
			streams = append(streams, route.Stream)
		}
	}
	return streams
}

// storer returns the function that stores m. It prepares what it can outside the shard's lock.
func (r *receiver) storer(m mqtt.Message) func(*broker.Tx, string) error {
	limit := r.remote.sizeLimit
	fields, err := broker.Message{Subject: mqtttopic.ToSubject(m.Topic()), Payload: m.Payload()}.Fields()
	if limit > 0 && len(m.Payload()) > int(limit) { // its true size is unknown, as it may have been truncated
		err = fmt.Errorf("%w: the payload is over max_entry_size, which is %d", core.ErrTooLarge, limit)
	}
	seen := fingerprint{topic: m.Topic(), digest: digestOf(m.Payload()), replayed: m.Retained(), queued: m.Qos() > 0}
	return func(tx *broker.Tx, stream string) error {
		if err != nil {
			return err
		}
		seen.breaks = r.session.breaks(tx)
		return r.retained.once(tx, stream, seen, func() error {
			err := limit.Append(tx, stream, fields)
			if err == nil && !seen.queued && !seen.replayed {
				_ = tx.SetState(r.session.qos0Key, "") // a failure costs a warning
			}
			return err
		})
	}
}
