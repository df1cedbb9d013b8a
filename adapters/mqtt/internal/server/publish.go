package server

import (
	"cmp"
	"errors"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// publication is a message from an MQTT client on its way to the broker. It is also the Note that route gets.
type publication struct {
	message
	from     string // the client's ID
	packetID uint16
	// accepted says that sessions can no longer refuse the message, so storing it may use the disk's reserve.
	accepted bool
	figure   bool // it is not from a client, but one of Weir's figures under $SYS

	// prepare sets these.
	out     broker.Message // the message as the broker takes it
	refusal error          // why the message is refused, whatever the shard's state
	delayed *publication   // for a topic under $delayed, what is to be published after delay milliseconds
	delay   int64
}

func newPublication(m message, from string) *publication {
	p := &publication{message: m, from: from}
	p.prepare(new(mqtttopic.Mapper))
	return p
}

// prepare does the work of publishing that needs no Tx.
func (p *publication) prepare(subjects *mqtttopic.Mapper) {
	if strings.HasPrefix(p.Topic, delayPrefix) {
		p.prepareDelayed()
		return
	}
	p.out = p.forBroker(subjects)
	p.refusal = cmp.Or(checkReserved(p.Topic), checkForged(p.out))
}

func checkReserved(topic string) error {
	if first, _, _ := strings.Cut(topic, "/"); isReserved(topic) || first+"/" == sharePrefix {
		return &packet.Error{Code: packet.NotAuthorized, Text: "nobody may publish under " + first}
	}
	return nil
}

// checkForged refuses a message that would pass for a dead letter. The broker checks only the messages that it stores.
func checkForged(m broker.Message) error {
	if m.Encoded() {
		if _, err := m.Fields(); errors.Is(err, broker.ErrDenied) {
			return err
		}
	}
	return nil
}

// check returns the error with which the message would be refused, apart from a lack of room. It includes the
// rights of the Tx's user. For a delayed message, those are the rights to the topic that it is meant for.
func (p *publication) check(tx *broker.Tx) error {
	if p.refusal != nil {
		return p.refusal
	}
	return tx.CheckPublish(cmp.Or(p.delayed, p).out)
}

// errCannotRefuse ends a connection of MQTT 3.1.1, whose acknowledgements all mean success.
var errCannotRefuse = errors.New("a message was refused")

func (a *attachment) handlePublish(tx *broker.Tx, p *publication) (err error) {
	p.from = a.session.id
	ack := packet.Ack{Type: packet.TypePuback, ID: p.packetID}
	if p.QoS == 2 {
		ack.Type = packet.TypePubrec
		ack.Code, err = a.publishOnce(tx, p)
	} else {
		ack.Code, err = a.state.publish(tx, p)
	}
	if err != nil {
		countRefusal(tx, p, err)
		ack.Code, ack.Reason = codeOf(err), err.Error()
	}
	if p.QoS == 0 {
		return nil
	} else if err != nil && a.conn.version != packet.V5 {
		return errCannotRefuse
	}
	a.conn.sendAck(ack, tx.Commit())
	return nil
}

func countRefusal(tx *broker.Tx, p *publication, reason error) {
	tx.Lost(countRefused, "MQTT messages were refused", "client", p.from, "topic", clip(p.Topic), "reason", reason)
}

// publishOnce publishes a message at QoS 2 and stores its packet ID in the same step. A message whose ID is
// already there is a duplicate, and is only acknowledged.
func (a *attachment) publishOnce(tx *broker.Tx, p *publication) (packet.Code, error) {
	s := a.session
	key := s.numberKey(tagReceived, uint64(p.packetID))
	if _, seen := s.received[p.packetID]; seen {
		a.conn.unanswered.Add(-1) // one PUBCOMP ends both exchanges
		tx.State(key)             // so that this answer waits for the same commit as the first
		return packet.Success, nil
	}
	tx.Isolate() // the client's next connection must not find the ID free meanwhile
	if s.durable {
		if err := cmp.Or(p.check(tx), admit(tx, len(key))); err != nil {
			return 0, err
		}
		putState(tx, key, "") // before the message is routed, so that subscribers wait for this change too
	}
	code, err := a.state.publish(tx, p)
	if err == nil {
		s.received[p.packetID] = struct{}{}
	} else if s.durable {
		tx.DeleteState(key)
	}
	return code, err
}

func (a *attachment) handlePubrel(tx *broker.Tx, id uint16) {
	s, ack := a.session, packet.Ack{Type: packet.TypePubcomp, ID: id}
	if _, seen := s.received[id]; !seen {
		ack.Code = packet.PacketIdentifierNotFound
	}
	delete(s.received, id)
	var after broker.Commit // a session that is not durable stores nothing for this
	if s.durable {
		tx.DeleteState(s.numberKey(tagReceived, uint64(id)))
		after = tx.Commit()
	}
	a.conn.sendAck(ack, after)
}

// publish stores, retains and routes a message in one step, with the rights of the Tx's user.
// It may release the lock before it changes anything.
func (st *shardState) publish(tx *broker.Tx, p *publication) (packet.Code, error) {
	if p.refusal != nil {
		return 0, p.refusal
	} else if p.delayed != nil {
		return packet.Success, st.delay(tx, p.delayed, p.delay)
	}
	m := &p.message
	err := cmp.Or(storable(tx, m), st.Admit(tx, p.out.Subject, p))
	if !p.accepted {
		err = cmp.Or(err, st.admitRetained(tx, m))
	}
	if err != nil {
		return 0, cmp.Or(p.check(tx), err) // a missing right is the better reason
	}
	p.accepted = true
	// Retain the message before publishing it, so that the subscribers' Commit covers that too. But if a stream
	// captures the topic, retain it afterwards, because the stream may refuse it.
	retainLast := false
	if m.Retain {
		if err := p.check(tx); err != nil {
			return 0, err
		}
		_, retainLast = tx.Capturer(p.out.Subject)
		if !retainLast {
			st.retainAccepted(tx, m)
		}
	}
	result, err := tx.PublishNow(p.out, broker.PublishOptions{Note: p, Kept: m.Retain})
	if err == nil && retainLast {
		st.retainAccepted(tx, m)
	}
	if result == (broker.Published{}) {
		return packet.NoMatchingSubscribers, err
	}
	return packet.Success, err
}

// publishAccepted is publish for a will or a delayed message, whose client cannot be told of a refusal.
// If the message's stream is full, the message waits there as a delayed entry.
func (st *shardState) publishAccepted(tx *broker.Tx, p *publication) error {
	_, err := st.publish(tx, p)
	if p.delayed != nil || !errors.Is(err, core.ErrFull) {
		return err
	}
	if stream, captured := tx.Capturer(p.out.Subject); captured {
		err = delayEntry(tx, stream, p, 0)
	}
	if err == nil && p.Retain {
		st.retainAccepted(tx, &p.message)
	}
	return err
}
