package server

// A value in a hidden stream is stored, so its layout may not change. Numbers are LEB128,
// and what is in [] may be absent:
//
//	| when it expires, or 0 | [header] | an MQTT 5 PUBLISH packet |
//
//	header: | a zero byte | serial | length, the message's stream | bodies, or 0 | [body] |
//	body:   | its ordinal | its size | tokens | this token's ordinal | its size |

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// entry is the place of a message in a queue.
type entry struct {
	slot core.Slot
	// serial orders the messages of all queues. It is 0 for a value without a header.
	serial uint64
	body   body // zero if the entry holds the message itself
}

// size is what the entry counts for in a backlog.
func (e *entry) size() uint64 { return uint64(e.slot.Size + e.body.slot.Size) }

func encode(m *message, e entry) []byte {
	value := binary.AppendUvarint(make([]byte, 0, 64+len(m.stream)+m.Size(packet.V5)), uint64(m.expiresAt))
	if e.serial != 0 {
		value = append(appendNumbers(append(value, 0), e.serial, uint64(len(m.stream))), m.stream...)
		b := &e.body
		value = appendNumbers(value, b.log)
		if b.log != 0 {
			value = appendNumbers(value, b.slot.Ordinal, uint64(b.slot.Size), b.tokens, b.token.Ordinal, uint64(b.token.Size))
		}
	}
	return m.Append(value, packet.V5)
}

func appendNumbers(value []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		value = binary.AppendUvarint(value, n)
	}
	return value
}

func decode(value core.Value) (*message, entry, error) {
	in, e, m := bytes.NewBuffer(value.Bytes), entry{slot: value.Slot}, new(message)
	var bad error
	number := func() uint64 {
		n, err := binary.ReadUvarint(in)
		bad = errors.Join(bad, err)
		return n
	}
	m.expiresAt = int64(number())
	if in.Len() > 0 && in.Bytes()[0] == 0 {
		in.Next(1)
		e.serial = number()
		m.stream = string(in.Next(int(min(number(), core.MaxNameSize))))
		if log := number(); log != 0 {
			e.body = body{log, core.Slot{Ordinal: number(), Size: int64(number())}, number(), core.Slot{Ordinal: number(), Size: int64(number())}}
		}
	}
	p, err := packet.ParseStored(in.Bytes())
	if err = errors.Join(bad, err); err != nil {
		return nil, entry{}, fmt.Errorf("a stored message cannot be read by this version: %w", err)
	}
	m.Publish = *p
	return m, e, nil
}

// readValue returns the value with an ordinal in a hidden stream. The message is nil if there is none.
// It may release the lock.
func readValue(from core.Hidden, ordinal uint64) (*message, entry, error) {
	values, err := from.Read(ordinal, 1, 1)
	if err != nil || len(values) == 0 || values[0].Ordinal != ordinal {
		return nil, entry{}, err
	}
	return decode(values[0])
}

// storable returns an error unless this step can store the message, with any session's subscription identifiers.
func storable(tx *broker.Tx, m *message) error {
	if m.Size(packet.V5)+5*maxSubscriptions > packet.MaxSize {
		return fmt.Errorf("%w: the message does not fit an MQTT packet", core.ErrTooLarge)
	}
	return tx.Room()
}

// keep adds a message to mqtt/messages, even if the disk is low.
func keepMessage(tx *broker.Tx, m *message) (core.Slot, error) {
	if err := storable(tx, m); err != nil {
		return core.Slot{}, err
	}
	return tx.Hidden(messagesStream).AppendAccepted(encode(m, entry{})), nil
}

// fetchMessage reads from mqtt/messages. It returns nil if a repair has removed the message.
func fetchMessage(tx *broker.Tx, slot core.Slot) (*message, error) {
	m, e, err := readValue(tx.Hidden(messagesStream), slot.Ordinal)
	if e.slot != slot {
		return nil, err
	}
	return m, err
}
