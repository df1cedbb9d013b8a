package jetstream

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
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

// adviseOrCount is advise for an entry that is kept even without its advisory: as a dead letter, or abandoned.
func (js *JetStream) adviseOrCount(tx *broker.Tx, entry core.GivenUp) {
	if err := js.advise(tx, entry); err != nil {
		tx.Lost(countRefused, "advisories for given-up entries could not be stored", "stream", entry.Stream, "consumer", entry.Group, "id", entry.ID.String(), "reason", err)
	}
}

// advise publishes the advisory for an entry that a group has given up, over any protocol. It runs in the step that
// takes the entry off the pending list, so a stream that captures the advisory has it exactly once. The error is
// that stream's refusal.
func (js *JetStream) advise(tx *broker.Tx, entry core.GivenUp) (err error) {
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
	on := advisoryPrefix + kind + a.Stream + "." + a.Consumer
	stream, stored := storerOf(tx.Unchecked(), on)
	// Workers that give up everything would otherwise pass advisories round for ever, directly or as dead letters.
	if !stored || strings.HasPrefix(entry.Subject, advisoryPrefix) {
		js.inboxes.Announce(tx, entry.Stream, on, payload)
		return nil
	}
	tx.Isolate()
	tx.As(nil, func() {
		err = js.streamNote(tx, stream).admit(tx, stream, broker.Message{Subject: on, Payload: payload()}, 0, nil, new(pubAck))
	})
	return err
}

// storerOf returns the stream that asks for an advisory, by a filter that starts with "$JS.". The workers of a stream
// that captures ">" expect only what clients have published.
func storerOf(tx *core.Tx, on string) (stream string, ok bool) {
	stream, ok = tx.Capturer(on)
	return stream, ok && slices.ContainsFunc(tx.Subjects(stream), func(filter string) bool {
		return strings.HasPrefix(filter, "$JS.") && subject.Match(filter, on)
	})
}
