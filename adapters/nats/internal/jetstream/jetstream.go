package jetstream

import (
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/slab"
)

const (
	apiPrefix  = "$JS.API."
	nextPrefix = apiPrefix + "CONSUMER.MSG.NEXT."
	ackPrefix  = "$JS.ACK."
	flowPrefix = "$JS.FC."

	// natsReader is the group's consumer that every pull and push reads as, since NATS names no worker.
	natsReader = "nats"

	countRefused = "nats_refused_messages"
)

// Message is a message for a NATS client.
type Message struct {
	Subject, Reply  string
	Header, Payload []byte
}

// Size returns the bytes of the message's parts.
func (m *Message) Size() int { return len(m.Subject) + len(m.Reply) + len(m.Header) + len(m.Payload) }

// MessageFrom converts a message of any protocol to what NATS can carry.
func MessageFrom(m broker.Message) Message {
	out := Message{Subject: protocol.SafeSubject(m.Subject), Payload: m.Payload}
	if m.Reply != "" {
		out.Reply = protocol.SafeSubject(m.Reply)
	}
	if len(m.Headers) > 0 {
		out.Header = protocol.AppendHeader(nil, "", m.Headers)
	}
	return out
}

// Inbox is where a client wants its answer. Only the subscriptions of User get the answer. Otherwise the right to
// read a subject could reveal what a consumer delivers.
type Inbox struct {
	User    *broker.User
	Subject string
}

// InboxState says whether an Inbox or a Target can take a message.
type InboxState uint8

// The values of InboxState.
const (
	Gone      InboxState = iota // it has no subscriber
	Forbidden                   // a Target has subscribers, and may send to none of them
	Full                        // none of its subscribers has room
	Ready                       // one of them has room
)

// Inboxes reaches NATS clients, and no others.
type Inboxes interface {
	// Send queues a message, which leaves once tx.Commit has passed. It may keep a payload of more than 2 KiB.
	Send(tx *broker.Tx, inbox Inbox, m Message)
	// State returns an inbox's state. If that is Full, the feed gets a turn once a subscriber has room.
	State(tx *broker.Tx, inbox Inbox, feed *broker.Feed) InboxState
	// Listeners is State for a push consumer. It also returns how many messages the listeners with room will accept
	// before they unsubscribe. If feed is nil, every listener counts as having room.
	Listeners(tx *broker.Tx, to Target, feed *broker.Feed) (_ InboxState, room int64)
	// Push is Send for a push consumer. In its queue group, only members with room get messages.
	Push(tx *broker.Tx, to Target, feed *broker.Feed, messages []Message)
	// Announce sends a message about a stream to the subscribers who may read its subject and describe the stream.
	// It calls payload only if there are any.
	Announce(tx *broker.Tx, stream, subject string, payload func() []byte)
}

// JetStream has the consumers of one shard's streams. It is guarded by that shard's Tx.
type JetStream struct {
	inboxes Inboxes
	domain  Domain
	b       *broker.Broker // for its logger and its users

	consumers     map[string]map[string]*consumer // by stream and name
	views         int                             // how many of consumers are views
	pushers       map[string][]*consumer          // by deliver subject
	flowRequests  uint64                          // how many have been sent
	terminating   termination                     // the +TERM that is being carried out, or zero
	stopping      bool                            // Shutdown has been called
	streamNotes   noteCache[streamNote]
	consumerNotes noteCache[consumerNote]

	// These save allocations.
	ackSubjects slab.Strings
	pubAck      [256]byte
	header      [512]byte
}

// Open loads the stored consumers that push or have an inactive threshold.
func Open(tx *broker.Tx, inboxes Inboxes, domain Domain, b *broker.Broker) *JetStream {
	js := &JetStream{inboxes: inboxes, domain: domain, b: b, consumers: map[string]map[string]*consumer{}, pushers: map[string][]*consumer{}}
	tx.Count(countRefused, 0)
	tx.Relay(republishNote, js.republish)
	tx.OnGivenUp(js.adviseOrCount)
	tx.OnRename(js.followRename)
	var noted [][2]string
	for stream, group := range tx.NotedGroups(settingsNote) {
		noted = append(noted, [2]string{stream, group})
	}
	for _, names := range noted {
		js.load(tx, names[0], names[1])
	}
	return js
}

// load puts a consumer in memory if it pushes or has an inactive threshold, and starts it.
func (js *JetStream) load(tx *broker.Tx, stream, name string) {
	if c, err := js.consumer(tx, stream, name); err == nil {
		c.bind(tx)
		c.reschedule(tx)
	}
}

// followRename ends the consumers under a stream's old name, and starts them under its new one.
func (js *JetStream) followRename(tx *broker.Tx, from, to string) {
	for _, stream := range []string{from, to} {
		for _, c := range js.consumers[stream] {
			if c.refresh(tx) == nil { // another group has taken its place
				c.bind(tx)
			}
		}
	}
	groups, _ := tx.GroupNames(to)
	for _, group := range groups {
		js.load(tx, to, group)
	}
}

// Shutdown ends the waiting pulls, and all deliveries from now on, because the connections are about to close.
func (js *JetStream) Shutdown(tx *broker.Tx) {
	js.stopping = true
	for _, consumers := range js.consumers {
		for _, c := range consumers {
			for p := range c.eachPull {
				c.endPull(tx, p, serverShutdown)
				c.delivery.removePull(tx, p)
			}
			c.stopDelivery(tx)
		}
	}
}

// Outcome is what Consume did with a message.
type Outcome uint8

// The values of Outcome.
const (
	Ordinary Outcome = iota // it is not for a consumer
	Done                    // a consumer has acted on it
	Ignored                 // no consumer has acted on it
	Denied                  // the user may not use the consumer
)

// Consume handles a message if it is a pull, an acknowledgement or an answer to flow control. It may release the
// shard's lock.
func (js *JetStream) Consume(tx *broker.Tx, subject, reply string, body []byte) Outcome {
	if rest, ok := strings.CutPrefix(subject, ackPrefix); ok {
		return js.acknowledge(tx, rest, Inbox{tx.User(), reply}, body)
	} else if strings.HasPrefix(subject, flowPrefix) {
		return js.answerFlow(tx, subject)
	}
	rest, ok := strings.CutPrefix(subject, nextPrefix)
	if !ok {
		return Ordinary
	}
	stream, name, _ := strings.Cut(rest, ".")
	return js.pull(tx, protocol.UnescapeName(stream), protocol.UnescapeName(name), Inbox{tx.User(), reply}, body)
}
