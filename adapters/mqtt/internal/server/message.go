package server

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// The headers that hold a message's properties. They are stored, so none may change.
const (
	ownPrefix             = "Mqtt-"
	userPrefix            = "Mqtt-User-" // before a user property that starts with ownPrefix
	payloadFormatHeader   = "Mqtt-Payload-Format"
	expiresHeader         = "Mqtt-Expires-At"
	contentTypeHeader     = "Mqtt-Content-Type"
	responseTopicHeader   = "Mqtt-Response-Topic"
	correlationDataHeader = "Mqtt-Correlation-Data"

	expiresField = broker.HeaderPrefix + expiresHeader
)

const (
	maxTextSize = 65535
	// messageCost is about the memory that a message takes beyond its bytes.
	messageCost = 256
)

// message is what was published. The packet's ID, Dup, TopicAlias and Expiry belong to one hop, and are zero.
// A message does not change once a delivery refers to it.
type message struct {
	packet.Publish
	expiresAt int64 // 0: never
	// stream is set if the message is an entry without a subject. A subscriber then needs the right to read the stream.
	stream string
}

// messageFrom returns the message in a client's packet. The two share their memory.
func messageFrom(p *packet.Publish, now int64) message {
	m := message{Publish: *p}
	m.ID, m.Dup, m.TopicAlias, m.Expiry = 0, false, 0, nil
	if p.Expiry != nil {
		m.expiresAt = now + 1000*int64(*p.Expiry) + 1
	}
	return m
}

func (m *message) clone() *message {
	own := *m
	own.Payload, own.CorrelationData = bytes.Clone(m.Payload), bytes.Clone(m.CorrelationData)
	own.Topic, own.User = strings.Clone(m.Topic), slices.Clone(m.User)
	return &own
}

func (m *message) expired(now int64) bool { return m.expiresAt != 0 && m.expiresAt <= now }

// secondsLeft returns the Message Expiry Interval for a packet that is sent now, or nil if the message never expires.
func (m *message) secondsLeft(now int64) *uint32 {
	if m.expiresAt == 0 {
		return nil
	}
	return new(uint32(min(max(m.expiresAt-now+998, 0)/1000, math.MaxUint32)))
}

func (m *message) cost() int { return m.Size(packet.V5) + messageCost }

// setProperty sets one of Weir's own user properties, in place of any that was published with that name.
func (m *message) setProperty(name, value string) {
	m.User = slices.DeleteFunc(m.User, func(p packet.Property) bool { return p.Name == name })
	m.User = append(m.User, packet.Property{Name: name, Value: value})
}

// forBroker returns the message in the form that streams and other protocols use.
func (m *message) forBroker(names *mqtttopic.Mapper) broker.Message {
	out := broker.Message{Subject: names.ToSubject(m.Topic), Payload: m.Payload}
	add := func(name, value string) { out.Headers = append(out.Headers, broker.Header{Name: name, Value: value}) }
	for _, p := range m.User {
		if strings.HasPrefix(p.Name, ownPrefix) {
			p.Name = userPrefix + p.Name
		}
		add(p.Name, p.Value)
	}
	if m.PayloadFormat != nil {
		add(payloadFormatHeader, strconv.Itoa(int(*m.PayloadFormat)))
	}
	if m.expiresAt != 0 {
		add(expiresHeader, strconv.FormatInt(m.expiresAt, 10))
	}
	if m.ContentType != nil {
		add(contentTypeHeader, *m.ContentType)
	}
	if m.ResponseTopic != nil {
		add(responseTopicHeader, *m.ResponseTopic)
		out.Reply = mqtttopic.ToSubject(*m.ResponseTopic)
	}
	if m.CorrelationData != nil {
		add(correlationDataHeader, string(m.CorrelationData))
	}
	return out
}

// messageFromBroker is the reverse of forBroker, and shares the payload. The result has QoS 2, so that each
// subscription's own QoS applies.
func messageFromBroker(topic string, from broker.Message) message {
	m := message{Publish: packet.Publish{Topic: topic, Payload: from.Payload, QoS: 2}}
	if from.Reply != "" {
		if reply, err := mqtttopic.FromSubject(from.Reply); err == nil {
			m.ResponseTopic = &reply
		}
	}
	for _, h := range from.Headers {
		if len(h.Value) <= maxTextSize && m.takeProperty(h) {
			continue
		}
		if name, ok := strings.CutPrefix(h.Name, userPrefix); ok && strings.HasPrefix(name, ownPrefix) {
			h.Name = name
		}
		m.User = append(m.User, packet.Property{Name: asText(h.Name), Value: asText(h.Value)})
	}
	return m
}

// takeProperty sets the MQTT property that a header holds. It reports false if the header is no valid property.
func (m *message) takeProperty(h broker.Header) bool {
	switch h.Name {
	case payloadFormatHeader:
		if h.Value != "0" && h.Value != "1" {
			return false
		}
		m.PayloadFormat = new(h.Value[0] - '0')
	case expiresHeader:
		at, err := strconv.ParseInt(h.Value, 10, 64)
		if err != nil || at <= 0 {
			return false
		}
		m.expiresAt = at
	case contentTypeHeader:
		m.ContentType = new(asText(h.Value))
	case responseTopicHeader:
		if mqtttopic.Check(h.Value) != nil {
			return false
		}
		m.ResponseTopic = &h.Value
	case correlationDataHeader:
		m.CorrelationData = append([]byte{}, h.Value...)
	default:
		return false
	}
	return true
}

// asText makes any bytes a string that every MQTT client accepts.
func asText(text string) string {
	text = strings.Map(func(r rune) rune {
		if mqtttopic.Discouraged(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	if len(text) > maxTextSize {
		text = strings.ToValidUTF8(text[:maxTextSize], "")
	}
	return text
}
