package jetstream

import (
	"log/slog"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/slab"
)

const (
	apiPrefix  = "$JS.API."
	nextPrefix = apiPrefix + "CONSUMER.MSG.NEXT."
	ackPrefix  = "$JS.ACK."

	// pullReader is the group's consumer that every pull reads as, since a pull names no worker.
	pullReader = "nats"

	countRefused = "nats_refused_messages"
)

// Message is a message for a NATS client.
type Message struct {
	Subject, Reply  string
	Header, Payload []byte
}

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

// InboxState says whether an Inbox can take a message.
type InboxState uint8

// The values of InboxState.
const (
	Gone  InboxState = iota // it has no subscriber
	Full                    // none of its subscribers has room
	Ready                   // one of them has room
)

// Inboxes reaches NATS clients, and no others.
type Inboxes interface {
	// Send queues a message, which leaves once tx.Commit has passed. It may keep a payload of more than 2 KiB.
	Send(tx *broker.Tx, inbox Inbox, m Message)
	// State returns an inbox's state. If that is Full, the feed gets a turn once a subscriber has room.
	State(tx *broker.Tx, inbox Inbox, feed *broker.Feed) InboxState
}

// JetStream has the consumers of one shard's streams. It is guarded by that shard's Tx.
type JetStream struct {
	inboxes Inboxes
	logger  *slog.Logger

	consumers     map[string]map[string]*consumer // by stream and name
	views         int                             // how many of consumers are views
	streamNotes   noteCache[streamNote]
	consumerNotes noteCache[consumerNote]

	// These save allocations.
	ackSubjects slab.Strings
	pubAck      [256]byte
}

// Open starts the timers of the stored consumers that have an inactive threshold.
func Open(tx *broker.Tx, inboxes Inboxes, logger *slog.Logger) *JetStream {
	js := &JetStream{inboxes: inboxes, logger: logger, consumers: map[string]map[string]*consumer{}}
	tx.Count(countRefused, 0)
	var noted [][2]string
	for stream, group := range tx.NotedGroups(settingsNote) {
		noted = append(noted, [2]string{stream, group})
	}
	for _, names := range noted {
		if c, err := js.consumer(tx, names[0], names[1]); err == nil {
			c.reschedule(tx)
		}
	}
	return js
}

// Outcome is what Consume did with a message.
type Outcome uint8

// The values of Outcome.
const (
	Ordinary Outcome = iota // it is neither a pull nor an acknowledgement
	Done                    // a consumer has acted on it
	Ignored                 // no consumer has acted on it
	Denied                  // the user may not use the consumer
)

// Consume handles a message if it is a pull or an acknowledgement. It may release the shard's lock.
func (js *JetStream) Consume(tx *broker.Tx, subject, reply string, body []byte) Outcome {
	if rest, ok := strings.CutPrefix(subject, ackPrefix); ok {
		return js.acknowledge(tx, rest, Inbox{tx.User(), reply}, body)
	}
	rest, ok := strings.CutPrefix(subject, nextPrefix)
	if !ok {
		return Ordinary
	}
	stream, name, _ := strings.Cut(rest, ".")
	return js.pull(tx, protocol.UnescapeName(stream), protocol.UnescapeName(name), Inbox{tx.User(), reply}, body)
}
