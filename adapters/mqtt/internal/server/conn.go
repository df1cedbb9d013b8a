package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// Link is a client's connection, as bytes of MQTT.
type Link struct {
	// Conn is for deadlines and for closing, and Stream for reading and writing.
	Conn   *broker.Conn
	Stream io.ReadWriter
	// Head has been read from Stream already.
	Head []byte
	// Opened is when the client's time to connect began.
	Opened time.Time
}

// conn is a client's connection. One goroutine reads it, and one writes.
type conn struct {
	// These need no lock, and do not change once CONNECT has been read.
	srv        *Server
	wire       Link
	ctx        context.Context
	out        *broker.Outbox[outgoing]
	helpers    sync.WaitGroup
	version    packet.Version
	maxSize    int
	bridge     bool         // it is another broker, which has asked for bridge mode
	terse      bool         // it wants no reasons in acknowledgements
	loose      atomic.Int64 // the cost of the QoS 0 messages in out
	replies    atomic.Int64 // that of the packets there which are no messages
	unanswered atomic.Int32 // its messages that count towards receiveMaximum

	session  *session
	ended    bool
	aliases  map[uint16]string
	members  map[target]*membership
	incoming publication // that it is publishing
	window
}

// Serve speaks MQTT on a link until either side ends it. The caller closes it.
func (srv *Server) Serve(ctx context.Context, link Link) {
	in := newReader(link)
	hello, err := in.connect()
	if hello.Version == 0 {
		if _, malformed := errors.AsType[*packet.Error](err); malformed {
			srv.dropped(link, "", err)
		}
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &conn{
		srv: srv, wire: link, ctx: ctx, out: broker.NewOutbox[outgoing](srv.b, outboxBytes), members: map[target]*membership{},
		version: hello.Version, maxSize: int(min(cmp.Or(hello.MaximumPacketSize, packet.MaxSize), packet.MaxSize)), terse: hello.NoProblemInformation,
		bridge: hello.Bridge,
		window: window{size: min(cmp.Or(int(hello.ReceiveMaximum), srv.opts.MaxInflight), MaxWindow), flights: map[uint16]flight{}},
	}
	aliases := min(hello.TopicAliasMaximum, topicAliases)
	c.helpers.Go(func() {
		c.write(aliases)
		in.stop()
	})
	if err = cmp.Or(err, checkConnect(&hello)); err == nil {
		err = c.logIn(ctx, &hello)
	}
	if err == nil {
		c.submit(func(tx *broker.Tx) { err = c.connect(tx, &hello) })
	}
	if err != nil {
		srv.dropped(link, hello.ClientID, err)
		if code := codeOf(err); code != packet.TopicNameInvalid || c.version == packet.V5 { // 3.1.1 answers no malformed CONNECT
			c.send(c.fitted(&packet.Connack{Code: code, Reason: err.Error()}), 0)
		}
	} else if c.session != nil {
		in.version, in.v31, in.limit, in.patience = c.version, hello.V31, srv.maxPacket, time.Duration(hello.KeepAlive)*1500*time.Millisecond
		err = c.read(in)
		c.submit(func(tx *broker.Tx) { c.fail(tx, err) })
	}
	c.out.Close()
	cancel()
	c.helpers.Wait()
}

// submit runs fn unless the connection has ended, which a stopped broker does to it.
func (c *conn) submit(fn func(*broker.Tx)) {
	_, err := c.srv.b.Submit(func(tx *broker.Tx) {
		if !c.ended {
			fn(tx)
		}
	})
	if err != nil {
		c.out.Close()
	}
}

// read handles what each read of the socket brings in as few turns as it can, and returns why it stopped.
func (c *conn) read(in *reader) error {
	for {
		if c.replies.Load() >= outboxBytes {
			if err := c.out.WaitRoom(c.ctx); err != nil {
				return err
			}
		}
		packets, err := in.next()
		for len(packets) > 0 {
			turn := packets
			packets = nil // unless the connection goes on
			c.submit(func(tx *broker.Tx) {
				for start, n := time.Now(), 1; len(turn) > 0 && !c.ended && (n%8 != 0 || time.Since(start) < maxTurn); n++ {
					c.fail(tx, c.handle(tx, turn[0]))
					turn = turn[1:]
				}
				c.proceed(tx)
				packets = turn
			})
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) handle(tx *broker.Tx, p packet.Packet) (err error) {
	if ack, ok := p.(*packet.Ack); ok && ack.Type != packet.TypePubrel {
		return c.answered(tx, ack) // a run of these is one step, after which members take a batch
	}
	switch p := p.(type) {
	case *packet.Publish:
		err = c.received(tx, p)
	case *packet.Ack:
		c.released(tx, p.ID)
	case *packet.Subscribe:
		err = c.subscribe(tx, p)
	case *packet.Unsubscribe:
		c.unsubscribeAll(tx, p)
	case *packet.Disconnect:
		err = c.disconnect(tx, p)
	default:
		c.send(packet.Pingresp{}, 0)
	}
	tx.Step()
	return err
}

// fail ends the connection, unless err is nil or it has ended.
func (c *conn) fail(tx *broker.Tx, err error) {
	if err == nil || c.ended {
		return
	}
	s := c.session
	_, lost := errors.AsType[net.Error](err)
	stopping := c.ctx.Err() != nil
	switch {
	case stopping:
		err = &packet.Error{Code: packet.ServerShuttingDown}
	case errors.Is(err, os.ErrDeadlineExceeded):
		err, lost = &packet.Error{Code: packet.KeepAliveTimeout, Text: "nothing came within one and a half times the keep-alive"}, false
	}
	if !lost && !errors.Is(err, io.EOF) && !errors.Is(err, broker.ErrClosed) && !errors.Is(err, errCannotRefuse) {
		if !stopping {
			c.srv.dropped(c.wire, s.id, err)
		}
		if c.version == packet.V5 {
			c.send(c.fitted(&packet.Disconnect{Code: codeOf(err), Reason: err.Error()}), 0)
		}
	}
	// What is stored of a client that Weir itself has left says that it is connected,
	// as after a kill. Its will and its expiry start with the next run.
	if c.detach(tx, core.Failed); !stopping {
		s.left(tx)
	} else if !s.durable {
		s.forget(tx)
	}
}

// detach parts a connection from its session, and lets it send what it has.
func (c *conn) detach(tx *broker.Tx, blame core.Blame) {
	c.ended, c.session.conn = true, nil
	c.returnShared(tx)
	countAbandoned(tx, c.unstored(), c.session.id)
	c.ahead, c.resend = nil, nil
	c.session.rewind()
	for _, m := range c.members {
		m.leave(tx, blame)
	}
	c.out.Close()
}

// unstored counts the unacknowledged messages that only the connection has.
func (c *conn) unstored() (n int64) {
	for _, f := range c.flights {
		if f.lease == nil && f.member == nil && f.awaits != packet.TypePubcomp {
			n++
		}
	}
	for _, p := range c.ahead {
		if p.lease == nil && p.member == nil {
			n++
		}
	}
	return n
}

// dropped logs why a client's connection was ended.
func (srv *Server) dropped(link Link, id string, reason error) {
	srv.warn("dropped a client", "client", link.Conn.RemoteAddr().String(), "id", clip(id), "reason", reason)
}

// warn logs what a client has caused, unless too much just was. It needs no lock.
func (srv *Server) warn(text string, attrs ...any) {
	if second := time.Now().Unix(); srv.loggedAt.Swap(second) != second {
		srv.logged.Store(0)
	}
	if srv.logged.Add(1) <= warningsLogged {
		srv.logger.Warn(text, attrs...)
	}
}
