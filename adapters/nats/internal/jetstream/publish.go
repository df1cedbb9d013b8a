package jetstream

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	messageIDHeader           = "Nats-Msg-Id"
	expectedStreamHeader      = "Nats-Expected-Stream"
	expectedSequenceHeader    = "Nats-Expected-Last-Sequence"
	expectedOfSubjectHeader   = "Nats-Expected-Last-Subject-Sequence"
	expectedSubjectHeader     = "Nats-Expected-Last-Subject-Sequence-Subject"
	expectedMessageIDHeader   = "Nats-Expected-Last-Msg-Id"
	producers, producerPrefix = 1 << 14, "nats-"
)

// unsupportedHeaders are the prefixes of the headers that ask for features that Weir lacks.
var unsupportedHeaders = []string{"Nats-Incr", "Nats-Batch-", "Nats-Schedule"}

type pubAck struct {
	Error     *apiError `json:"error,omitempty"`
	Stream    string    `json:"stream"`
	Domain    Domain    `json:"domain,omitempty"`
	Sequence  uint64    `json:"seq"`
	Duplicate bool      `json:"duplicate,omitempty"`
}

// appendTo appends the PubAck as JSON. It encodes the usual case by hand, to allocate nothing.
func (a pubAck) appendTo(dst []byte) []byte {
	const special = "\"\\&<\u2028\u2029" // an escaped name or a domain has nothing else that Marshal escapes
	if a.Error != nil || a.Duplicate || strings.ContainsAny(a.Stream, special) || strings.ContainsAny(string(a.Domain), special) {
		text, _ := json.Marshal(a) // plain values cannot fail
		return text
	}
	dst = append(append(dst, `{"stream":"`...), a.Stream...)
	if a.Domain != "" {
		dst = append(append(dst, `","domain":"`...), a.Domain...)
	}
	return append(strconv.AppendUint(append(dst, `","seq":`...), a.Sequence, 10), '}')
}

// Store publishes a message that a stream captures, and sends a PubAck to its Reply. note is as in PublishOptions.
// Store may release the shard's lock.
//
// The caller must have checked that the user may publish on the subject. The user needs no right to the stream, so
// the stream's state is read unchecked.
func (js *JetStream) Store(tx *broker.Tx, stream string, m broker.Message, headerSize int, note any) {
	ack, settings := pubAck{Stream: protocol.EscapeName(stream)}, js.streamNote(tx, stream)
	err := settings.admit(tx, stream, m, headerSize, note, &ack)
	if errors.Is(err, core.ErrTooLarge) {
		ack.Error = errorKind{errTooLarge.Code, errTooLarge.ErrCode}.with("%s: %v", errTooLarge.Description, err)
	} else if err != nil {
		ack.Error = notStored.of(err)
	} else {
		ack.Domain = js.domain
	}
	if m.Reply != "" && !settings.Config.NoAck {
		js.inboxes.Send(tx, Inbox{tx.User(), m.Reply}, Message{Subject: m.Reply, Payload: ack.appendTo(js.pubAck[:0])})
	} else if err != nil {
		tx.Lost(countRefused, "NATS messages that asked for no acknowledgement were refused", "stream", stream, "reason", err)
	}
}

// admit stores a message if the stream's settings allow it, and fills in its PubAck.
func (n *streamNote) admit(tx *broker.Tx, stream string, m broker.Message, headerSize int, note any, ack *pubAck) (err error) {
	config := &n.Config
	var opts broker.PublishOptions
	switch {
	case config.Sealed:
		err = errSealed
	case config.MaxMsgSize > 0 && int64(headerSize+len(m.Payload)) > config.MaxMsgSize:
		err = errTooLarge
	case len(m.Headers) > 0:
		opts = idempotencyKey(&m)
		if opts.Lifetime, err = config.lifetimeOf(&m); err == nil {
			config.awaitIndex(tx.Unchecked(), stream, m.Subject, opts.Lifetime)
			err = checkExpectations(tx.Unchecked(), tx.User(), stream, &m)
		}
		if capturer, captured := tx.Capturer(m.Subject); err == nil && (!captured || capturer != stream) { // those may release the lock
			err = notStored.with("the stream no longer captures the subject")
		}
	}
	if err == nil {
		opts.Note, opts.DropUnwanted = note, n.dropsUnwanted(tx, stream)
		err = store(tx, stream, m, opts, ack)
	}
	return err
}

// store publishes a message, and fills in its PubAck.
func store(tx *broker.Tx, stream string, m broker.Message, opts broker.PublishOptions, ack *pubAck) error {
	engine := tx.Unchecked()
	ack.Duplicate = isDuplicate(engine, stream, opts)
	result, err := tx.PublishNow(m, opts)
	if err != nil {
		return err
	}
	info, _ := engine.Stream(result.Stream)
	if ack.Duplicate {
		info.NextOrdinal, err = engine.OrdinalAfter(stream, result.ID)
	}
	ack.Sequence = max(info.NextOrdinal, 1) - 1
	return err
}

// idempotencyKey returns the producer and key for a message's Nats-Msg-Id, if it has one. A stream remembers a limited
// number of keys for each producer, so the IDs are spread over many producers.
func idempotencyKey(m *broker.Message) (opts broker.PublishOptions) {
	if id := headerOf(m.Headers, messageIDHeader); id != "" {
		hash := fnv.New32a()
		opts.Key = []byte(id)
		_, _ = hash.Write(opts.Key)
		opts.Producer = strconv.AppendUint([]byte(producerPrefix), uint64(hash.Sum32()%producers), 10)
	}
	return opts
}

// isDuplicate isolates the Tx if there is a key, so that the answer still holds when the message is stored.
func isDuplicate(tx *core.Tx, stream string, opts broker.PublishOptions) bool {
	if opts.Key == nil {
		return false
	}
	tx.Isolate()
	return tx.Remembers(stream, opts.Producer, opts.Key)
}

func headerOf(headers []broker.Header, name string) string {
	if i := slices.IndexFunc(headers, func(h broker.Header) bool { return h.Name == name }); i >= 0 {
		return headers[i].Value
	}
	return ""
}

// checkExpectations checks the Nats-Expected headers. If there are any, it isolates the Tx, so that they still hold
// when the message is stored. A user without Read learns nothing about other subjects or other messages' IDs.
func checkExpectations(tx *core.Tx, user *broker.User, stream string, m *broker.Message) error {
	for _, h := range m.Headers {
		if slices.ContainsFunc(unsupportedHeaders, func(prefix string) bool { return strings.HasPrefix(h.Name, prefix) }) {
			return notStored.unsupported("the header " + h.Name)
		}
	}
	if name := headerOf(m.Headers, expectedStreamHeader); name != "" && protocol.UnescapeName(name) != stream {
		return errWrongStream
	}
	if want := headerOf(m.Headers, expectedOfSubjectHeader); want != "" {
		filter := cmp.Or(headerOf(m.Headers, expectedSubjectHeader), m.Subject)
		if err := user.May(broker.Read, stream); err != nil && filter != m.Subject {
			return err
		}
		last, err := tx.LastOrdinal(stream, []string{filter})
		if err = cmp.Or(err, expectSequence(tx, want, last)); err != nil {
			return err
		}
	} else if headerOf(m.Headers, expectedSubjectHeader) != "" {
		return &apiError{400, 10193, "missing sequence for expected last sequence per subject"}
	}
	if want := headerOf(m.Headers, expectedSequenceHeader); want != "" {
		info, _ := tx.Stream(stream)
		if err := expectSequence(tx, want, info.NextOrdinal-1); err != nil {
			return err
		}
	}
	if want := headerOf(m.Headers, expectedMessageIDHeader); want != "" {
		tx.Isolate()
		if isDuplicate(tx, stream, idempotencyKey(m)) {
			return nil // the first copy met the expectation
		}
		info, _ := tx.Stream(stream)
		last, _, err := tx.At(stream, info.NextOrdinal-1)
		if got, _ := last.Field("h:" + messageIDHeader); err != nil || string(got) != want {
			if !user.Has(broker.Read, stream) {
				got = nil
			}
			return cmp.Or[error](err, wrongMessageID.with("wrong last msg ID: %s", got))
		}
	}
	return nil
}

func expectSequence(tx *core.Tx, want string, got uint64) error {
	if n, err := strconv.ParseUint(want, 10, 64); err != nil || n != got {
		return wrongSequence.with("wrong last sequence: %d", got)
	}
	tx.Isolate()
	return nil
}
