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

	receiveMaximum = 1024 // of what a client publishes
	topicAliases   = 128  // in each direction
	// MaxWindow is the most that a client is sent before it must acknowledge.
	MaxWindow = 10_000

	maxSubscriptions = 10_000 // of a session
	// Each level of a filter or a retained topic may take a node of about 300 bytes.
	maxSessionLevels = 100_000
	maxLevels        = 4_000_000
	maxMemberships   = 256
	maxShareName     = 1<<16 - 1 // as for any text in a packet

	// maxSpans bounds a session's positions in queues. Beyond it, each message for the
	// session takes an entry of its own queue.
	maxSpans = 16
	// While durable sessions have maxLeases messages in sentMessage together, each has a window of leastLeases.
	maxLeases   = 250_000
	leastLeases = 8

	// outboxBytes is how much may wait for a client before its queue is paused, and how
	// much in replies before its requests are.
	outboxBytes = 1 << 20
	// maxQoS0Bytes is how much may wait for it at QoS 0 before more is dropped.
	maxQoS0Bytes = 16 << 20
	// maxReadyBytes is how much of a queue is kept in memory for a connected client.
	maxReadyBytes = 256 << 10

	// retainedAtOnce and retainedBytesAtOnce bound the retained messages that go out in one step.
	retainedAtOnce      = 1000
	retainedBytesAtOnce = 1 << 20
	// retainedEffort bounds the topics that one SUBSCRIBE looks at, and those that a session is pendingRetained.
	retainedEffort = 2_000_000

	// maxOversized is the most entries that a member leaves to others as too large for it.
	maxOversized = 10_000

	// warningsPerSecond is the most lines in a second about single connections.
	warningsPerSecond = 10

	// stateReserve is the part of the adapters' state that only work in hand may use.
	stateReserve = 32 << 20
)

// maxPacketSize leaves room for a topic and properties beside the largest entry.
func maxPacketSize(maxEntrySize int) int { return min(maxEntrySize+256<<10, packet.MaxSize) }
