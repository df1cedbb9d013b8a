package jetstream

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	eventPrefix    = "$JS.EVENT."
	advisoryPrefix = eventPrefix + "ADVISORY.CONSUMER."
)

// advisory says that a consumer has given up a message.
type advisory struct {
	Type       string    `json:"type"`
	ID         string    `json:"id"`
	Time       time.Time `json:"timestamp"`
	Stream     string    `json:"stream"`
	Consumer   string    `json:"consumer"`
	Sequence   *uint64   `json:"consumer_seq,omitempty"` // only for a terminated message
	Ordinal    uint64    `json:"stream_seq"`
	Deliveries int64     `json:"deliveries"`
	Reason     string    `json:"reason,omitempty"`
	Domain     Domain    `json:"domain,omitempty"`
}

// advise publishes the advisory for an entry that a group has given up, over any protocol. It runs in the step that
// took the entry off the pending list, so a stream that captures the advisory has it exactly once.
func (js *JetStream) advise(tx *broker.Tx, entry core.GivenUp) {
	a := advisory{Stream: protocol.EscapeName(entry.Stream), Consumer: protocol.EscapeName(entry.Group), Ordinal: entry.Ordinal, Deliveries: entry.Deliveries}
	kind, typ := "MAX_DELIVERIES.", "max_deliver"
	if !entry.Exhausted {
		kind, typ, a.Reason, a.Sequence = "MSG_TERMINATED.", "terminated", entry.Reason, new(uint64)
		if t := &js.terminating; t.id == entry.ID && t.stream == entry.Stream && t.group == entry.Group {
			a.Reason = t.reason
			*a.Sequence, _ = strconv.ParseUint(t.sequence, 10, 64) // otherwise it is unknown
		}
	}
	payload := func() []byte {
		a.Type, a.ID, a.Time, a.Domain = "io.nats.jetstream.advisory.v1."+typ, rand.Text(), now(tx), js.domain
		text, _ := json.Marshal(a) // plain values cannot fail
		return text
	}
	subject := advisoryPrefix + kind + a.Stream + "." + a.Consumer
	stream, captured := tx.Unchecked().Capturer(subject)
	if stream == entry.Stream && strings.HasPrefix(entry.Subject, advisoryPrefix) {
		captured = false // a worker that gives up everything would fill its own stream with advisories
	}
	if captured {
		tx.Isolate()
		tx.As(nil, func() { js.Store(tx, stream, broker.Message{Subject: subject, Payload: payload()}, 0, nil) })
	} else {
		js.inboxes.Announce(tx, entry.Stream, subject, payload)
	}
}
