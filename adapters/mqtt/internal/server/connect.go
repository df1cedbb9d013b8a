package server

import (
	"cmp"
	"crypto/rand"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// checkConnect returns why a CONNECT is refused whatever the server's state.
func checkConnect(p *packet.Connect) (err error) {
	switch {
	case p.AuthenticationMethod != nil:
		return &packet.Error{Code: packet.BadAuthenticationMethod, Text: "Weir has no enhanced authentication"}
	case len(p.ClientID) > maxClientID:
		return &packet.Error{Code: packet.ClientIdentifierNotValid, Text: "a client ID may have " + strconv.Itoa(maxClientID) + " bytes"}
	case p.ClientID == "" && p.V31:
		return &packet.Error{Code: packet.ClientIdentifierNotValid, Text: "MQTT 3.1 needs a client ID"}
	case p.ClientID == "" && !p.CleanStart && p.Version != packet.V5:
		return &packet.Error{Code: packet.ClientIdentifierNotValid, Text: "a persistent session needs a client ID"}
	case p.Will == nil:
		return nil
	case strings.HasPrefix(p.Will.Topic, delayPrefix):
		_, _, err = parseDelay(p.Will.Topic)
	}
	return cmp.Or(checkTopics(p.Will), checkReserved(p.Will.Topic), err)
}

// connect gives the connection a session, in place of any connection that has it.
func (c *conn) connect(tx *broker.Tx, p *packet.Connect) error {
	srv := c.srv
	ack := &packet.Connack{ReceiveMaximum: receiveMaximum, MaximumPacketSize: uint32(srv.maxPacket), TopicAliasMaximum: topicAliases}
	if p.ClientID == "" {
		p.ClientID = "weir-" + rand.Text()[:18]
		ack.AssignedClientID = p.ClientID
	}
	user := c.wire.Conn.User()
	next := record{Expiry: p.SessionExpiry, User: user.Name()}
	if p.Version != packet.V5 && !p.CleanStart {
		next.Expiry = forever
	}
	if p.Will != nil {
		next.Will, next.WillDelay = p.Will.Append(nil, packet.V5), p.WillDelay
	}
	if expiry := srv.capExpiry(next.Expiry); expiry != next.Expiry {
		ack.SessionExpiry = expiry
	}
	tx.Isolate()
	if err := srv.checkWill(tx, p.Will); err != nil {
		return err
	}
	s := srv.sessions[p.ClientID]
	if s != nil {
		inherits, err := s.claim(user, p.CleanStart)
		if p.CleanStart = p.CleanStart || !inherits; err != nil {
			return err
		}
	}
	// A client that comes back to its session needs no more room than it has had.
	if grows := s == nil || len(next.Will) > len(s.Will)+messageCost; grows && (next.Expiry != 0 || next.Will != nil) {
		if err := admit(tx, len(p.ClientID)+2*len(next.Will)); err != nil {
			return err
		}
	}
	if s != nil && s.conn != nil {
		s.conn.fail(tx, &packet.Error{Code: packet.SessionTakenOver, Text: "another connection has this client ID"})
	}
	// The session may be past its time, with its alarms yet to ring.
	if s = srv.sessions[p.ClientID]; s != nil && s.willAlarm.due(tx.Now()) {
		s.publishWill(tx)
	}
	if s != nil && (p.CleanStart || s.endAlarm.due(tx.Now())) {
		s.end(tx)
		s = nil
	}
	if ack.SessionPresent = s != nil && !p.V31; s == nil { // 3.1 has no such flag
		s = srv.newSession(p.ClientID)
	}
	s.cancelAlarms()
	s.user = user
	c.session, s.conn, s.record, s.durable = s, c, next, s.durable || next.Expiry != 0
	if tx.State(s.key(tagRecord, "")); s.durable || s.Will != nil { // an absent session is a result too
		s.save(tx)
	}
	c.reply(tx, ack)
	c.resume(tx)
	return nil
}

// disconnect handles a client's DISCONNECT.
func (c *conn) disconnect(tx *broker.Tx, p *packet.Disconnect) error {
	s := c.session
	if p.SessionExpiry != nil {
		if s.Expiry == 0 && *p.SessionExpiry != 0 {
			return &packet.Error{Code: packet.ProtocolError, Text: "a session that began without an expiry cannot be given one"}
		}
		s.Expiry = *p.SessionExpiry
	}
	blame := core.Failed
	if p.Code == packet.Success {
		s.Will, blame = nil, core.Unattempted
	}
	c.detach(tx, blame)
	s.left(tx)
	return nil
}
