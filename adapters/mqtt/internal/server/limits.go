package server

import (
	"time"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
)

// Every limit here is stated in docs/mqtt.md.
const (
	// ConnectTime is how long a client has to send its CONNECT.
	ConnectTime    = 10 * time.Second
	maxConnectSize = 512 << 10
	maxClientID    = 1024

	receiveMaximum = 1024 // unacknowledged messages from one client
	topicAliases   = 128  // in each direction
	// MaxWindow is the most unacknowledged messages to one client.
	MaxWindow = 10_000

	maxSubscriptions = 10_000 // of a session
	// Each level of a filter or a retained topic may take a node of about 300 bytes.
	maxSessionLevels = 100_000
	maxLevels        = 4_000_000
	maxMemberships   = 256
	maxShareName     = 1<<16 - 1 // as for any text in a packet

	// maxSpans is the most spans of a session. Messages that would need more go to the session's own queue.
	maxSpans = 16
	// While durable sessions have maxLeases messages in flight together, each has a window of leastLeases.
	maxLeases   = 250_000
	leastLeases = 8

	// outboxBytes is the unsent output at which a client gets no more messages at QoS 1 and 2.
	// If replies alone reach it, the client's requests pause too.
	outboxBytes = 1 << 20
	// maxQoS0Bytes is the unsent messages at QoS 0 at which further ones are dropped.
	maxQoS0Bytes = 16 << 20
	// maxReadyBytes is how much of a queue is kept in memory for a connected client.
	maxReadyBytes = 256 << 10

	// retainedAtOnce and retainedBytesAtOnce bound the retained messages that go out in one step.
	retainedAtOnce      = 1000
	retainedBytesAtOnce = 1 << 20
	// retainedEffort limits the topic levels that one SUBSCRIBE searches, plus the session's pending retained messages.
	retainedEffort = 2_000_000

	// maxOversized is the most entries that a member may leave to others because they are too large.
	maxOversized = 10_000

	// warningsPerSecond is the most lines in a second about single connections.
	warningsPerSecond = 10

	// stateReserve is the part of the stored state that is kept for work which has been accepted already.
	stateReserve = 32 << 20
)

// maxPacketSize leaves room for a topic and properties beside the largest entry.
func maxPacketSize(maxEntrySize int) int { return min(maxEntrySize+256<<10, packet.MaxSize) }
