package server

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// received handles a client's PUBLISH.
func (c *conn) received(tx *broker.Tx, p *packet.Publish) error {
	if err := cmp.Or(c.resolveAlias(p), checkTopics(p)); err != nil {
		return err
	}
	if p.QoS > 0 && c.unanswered.Add(1) > receiveMaximum && c.version == packet.V5 {
		return &packet.Error{Code: packet.ReceiveMaximumExceeded, Text: "more than " + strconv.Itoa(receiveMaximum) + " messages await their acknowledgement"}
	}
	ack := packet.Ack{Type: packet.TypePuback, ID: p.ID}
	if p.QoS == 2 {
		ack.Type = packet.TypePubrec
	}
	err := mayPublish(c.session.user, p.Topic, &c.srv.names)
	c.incoming = publication{message: messageFrom(p, tx.Now()), from: c.session.id}
	if err == nil && p.QoS == 2 {
		ack.Code, err = c.publishOnce(tx, p)
	} else if err == nil {
		ack.Code, err = c.srv.publish(tx, &c.incoming)
	}
	if c.incoming = (publication{}); err != nil {
		tx.Lost(countRefused, "MQTT messages were refused", "client", c.session.id, "topic", clip(p.Topic), "reason", err)
		if ack.Code, ack.Reason = codeOf(err), err.Error(); p.QoS > 0 && c.version != packet.V5 {
			return errCannotRefuse
		}
	}
	if p.QoS > 0 {
		c.confirm(tx, ack)
	}
	return nil
}

// errCannotRefuse ends a connection of MQTT 3.1.1, whose acknowledgements all mean success.
var errCannotRefuse = errors.New("a message was refused")

// publishOnce stores the incoming message and its packet ID in one step, unless the ID is there.
func (c *conn) publishOnce(tx *broker.Tx, p *packet.Publish) (packet.Code, error) {
	s := c.session
	key := s.numberKey(tagReceived, uint64(p.ID))
	if _, seen := s.received[p.ID]; seen {
		c.unanswered.Add(-1) // one PUBCOMP ends both
		tx.State(key)        // so that this answer waits for the same commit as the first
		return packet.Success, nil
	}
	if err := admit(tx, len(key)); err != nil && s.durable {
		return 0, err
	}
	tx.Isolate() // the client's next connection must not find the ID free meanwhile
	if s.durable {
		put(tx, key, "") // first, so that subscribers wait for it
	}
	code, err := c.srv.publish(tx, &c.incoming)
	if err == nil {
		s.received[p.ID] = struct{}{}
	} else if s.durable {
		tx.DeleteState(key)
	}
	return code, err
}

// released handles a PUBREL.
func (c *conn) released(tx *broker.Tx, id uint16) {
	s, ack := c.session, packet.Ack{Type: packet.TypePubcomp, ID: id}
	if _, seen := s.received[id]; !seen {
		ack.Code = packet.PacketIdentifierNotFound
	}
	if delete(s.received, id); s.durable {
		tx.DeleteState(s.numberKey(tagReceived, uint64(id)))
	}
	c.confirm(tx, ack)
}

func (c *conn) resolveAlias(p *packet.Publish) error {
	switch {
	case p.TopicAlias == 0:
	case p.TopicAlias > topicAliases:
		return &packet.Error{Code: packet.TopicAliasInvalid, Text: "a topic alias may be at most " + strconv.Itoa(topicAliases)}
	case p.Topic != "":
		if c.aliases == nil {
			c.aliases = map[uint16]string{}
		}
		c.aliases[p.TopicAlias] = strings.Clone(p.Topic)
	default:
		if p.Topic = c.aliases[p.TopicAlias]; p.Topic == "" {
			return &packet.Error{Code: packet.ProtocolError, Text: "the topic alias has not been set"}
		}
	}
	return nil
}

func checkTopics(p *packet.Publish) error {
	if err := mqtttopic.Check(p.Topic); err != nil {
		return &packet.Error{Code: packet.TopicNameInvalid, Text: err.Error()}
	}
	if p.ResponseTopic != nil {
		if err := mqtttopic.Check(*p.ResponseTopic); err != nil {
			return &packet.Error{Code: packet.ProtocolError, Text: "as a response topic, " + err.Error()}
		}
	}
	return nil
}

// bridgeState matches the topics on which a bridging Mosquitto says whether it is connected.
const bridgeState = "$SYS/broker/connection/+/state"

func checkReserved(topic string) error {
	if first, _, _ := strings.Cut(topic, "/"); first == "$SYS" && !mqtttopic.Match(bridgeState, topic) || first+"/" == sharePrefix {
		return &packet.Error{Code: packet.NotAuthorized, Text: "nobody may publish under " + first}
	}
	return nil
}

// checkForged refuses a message that would pass for a dead letter. It is for one that no
// stream captures, since storing an entry makes the same check.
func checkForged(m broker.Message) error {
	if len(m.Headers) > 0 {
		if _, err := m.Fields(); errors.Is(err, broker.ErrDenied) {
			return err
		}
	}
	return nil
}

// publish stores, retains and routes a message in one step. It may let others run first.
func (srv *Server) publish(tx *broker.Tx, note *publication) (packet.Code, error) {
	m := &note.message
	if strings.HasPrefix(m.Topic, delayPrefix) {
		return packet.Success, srv.delay(tx, m)
	}
	// Whatever can refuse it comes before anybody has it.
	out := m.forBroker(&srv.names)
	_, captured := tx.Capturer(out.Subject)
	err := cmp.Or(checkReserved(m.Topic), storable(tx, m), srv.Admit(tx, out.Subject, note))
	if !captured {
		err = cmp.Or(checkForged(out), err)
	}
	if !note.accepted {
		err = cmp.Or(err, srv.admitRetained(tx, m))
	}
	if note.accepted = true; err != nil {
		return 0, err
	}
	if !captured && m.Retain && len(out.Subject) <= core.MaxNameSize {
		srv.retainUnasked(tx, m)
	}
	result, err := tx.PublishNow(out, broker.PublishOptions{Note: note})
	if err == nil && captured && m.Retain {
		srv.retainUnasked(tx, m)
	}
	if result == (broker.Published{}) {
		return packet.NoMatchingSubscribers, err
	}
	return packet.Success, err
}

// retainUnasked is retain for a message that is past being refused. It may use the disk's reserve.
func (srv *Server) retainUnasked(tx *broker.Tx, m *message) {
	err := srv.admitTopic(tx, m)
	if err == nil {
		err = srv.retain(tx, m)
	}
	if err != nil {
		tx.Lost(countDropped, "MQTT messages could not be retained", "topic", clip(m.Topic), "reason", err)
	}
}
