package server

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// Link is the transport of a client's connection.
type Link struct {
	Conn *broker.Conn
	// Stream carries the packets. It is Conn itself, or a WebSocket on it.
	Stream io.ReadWriter
	// Head is input that has been read from Stream already.
	Head []byte
	// Opened is when the client's time to connect began.
	Opened time.Time
}

// conn is a client's connection, as a [broker.Protocol]. The shard's lock guards none of it.
type conn struct {
	// These do not change, so any goroutine may read them.
	server *Server
	link   Link
	ctx    context.Context // ends when the adapter stops
	pump   *broker.Pump[outgoing]
	clientOptions

	qos0Bytes  atomic.Int64   // the cost of the QoS 0 messages in the outbox
	unanswered atomic.Int32   // the client's messages that count towards receiveMaximum
	refills    sync.WaitGroup // the goroutine of attachment.refill
	// disconnect is the client's DISCONNECT from the moment that it is read, which may be long before it runs.
	disconnect atomic.Pointer[packet.Disconnect]

	reader     reader      // belongs to the reading goroutine
	writer     writer      // belongs to the writing goroutine
	attachment *attachment // nil until CONNECT is accepted; may be followed only inside a Tx
}

// Serve speaks MQTT on a link until either side ends it. The caller closes the link.
func (srv *Server) Serve(ctx context.Context, link Link) {
	srv.connections.Add(1)
	defer srv.connections.Add(-1)
	srv.state.sys.sockets.Add(1)
	c := &conn{server: srv, link: link, ctx: ctx}
	c.pump = broker.NewPump[outgoing](srv.broker, link.Conn, broker.PumpOptions{Stream: countedStream{link.Stream, c}, Head: link.Head, Limit: outboxBytes})
	_ = c.pump.Run(ctx, c) // End has dealt with the cause
	c.refills.Wait()
}

// Prepare implements [broker.Protocol]. It logs the client in, answers PINGREQ, runs DISCONNECT, and waits for
// a place for long work.
func (c *conn) Prepare(ctx context.Context) (ready bool, _ error) {
	r := &c.reader
	if r.connect != nil {
		return true, c.refuseConnect(r.connect.ClientID, c.logIn(ctx, r.connect.Connect))
	}
	for r.pingIsNext() {
		c.send(packet.Pingresp{}, 0)
		r.next++
	}
	if r.disconnectIsNext() {
		return false, cmp.Or(c.pump.SubmitLast(func(tx *broker.Tx) { _ = c.Run(tx) }), broker.ErrClosed) // Run returns the same
	}
	ready = r.next < len(r.requests)
	if ready && c.hasLongWork() {
		c.server.longWork <- struct{}{}
		r.working = true
	}
	return ready, nil
}

// hasLongWork reports whether the queued requests, of which there is at least one, need a place in Server.longWork.
func (c *conn) hasLongWork() bool {
	requests := c.reader.requests[c.reader.next:]
	switch p := requests[0].(type) {
	case *subscribeRequest:
		return p.long
	case *packet.Ack:
		return len(requests) >= manyPackets && c.server.connections.Load() > manyConnections
	}
	return false
}

func (c *conn) endLongWork() {
	if c.reader.working {
		c.reader.working = false
		<-c.server.longWork
	}
}

// Run implements [broker.Protocol].
func (c *conn) Run(tx *broker.Tx) (err error) {
	r := &c.reader
	if r.connect != nil {
		c.attachment, err = c.server.state.connect(tx, c, r.connect)
		err = c.refuseConnect(r.connect.ClientID, err)
		r.connect = nil
		return err
	}
	defer c.endLongWork()
	a := c.attachment
	for r.next < len(r.requests) && !r.pingIsNext() && !a.ended && !tx.ShouldYield() {
		handled, err := a.handle(tx, r.requests[r.next:])
		r.next += handled
		a.fail(tx, err)
		if handled == 0 {
			break
		}
	}
	if a.ended {
		return broker.ErrClosed
	}
	a.fillWindow(tx)
	return nil
}

// End implements [broker.Protocol].
func (c *conn) End(cause error) {
	c.endLongWork() // if the shard has refused the Tx
	if c.attachment != nil {
		_ = c.pump.SubmitLast(func(tx *broker.Tx) { c.attachment.fail(tx, cause) }) // a stopped shard does this at its next start
	}
}

// logDropped logs why the server has ended the connection.
func (c *conn) logDropped(clientID string, reason error) {
	c.server.log.warnLimited("dropped a client", "client", c.link.Conn.RemoteAddr().String(), "id", clip(clientID), "reason", reason)
}
