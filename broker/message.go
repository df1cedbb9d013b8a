package broker

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

// How a message lies in an entry, and an entry in a message.
const (
	subjectField   = core.SubjectField
	headerPrefix   = "h:"
	payloadField   = "data"
	encodingHeader = "Entry-Encoding"
	encodingJSON   = "json"
)

// originFields is how many fields a dead letter's Origin takes.
const originFields = 5

// errForgedOrigin is for every publisher. The right to publish on a subject says nothing
// about the stream to which a redrive would send such an entry.
var errForgedOrigin = fmt.Errorf("%w: %w", core.ErrInvalid, denial("a message may not have the field _origin_stream, which marks a dead letter"))

// The headers that an adapter adds to a stored message, where its protocol has no other place.
const (
	// IDHeader is the entry's ID.
	IDHeader = "Entry-Id"
	// DeliveriesHeader is how often a group has delivered it, this time included.
	DeliveriesHeader = "Entry-Deliveries"
	// SubjectHeader is its subject, if the protocol cannot spell that.
	SubjectHeader = "Entry-Subject"
)

// mostOrigins is how many groups in turn may have given up a dead letter that still
// goes out as the message that it was. Each costs a pass over the entry.
const mostOrigins = 8

// Header is a name and value beside a message's payload.
type Header struct{ Name, Value string }

// Message is what protocols without fields carry.
type Message struct {
	Subject string
	Headers []Header
	Payload []byte
	// Reply is the subject for an answer, or empty. It is not stored.
	Reply string
}

// Fields returns the entry that stores m, as name, value, name, value:
// "_subject", then "h:<name>" for each header, then "data". A payload with the
// header "Entry-Encoding: json" is split into fields in place of "data", and
// the error, a core.ErrInvalid, says if it cannot be. If those fields would make
// the entry pass for a dead letter, the error is an ErrDenied too.
func (m Message) Fields() ([][]byte, error) { return new(layout).of(m) }

// layout is memory for the fields of one message at a time.
type layout struct {
	fields [][]byte
	text   []byte
}

// keptLayout is the most text, and the most fields, that a layout keeps room for.
const keptLayout = 4 << 10

func (l *layout) add(prefix, text string) {
	start := len(l.text)
	l.text = append(append(l.text, prefix...), text...)
	l.fields = append(l.fields, slices.Clip(l.text[start:]))
}

func (l *layout) reset() {
	clear(l.fields)
	if l.fields, l.text = l.fields[:0], l.text[:0]; max(cap(l.fields), cap(l.text)) > keptLayout {
		*l = layout{}
	}
}

// of is Message.Fields. Its result is valid until reset.
func (l *layout) of(m Message) ([][]byte, error) {
	l.add(subjectField, "")
	l.add("", m.Subject)
	encoded := false
	for _, h := range m.Headers {
		if strings.EqualFold(h.Name, encodingHeader) && h.Value == encodingJSON {
			encoded = true
		} else {
			l.add(headerPrefix, h.Name)
			l.add("", h.Value)
		}
	}
	if !encoded {
		l.add(payloadField, "")
		l.fields = append(l.fields, m.Payload)
		return l.fields, nil
	}
	split, err := fieldjson.Parse(m.Payload)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	for pair := range slices.Chunk(split, 2) {
		if string(pair[0]) == originField {
			return nil, errForgedOrigin
		} else if string(pair[0]) != subjectField { // a payload cannot claim another subject
			l.fields = append(l.fields, pair...)
		}
	}
	return l.fields, nil
}

// SubjectOf returns an entry's subject: its "_subject" field, else the name of
// its stream.
func SubjectOf(stream string, entry core.Entry) string {
	if subject, ok := entry.Field(subjectField); ok {
		return string(subject)
	}
	return stream
}

// MessageOf returns an entry as a message. One with only the fields that Fields
// makes has its payload untouched. Any other has its fields as JSON, and the
// header "Entry-Encoding: json". The payload must not be changed. It and the
// subject share the entry's memory.
//
// A dead letter is the message that it was, with the fields of its Origin as headers.
// That of a removed entry has its Origin as JSON for a payload.
func MessageOf(stream string, entry core.Entry) Message {
	original, origin, dead := entry.DeadLetter()
	for again, n := dead, 1; again && n < mostOrigins; n++ {
		original, _, again = original.DeadLetter()
	}
	m := plainMessage(stream, original)
	if _, ok := original.Field(originField); ok && original.Len() == originFields {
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
		if header, ok := bytes.CutPrefix(name, []byte(headerPrefix)); ok {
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
