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

// reception is the receiving side of one connection.
type reception struct {
	*subscriber
	loggedIn chan struct{} // closed once the session has noted the login
	dropped  chan struct{} // a token says that the remote has dropped messages

	// open ends when no more messages are taken at QoS 1. Those that follow are left
	// unacknowledged, so the remote sends them again on the next connection.
	open context.Context
	shut context.CancelCauseFunc

	offering sync.Mutex // held from a look at open until the message is offered, and guards the fields below
	// early has the topics that were replayed at QoS 0, ahead of what may be queued for
	// them. It is nil once that has all come. overtaken says that some was.
	early     map[string]bool
	overtaken bool
}

func newReception(ctx context.Context, s *subscriber) *reception {
	r := &reception{subscriber: s, loggedIn: make(chan struct{}), dropped: make(chan struct{}, 1), early: map[string]bool{}}
	r.open, r.shut = context.WithCancelCause(ctx)
	return r
}

// stopTaking returns once no further message can be offered at QoS 1.
func (r *reception) stopTaking(cause error) {
	r.offering.Lock()
	defer r.offering.Unlock()
	r.shut(cause)
}

// endBacklog reports whether a replay overtook an older message on its topic.
func (r *reception) endBacklog() bool {
	r.offering.Lock()
	defer r.offering.Unlock()
	r.early = nil
	return r.overtaken
}

// receive is paho's handler. It need not wait for room, since the socket does.
func (r *reception) receive(m mqtt.Message) {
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

func (r *reception) arrival(m mqtt.Message) bridge.Arrival {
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
		r.log.Count("a message arrived at QoS 0, at which it can be lost; publish at QoS 1", "topic", topic)
	}
	a.Store = r.storer(m)
	return a
}

// streamsFor returns none only for a message that the bridge's own wider filters brought.
func (r *reception) streamsFor(topic string) []string {
	streams := matching(r.keys.In, topic)
	if len(streams) == 0 {
		streams = matching(*r.session.former.Load(), topic)
	}
	if len(streams) == 0 && topic != droppedTopic && !anyMatch(r.filters.wanted, topic) {
		streams = []string{r.keys.unroutedStream()}
		r.log.Count("a message came for no route that the bridge knows of, and is kept in a stream of its own", "topic", topic, "stream", streams[0])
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

// storer does outside the broker's lock whatever storing m does not need it for.
func (r *reception) storer(m mqtt.Message) func(*broker.Tx, string) error {
	limit := r.remote.sizeLimit
	fields, err := broker.Message{Subject: mqtttopic.ToSubject(m.Topic()), Payload: m.Payload()}.Fields()
	if limit > 0 && len(m.Payload()) > int(limit) { // its true size is unknown, as it may have been clipped
		err = fmt.Errorf("%w: the payload is over max_entry_size, which is %d", core.ErrTooLarge, limit)
	}
	seen := sighting{topic: m.Topic(), digest: digestOf(m.Payload()), replayed: m.Retained(), queued: m.Qos() > 0}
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
