package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// clientOptions is what a client's CONNECT says about the connection. It is set before any output is queued.
type clientOptions struct {
	version     packet.Version
	v31         bool // the client speaks MQTT 3.1
	bridge      bool // the client is another broker, and has asked for bridge mode
	omitReasons bool // the client wants no Reason String in acknowledgements
	maxSize     int  // of a packet to the client
	maxAliases  int  // of topics in packets to the client
	windowSize  int  // the most unacknowledged messages that the client may have
}

// connectRequest is a CONNECT that has passed the checks that need no Tx.
type connectRequest struct {
	*packet.Connect
	record record          // for the session
	will   *publication    // or nil
	ack    *packet.Connack // the answer, if the shard accepts the client
}

// readConnect reads the first packet, and queues it if it is a valid CONNECT.
func (c *conn) readConnect(in *broker.Input) error {
	p, err := c.awaitConnect(in)
	if p.Version == 0 { // there is no version to answer in
		if _, malformed := errors.AsType[*packet.Error](err); malformed {
			c.logDropped("", err)
		}
		return err
	}
	c.clientOptions = clientOptions{
		version: p.Version, v31: p.V31, bridge: p.Bridge, omitReasons: p.NoProblemInformation,
		maxSize:    int(min(cmp.Or(p.MaximumPacketSize, packet.MaxSize), packet.MaxSize)),
		maxAliases: int(min(p.TopicAliasMaximum, topicAliases)),
		windowSize: min(cmp.Or(int(p.ReceiveMaximum), c.server.opts.MaxInflight), MaxWindow),
	}
	in.Timeout = time.Duration(p.KeepAlive) * 1500 * time.Millisecond
	if err == nil {
		c.reader.connect, err = c.server.prepareConnect(&p)
	}
	return c.refuseConnect(p.ClientID, err)
}

// awaitConnect returns the first packet, as packet.ParseConnect does.
func (c *conn) awaitConnect(in *broker.Input) (packet.Connect, error) {
	for {
		if head := in.Bytes(); len(head) > 0 && packet.Type(head[0]>>4) != packet.TypeConnect {
			return packet.Connect{}, &packet.Error{Code: packet.ProtocolError, Text: "the first packet is no CONNECT"}
		}
		frame, err := c.cutFrame(in, maxConnectSize)
		if frame != nil {
			return packet.ParseConnect(frame)
		} else if err == nil {
			in.Timeout = max(ConnectTime-time.Since(c.link.Opened), time.Nanosecond)
			err = in.Fill(maxConnectSize)
		}
		if err != nil {
			return packet.Connect{}, err
		}
	}
}

func (srv *Server) prepareConnect(p *packet.Connect) (*connectRequest, error) {
	switch {
	case p.AuthenticationMethod != nil:
		return nil, &packet.Error{Code: packet.BadAuthenticationMethod, Text: "Weir has no enhanced authentication"}
	case len(p.ClientID) > maxClientID:
		return nil, &packet.Error{Code: packet.ClientIdentifierNotValid, Text: "a client ID may have " + strconv.Itoa(maxClientID) + " bytes"}
	case p.ClientID == "" && p.V31:
		return nil, &packet.Error{Code: packet.ClientIdentifierNotValid, Text: "MQTT 3.1 needs a client ID"}
	case p.ClientID == "" && !p.CleanStart && p.Version != packet.V5:
		return nil, &packet.Error{Code: packet.ClientIdentifierNotValid, Text: "a persistent session needs a client ID"}
	}
	r := &connectRequest{
		Connect: p, record: record{Expiry: p.SessionExpiry},
		ack: &packet.Connack{ReceiveMaximum: receiveMaximum, MaximumPacketSize: uint32(srv.maxPacket), TopicAliasMaximum: topicAliases},
	}
	if p.Will != nil {
		r.will = newPublication(messageFrom(p.Will, time.Now().UnixMilli()), "")
		if err := cmp.Or(checkTopics(p.Will), r.will.refusal); err != nil {
			return nil, err
		}
		r.record.Will, r.record.WillDelay = p.Will.Append(nil, packet.V5), p.WillDelay
	}
	if p.ClientID == "" {
		p.ClientID = "weir-" + rand.Text()[:18]
		r.ack.AssignedClientID = p.ClientID
	}
	if p.Version != packet.V5 && !p.CleanStart {
		r.record.Expiry = forever
	}
	if expiry := srv.opts.capExpiry(r.record.Expiry); expiry != r.record.Expiry {
		r.ack.SessionExpiry = expiry
	}
	return r, nil
}

// logIn may take a minute. A client that a certificate has logged in may give a name without a password.
func (c *conn) logIn(ctx context.Context, p *packet.Connect) error {
	socket := c.link.Conn
	if p.Password != nil || p.Username != nil && socket.User().Name() == "" {
		if err := socket.Login(ctx, *cmp.Or(p.Username, new("")), string(p.Password)); err != nil {
			return err
		}
	}
	if socket.User().OnlyMonitors() { // it could store sessions, and keep devices from their client IDs
		return &packet.Error{Code: packet.NotAuthorized, Text: "the user may only read metrics and status"}
	}
	socket.SetClientID(p.ClientID)
	return socket.User().MayEnter()
}

// refuseConnect answers a CONNECT with an error, unless that is nil. It returns the error.
func (c *conn) refuseConnect(clientID string, err error) error {
	if err == nil {
		return nil
	}
	c.logDropped(clientID, err)
	if code := codeOf(err); code != packet.TopicNameInvalid || c.version == packet.V5 { // 3.1.1 answers no malformed CONNECT
		c.send(&packet.Connack{Code: code, Reason: err.Error()}, 0)
	}
	return err
}
