package websocket

import (
	"time"

	"github.com/weirmq/weir/adapters/internal/upgrade"
)

// Every limit here is stated in docs/websocket.md.
const (
	maxRefBytes = 256

	maxPublishEntries = 10_000
	maxPublishFields  = 500_000 // of all entries together; an empty field costs memory too
	maxAckIDs         = 100_000 // a whole window

	maxSubscriptions = 256
	defaultWindow    = 32

	defaultRangeCount = 100
	maxRangeCount     = 10_000
	maxRangeBytes     = 1 << 20

	// outboxBytes is how much may wait for a client before its requests and
	// subscriptions are paused.
	outboxBytes = 1 << 20
)

// maxFrameBytes leaves room for the largest entry as base64, or as text in which
// every byte has a two-byte escape, and for the rest of the request.
func maxFrameBytes(maxEntrySize int) int { return 2*maxEntrySize + 1<<20 }

type timeouts struct {
	handshake time.Duration // for the whole HTTP request
	quiet     time.Duration // of silence before a ping
	answer    time.Duration // of silence after the ping before the client is dropped
}

var defaultTimeouts = timeouts{handshake: upgrade.Timeout, quiet: 15 * time.Second, answer: 30 * time.Second}
