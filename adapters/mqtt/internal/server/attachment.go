package server

import (
	"errors"
	"io"
	"net"
	"os"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// attachment is the part of a session that lasts for one connection: its window and its places in groups. It is the
// shard's data, because other clients' steps deliver through it and may take the session over.
type attachment struct {
	state   *shardState
	session *session
	conn    *conn
	ended   bool
	members map[target]*membership
	acked   []core.ID // scratch of handleAcks
	window
}

// connect attaches a connection to the session of its client ID, in place of any other connection.
func (st *shardState) connect(tx *broker.Tx, c *conn, r *connectRequest) (*attachment, error) {
	tx.Isolate()
	if r.will != nil {
		if err := r.will.check(tx); err != nil {
			return nil, err
		}
	}
	s, clean := st.sessions[r.ClientID], r.CleanStart
	if s != nil {
		inherits, err := s.claim(tx.User(), clean)
		if err != nil {
			return nil, err
		}
		clean = clean || !inherits
	}
	// A client that returns to its session is not refused for want of room, unless its will has grown.
	will := r.record.Will
	if grows := s == nil || len(will) > len(s.Will)+messageCost; grows && (r.record.Expiry != 0 || will != nil) {
		if err := admit(tx, len(r.ClientID)+2*len(will)); err != nil {
			return nil, err
		}
	}
	if s != nil && s.attached != nil {
		s.attached.takeOver(tx)
	}
	s = st.sessions[r.ClientID] // the session may have ended with that connection
	if s != nil && s.willTimer.Due(tx) {
		s.publishWill(tx)
	}
	if s != nil && s.endTimer.Due(tx) {
		s.expire(tx)
		s = nil
	} else if s != nil && clean {
		s.end(tx)
		s = nil
	}
	r.ack.SessionPresent = s != nil && !r.V31 // MQTT 3.1 has no such flag
	if s == nil {
		s = st.newSession(r.ClientID)
	}
	a := &attachment{state: st, session: s, conn: c, members: map[target]*membership{}}
	a.window = window{size: c.windowSize, inflight: map[uint16]sentMessage{}}
	s.cancelTimers(tx)
	for _, sub := range s.subscriptions {
		sub.endIdle()
	}
	s.attached, s.user, s.record = a, tx.User(), r.record
	s.User, s.durable = s.user.Name(), s.durable || s.Expiry != 0
	tx.State(s.key(tagRecord, "")) // so that CONNACK also waits for the removal of an earlier session
	if s.durable || s.Will != nil {
		s.save(tx)
	}
	c.send(r.ack, tx.Commit())
	st.sys.connects, st.sys.connected = st.sys.connects+1, st.sys.connected+1
	st.sys.mostConnected = max(st.sys.mostConnected, st.sys.connected)
	s.watchSys(tx)
	a.resume(tx)
	return a, nil
}

// takeOver ends the connection because another has its client ID. A DISCONNECT that is waiting for its turn still counts.
func (a *attachment) takeOver(tx *broker.Tx) {
	if p := a.conn.disconnect.Load(); p != nil {
		a.fail(tx, a.handleDisconnect(tx, p))
		return
	}
	a.fail(tx, &packet.Error{Code: packet.SessionTakenOver, Text: "another connection has this client ID"})
}

// handle runs the first of a reader's requests, and any that it can combine with it. It returns how many it ran,
// which is 0 for a SUBSCRIBE that is to go on in another Tx.
func (a *attachment) handle(tx *broker.Tx, requests []any) (handled int, err error) {
	switch r := requests[0].(type) {
	case *packet.Ack:
		if r.Type != packet.TypePubrel {
			// No Step here, so that a Feed gets one turn after all these acknowledgements instead of one after each.
			return a.handleAcks(tx, requests)
		}
		a.handlePubrel(tx, r.ID)
	case *publication:
		err = a.handlePublish(tx, r)
	case *subscribeRequest:
		if !a.prepareRetained(tx, r) {
			return 0, nil
		}
		err = a.handleSubscribe(tx, r)
	case *packet.Unsubscribe:
		a.handleUnsubscribe(tx, r)
	case *packet.Disconnect:
		err = a.handleDisconnect(tx, r)
	}
	tx.Step()
	return 1, err
}

func (a *attachment) handleDisconnect(tx *broker.Tx, p *packet.Disconnect) error {
	s := a.session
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
	a.detach(tx, blame)
	s.disconnected(tx)
	return nil
}

// fail ends the connection because of an error. It does nothing if err is nil or the connection has ended.
func (a *attachment) fail(tx *broker.Tx, err error) {
	if err == nil || a.ended {
		return
	}
	s, c := a.session, a.conn
	_, lost := errors.AsType[net.Error](err)
	stopping := c.ctx.Err() != nil
	switch {
	case stopping:
		err = &packet.Error{Code: packet.ServerShuttingDown}
	case errors.Is(err, os.ErrDeadlineExceeded):
		err, lost = &packet.Error{Code: packet.KeepAliveTimeout, Text: "nothing came within one and a half times the keep-alive"}, false
	}
	if !lost && !errors.Is(err, io.EOF) && !errors.Is(err, broker.ErrClosed) && !errors.Is(err, errCannotRefuse) {
		if !stopping && !errors.Is(err, broker.ErrNoMemory) { // the broker has logged that
			c.logDropped(s.id, err)
		}
		if c.version == packet.V5 {
			c.send(&packet.Disconnect{Code: codeOf(err), Reason: err.Error()}, 0)
		}
	}
	a.detach(tx, core.Failed)
	// When Weir stops, the stored session still says that its client is connected, as it does after a kill.
	// Its will delay and its expiry then count from the next start.
	if !stopping {
		s.disconnected(tx)
	} else if !s.durable {
		s.forget(tx)
	}
}

// detach separates the connection from its session. The connection ends once its queued output is written.
func (a *attachment) detach(tx *broker.Tx, blame core.Blame) {
	a.ended, a.session.attached = true, nil
	a.state.sys.connected--
	a.returnShared(tx)
	countDiscarded(tx, a.countUnstored(), a.session.id)
	a.ready, a.resend = nil, nil
	a.session.rewind()
	for _, m := range a.members {
		m.leave(tx, blame)
	}
	a.conn.pump.Close()
}
