package server

// These keys, tags and values are stored, so none may change. docs/effects.md has a table of them.

import (
	"encoding/json"
	"strconv"
	"strings"
)

const (
	sessionPrefix  = "mqtt/c/"
	retainedPrefix = "mqtt/r/"
	delayedPrefix  = "mqtt/d/"
	sharePrefixKey = "mqtt/s/"
	serialKey      = "mqtt/serial"
	// queuePrefix and a number are the key of a queue, and the name of its hidden stream.
	queuePrefix    = "mqtt/queue/"
	bodiesPrefix   = "mqtt/bodies/"
	messagesStream = "mqtt/messages"

	tagRecord       = 'S'
	tagSubscription = 's'
	tagReceived     = 'i'
	tagReleased     = 'r'
	tagQueue        = 'q'
	tagSpan         = 'p'
	tagLease        = 'l'
)

// record is the stored part of a session, apart from its subscriptions and messages.
type record struct {
	// Expiry and WillDelay are in seconds, and count from LeftAt. LeftAt is 0 while the client is connected.
	Expiry    uint32 `json:"expiry"`
	LeftAt    int64  `json:"left_at,omitempty"`
	Will      []byte `json:"will,omitempty"` // an MQTT 5 PUBLISH packet
	WillDelay uint32 `json:"will_delay,omitempty"`
	// User owns the session. It is empty if the broker had no users.
	User string `json:"user,omitempty"`
}

// options are the stored options of a subscription.
type options struct {
	QoS               byte   `json:"qos"`
	NoLocal           bool   `json:"no_local,omitempty"`
	RetainAsPublished bool   `json:"retain_as_published,omitempty"`
	ID                uint32 `json:"id,omitempty"`
	// RetainedFrom, unless it is 0, is the ordinal from which retained messages have yet to be sent.
	RetainedFrom uint64 `json:"owed,omitempty"`
}

// packed returns the options that shape a client's copy of a message, as one number:
//
//	| subscription identifier: 28b | retain as published: 1b | QoS: 2b |
func (o options) packed() uint64 {
	n := uint64(o.ID)<<3 | uint64(o.QoS)
	if o.RetainAsPublished {
		n |= 4
	}
	return n
}

func unpackOptions(n uint64) options {
	return options{QoS: byte(n & 3), RetainAsPublished: n&4 != 0, ID: uint32(n >> 3)}
}

func (s *session) key(tag byte, rest string) string {
	return sessionPrefix + s.id + "\x00" + string(tag) + rest
}

func (s *session) numberKey(tag byte, number uint64) string {
	return s.key(tag, strconv.FormatUint(number, 10))
}

func asJSON[T record | options](value T) string {
	text, _ := json.Marshal(value) // numbers and bytes cannot fail
	return string(text)
}

// joinNumbers returns the numbers in decimal and then the text, separated by spaces.
func joinNumbers(text string, numbers ...uint64) string {
	joined := make([]byte, 0, 64)
	for _, n := range numbers {
		joined = append(strconv.AppendUint(joined, n, 10), ' ')
	}
	if text == "" {
		return string(joined[:len(joined)-1])
	}
	return string(joined) + text
}

// splitNumbers undoes joinNumbers.
func splitNumbers(joined string, numbers ...*uint64) (text string, err error) {
	for _, n := range numbers {
		var digits string
		digits, joined, _ = strings.Cut(joined, " ")
		if *n, err = strconv.ParseUint(digits, 10, 64); err != nil {
			break
		}
	}
	return joined, err
}
