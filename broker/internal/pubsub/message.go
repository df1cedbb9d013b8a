package pubsub

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

// The fields that store a message, and the header that marks a payload made from an entry's fields.
const (
	subjectField   = core.SubjectField
	payloadField   = "data"
	encodingHeader = "Entry-Encoding"
	encodingJSON   = "json"
)

// HeaderPrefix and a header's name make the name of the field that stores the header.
const HeaderPrefix = "h:"

// OriginField marks an entry as a dead letter, and names the stream that a redrive would send it to.
const OriginField = "_origin_stream"

// originFields is how many fields a dead letter's Origin takes.
const originFields = 5

// forgedOrigin is the error for a message with OriginField, whoever publishes it. The right to publish
// on a subject says nothing about the stream to which a redrive would send the entry.
type forgedOrigin struct{}

func (forgedOrigin) Unwrap() []error { return []error{core.ErrInvalid, core.ErrDenied} }
func (forgedOrigin) Error() string {
	return core.ErrInvalid.Error() + ": a message may not have the field _origin_stream, which marks a dead letter"
}

// The headers that an adapter adds to a stored message, where its protocol has no other place.
const (
	// IDHeader is the entry's ID.
	IDHeader = "Entry-Id"
	// DeliveriesHeader is how often a group has delivered it, this time included.
	DeliveriesHeader = "Entry-Deliveries"
	// SubjectHeader is its subject, if the protocol cannot spell that.
	SubjectHeader = "Entry-Subject"
)

// A dead letter can be given up again, which wraps it again. mostOrigins is how many such layers MessageOf
// unwraps. Each costs a pass over the entry.
const mostOrigins = 8

// Header is a name and value beside a message's payload.
type Header struct{ Name, Value string }

func (h Header) marksJSON() bool {
	return strings.EqualFold(h.Name, encodingHeader) && h.Value == encodingJSON
}

// Message is the unit of protocols that have no fields, such as MQTT and NATS.
type Message struct {
	Subject string
	Headers []Header
	Payload []byte
	// Reply is the subject for an answer, or empty. It is not stored.
	Reply string
}

// Encoded reports whether the payload stands for an entry's fields, as "Entry-Encoding: json" says.
func (m Message) Encoded() bool { return slices.ContainsFunc(m.Headers, Header.marksJSON) }

// Fields returns the entry that stores m, as name, value, name, value:
// "_subject", then "h:<name>" for each header, then "data". A payload with the
// header "Entry-Encoding: json" is split into fields in place of "data", and
// the error, a core.ErrInvalid, says if it cannot be. If those fields would make
// the entry pass for a dead letter, the error is an ErrDenied too.
func (m Message) Fields() ([][]byte, error) { return new(Encoder).Fields(m) }

// Encoder turns one message at a time into fields, and reuses its memory.
type Encoder struct {
	fields [][]byte
	text   []byte
}

// keptCapacity is the most text, and the most fields, that an Encoder keeps memory for.
const keptCapacity = 4 << 10

func (e *Encoder) add(prefix, text string) {
	start := len(e.text)
	e.text = append(append(e.text, prefix...), text...)
	e.fields = append(e.fields, slices.Clip(e.text[start:]))
}

// Reset ends the use of the fields that were last returned.
func (e *Encoder) Reset() {
	clear(e.fields)
	if e.fields, e.text = e.fields[:0], e.text[:0]; max(cap(e.fields), cap(e.text)) > keptCapacity {
		*e = Encoder{}
	}
}

// Fields is like Message.Fields, but the result is valid only until Reset.
func (e *Encoder) Fields(m Message) ([][]byte, error) {
	e.add(subjectField, "")
	e.add("", m.Subject)
	encoded := false
	for _, h := range m.Headers {
		if h.marksJSON() {
			encoded = true
		} else {
			e.add(HeaderPrefix, h.Name)
			e.add("", h.Value)
		}
	}
	if !encoded {
		e.add(payloadField, "")
		e.fields = append(e.fields, m.Payload)
		return e.fields, nil
	}
	split, err := fieldjson.Parse(m.Payload)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	for pair := range slices.Chunk(split, 2) {
		if string(pair[0]) == OriginField {
			return nil, forgedOrigin{}
		} else if string(pair[0]) != subjectField { // a payload cannot claim another subject
			e.fields = append(e.fields, pair...)
		}
	}
	return e.fields, nil
}

// SubjectOf returns an entry's subject: its "_subject" field, else the name of
// its stream.
func SubjectOf(stream string, entry core.Entry) string {
	if subject, ok := entry.Field(subjectField); ok {
		return string(subject)
	}
	return stream
}

// MessageOf returns an entry as a message. An entry that Message.Fields made gives back the original message.
// Any other entry has its fields as a JSON payload, and the header "Entry-Encoding: json". The payload and
// the subject share the entry's memory, and must not be changed.
//
// A dead letter gives the original message, with the fields of its Origin as headers. If the original entry
// had been removed, the payload is the Origin as JSON.
func MessageOf(stream string, entry core.Entry) Message {
	original, origin, dead := entry.DeadLetter()
	for again, n := dead, 1; again && n < mostOrigins; n++ {
		original, _, again = original.DeadLetter()
	}
	m := plainMessage(stream, original)
	if _, ok := original.Field(OriginField); ok && original.Len() == originFields {
		m.Headers = nil // with the encoding header, another Weir would refuse it as forged
		for name, value := range original.Fields() {
			if !dead {
				m.Headers = append(m.Headers, Header{string(name), string(value)})
			}
		}
	}
	if dead {
		for name, value := range origin.Fields() {
			m.Headers = append(m.Headers, Header{name, value})
		}
	}
	return m
}

func plainMessage(stream string, entry core.Entry) Message {
	m := Message{Subject: stream}
	var subjects, payloads, others int
	for name, value := range entry.Fields() {
		if header, ok := bytes.CutPrefix(name, []byte(HeaderPrefix)); ok {
			m.Headers = append(m.Headers, Header{string(header), string(value)})
			continue
		}
		switch string(name) {
		case subjectField:
			if subjects++; subjects == 1 {
				m.Subject = unsafe.String(unsafe.SliceData(value), len(value)) // an entry's bytes never change
			}
		case payloadField:
			payloads++
			m.Payload = value
		default:
			others++
		}
	}
	if subjects > 1 || payloads != 1 || others > 0 {
		m.Headers = []Header{{encodingHeader, encodingJSON}}
		m.Payload = fieldjson.Append(nil, entry.Fields())
	}
	return m
}
