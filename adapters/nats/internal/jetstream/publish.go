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

// unsupportedHeaders start the names of those that ask for what Weir lacks.
var unsupportedHeaders = []string{"Nats-Rollup", "Nats-TTL", "Nats-Incr", "Nats-Batch-", "Nats-Schedule"}

type pubAck struct {
	Error     *apiError `json:"error,omitempty"`
	Stream    string    `json:"stream"`
	Sequence  uint64    `json:"seq"`
	Duplicate bool      `json:"duplicate,omitempty"`
}

// appendTo spells the usual answer itself, to allocate nothing.
func (a pubAck) appendTo(dst []byte) []byte {
	if a.Error != nil || a.Duplicate || strings.ContainsAny(a.Stream, "\"&<\u2028\u2029") { // an escaped name has nothing else that Marshal escapes
		text, _ := json.Marshal(a) // plain values cannot fail
		return text
	}
	dst = append(append(append(dst, `{"stream":"`...), a.Stream...), `","seq":`...)
	return append(strconv.AppendUint(dst, a.Sequence, 10), '}')
}

// Store publishes a message that a stream captures, with the note, and answers its Reply.
// It may let others run first.
func (js *JetStream) Store(tx *broker.Tx, user *broker.User, stream string, m broker.Message, headerSize int, note any) {
	ack, config := pubAck{Stream: protocol.EscapeName(stream)}, &js.streamNote(tx, stream).Config
	var err error
	if config.MaxMsgSize > 0 && int64(headerSize+len(m.Payload)) > config.MaxMsgSize {
		err = errTooLarge
	} else if err = checkExpectations(tx, user, stream, &m); err == nil {
		err = js.store(tx, stream, m, note, &ack)
	}
	if errors.Is(err, core.ErrTooLarge) {
		ack.Error = kind{errTooLarge.Code, errTooLarge.ErrCode}.with("%s: %v", errTooLarge.Description, err)
	} else if err != nil {
		ack.Error = notStored.of(err)
	}
	if m.Reply != "" && !config.NoAck {
		js.inboxes.Send(tx, Inbox{user, m.Reply}, Message{Subject: m.Reply, Payload: ack.appendTo(js.answer[:0])})
	} else if err != nil {
		tx.Lost(countRefused, "NATS messages that asked for no acknowledgement were refused", "stream", stream, "reason", err)
	}
}

func (js *JetStream) store(tx *broker.Tx, stream string, m broker.Message, note any, ack *pubAck) error {
	opts := onceOnly(&m)
	opts.Note, opts.DropUnwanted, ack.Duplicate = note, js.dropsUnwanted(tx, stream), repeats(tx, stream, opts)
	result, err := tx.PublishNow(m, opts)
	if err != nil {
		return err
	}
	info, _ := tx.Stream(result.Stream)
	if ack.Duplicate {
		info.NextOrdinal, err = tx.OrdinalAfter(stream, result.ID)
	}
	ack.Sequence = max(info.NextOrdinal, 1) - 1
	return err
}

// onceOnly returns the producer and key for a message's ID, if it has one. A stream keeps
// only so many keys of one producer, so the IDs are spread over many.
func onceOnly(m *broker.Message) (opts broker.PublishOptions) {
	if id := headerOf(m.Headers, messageIDHeader); id != "" {
		hash := fnv.New32a()
		opts.Key = []byte(id)
		_, _ = hash.Write(opts.Key)
		opts.Producer = strconv.AppendUint([]byte(producerPrefix), uint64(hash.Sum32()%producers), 10)
	}
	return opts
}

// repeats isolates the Tx if there is a key, so that the answer holds.
func repeats(tx *broker.Tx, stream string, opts broker.PublishOptions) bool {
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

// checkExpectations isolates the Tx if the message has any, so that they still hold when it is stored.
func checkExpectations(tx *broker.Tx, user *broker.User, stream string, m *broker.Message) error {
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
		last, err := tx.Last(stream, []string{filter})
		if err = cmp.Or(err, expectSequence(tx, want, last.Ordinal)); err != nil {
			return err
		}
	}
	if want := headerOf(m.Headers, expectedSequenceHeader); want != "" {
		info, _ := tx.Stream(stream)
		if err := expectSequence(tx, want, info.NextOrdinal-1); err != nil {
			return err
		}
	}
	if want := headerOf(m.Headers, expectedMessageIDHeader); want != "" {
		if tx.Isolate(); repeats(tx, stream, onceOnly(m)) {
			return nil // the first copy is the last message, or was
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

func expectSequence(tx *broker.Tx, want string, got uint64) error {
	if n, err := strconv.ParseUint(want, 10, 64); err != nil || n != got {
		return wrongSequence.with("wrong last sequence: %d", got)
	}
	tx.Isolate()
	return nil
}
