package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/poll"
	"github.com/weirmq/weir/internal/admission"
)

const (
	// stallTime is how long a client may take nothing of what is written to it.
	stallTime = time.Minute
	// retryWrite is how often a write that waits is tried again. The system signals room only once there is a lot,
	// so a slow client would otherwise look stalled.
	retryWrite = 400 * time.Millisecond
	// lingerTime is how long Linger waits for a client to close its side.
	lingerTime = time.Second
)

// Conn is a client's connection, with TLS if its port has that. It sets its own write deadlines. If the broker has
// users, a Conn closes itself unless the client logs in within 10 s and 64 KiB. It closes sooner if its place is
// needed for a newer connection.
type Conn struct {
	net.Conn
	socket     net.Conn     // beneath any TLS
	movable    *poll.Socket // socket, unless that is a tunnel or simulated
	port       *Port
	listener   atomic.Pointer[Listener] // nil until an adapter has accepted it
	stopped    atomic.Bool              // see StopReading
	account    *budget.Account
	overBudget atomic.Bool // reading has stopped because of the budget
	place      admission.Place
	admitted   atomic.Bool     // it counts towards max_connections
	life       context.Context // ends at Close
	end        context.CancelFunc

	login       *access.Login
	loginBudget atomic.Int64 // the bytes that it may still send before it logs in
	loginTimer  atomic.Pointer[time.Timer]
	triedLogin  atomic.Bool

	tls          *tls.Conn // nil without TLS, or if TLS ends at a follower
	passed       *passed   // nil unless a follower passes it on
	handshake    sync.Once
	handshakeErr error
	secured      atomic.Bool
}

func newConn(socket net.Conn, p *Port) *Conn {
	c := &Conn{port: p}
	c.account = p.ports.Budget.NewAccount(c.dropForMemory)
	if tcp, ok := socket.(*net.TCPConn); ok {
		c.movable = poll.NewSocket(tcp)
		socket = c.movable
	}
	c.Conn, c.socket = socket, socket
	c.life, c.end = context.WithCancel(context.Background())
	c.passed, _ = socket.(*passed)
	c.login = p.ports.Users.NewLogin(c.passed != nil && c.passed.NeedsLogin)
	c.login.From, c.login.Closed = socket.RemoteAddr(), c.life.Done()
	if conf := p.tls.Load(); conf != nil && c.passed == nil {
		c.tls = tls.Server(stallWriter{socket, c}, conf)
		c.Conn = c.tls
	}
	return c
}

// Read returns ErrClosed after StopReading, and ErrNoLogin once the client has sent all that it may before it logs in.
func (c *Conn) Read(p []byte) (int, error) {
	if c.stopped.Load() {
		return 0, c.whyStopped()
	}
	n, err := c.read(p)
	if err != nil && c.stopped.Load() {
		err = c.whyStopped()
	}
	return n, err
}

func (c *Conn) whyStopped() error {
	if c.overBudget.Load() {
		return budget.ErrDropped
	}
	return commit.ErrClosed
}

// Account counts the connection's memory towards max_client_memory.
func (c *Conn) Account() *budget.Account { return c.account }

// dropForMemory leaves the connection open if the client can be told why. Its adapter then gets the reason from Read.
func (c *Conn) dropForMemory(reason string, canTell bool) {
	if !canTell {
		c.Drop(reason)
		return
	}
	c.logDrop(reason)
	c.overBudget.Store(true)
	c.StopReading()
}

func (c *Conn) read(p []byte) (int, error) {
	if err := c.secure(); err != nil {
		return 0, err
	}
	if c.User().MayEnter() == nil {
		if err := c.admitOrRefuse(); err != nil {
			return 0, err
		}
		return c.Conn.Read(p)
	}
	left := c.loginBudget.Load()
	if left <= 0 {
		return 0, access.ErrNoLogin
	}
	n, err := c.Conn.Read(p[:min(int64(len(p)), left, loginRead)])
	c.loginBudget.Add(-int64(n))
	return n, err
}

// MoveToLoop is [poll.Socket.Move]. It returns nil if the connection stays with Go's poller, as one with TLS does.
func MoveToLoop(c *Conn, read, write func()) *poll.Socket {
	if c.movable == nil || c.tls != nil || !c.movable.Move(&c.port.ports.loops, read, write) {
		return nil
	}
	return c.movable
}

// WillWait says that the code which runs the client's requests is about to wait. If an event loop serves the
// connection, the loop's other clients then carry on.
func (c *Conn) WillWait() {
	if c.movable != nil && c.movable.Moved() {
		c.movable.Reader.Detach()
	}
}

// WillWaitToWrite is WillWait for the code that encodes the client's output.
func (c *Conn) WillWaitToWrite() {
	if c.movable != nil && c.movable.Moved() {
		c.movable.Writer.Detach()
	}
}

// StopReading makes a Read that is under way, and every later one, return ErrClosed. Writing goes on.
func (c *Conn) StopReading() {
	c.stopped.Store(true)
	c.account.Cancel()
	_ = c.SetReadDeadline(time.Unix(1, 0)) // a closed socket fails the read too
}

// Write drops a client that has read nothing for a minute.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.secure(); err != nil {
		return 0, err
	} else if c.tls == nil {
		return stallWriter{c.socket, c}.Write(p)
	}
	return c.tls.Write(p)
}

// stallWriter is a socket whose writes go on for as long as they make progress. It lies
// beneath TLS, because a TLS connection cannot be used after a write has timed out.
type stallWriter struct {
	net.Conn
	c *Conn
}

func (s stallWriter) Write(p []byte) (written int, _ error) {
	wait, part := &s.c.account.Writing, len(p)
	defer wait.Reset()
	if s.c.passed != nil {
		part = mostRelayBuffer // a tunnel cannot be tried again, so it shows progress by parts
	}
	now := time.Now()
	for moved := now; ; {
		wait.Begin(now)
		_ = s.SetWriteDeadline(now.Add(retryWrite)) // a closed socket fails the write too
		n, err := s.Conn.Write(p[written:min(written+part, len(p))])
		if written += n; written == len(p) || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if now = time.Now(); n > 0 {
			moved = now
			wait.End(n)
		}
		if now.Sub(moved) >= stallTime || err != nil && s.c.passed != nil {
			s.c.Drop("it has read nothing for " + stallTime.String())
			return written, err
		}
	}
}

// Drop closes the connection and logs why.
func (c *Conn) Drop(reason string) {
	if c.Close() == nil {
		c.logDrop(reason)
	}
}

func (c *Conn) logDrop(reason string) {
	c.port.ports.Logger.Warn("dropped a client", "adapter", c.port.opts.Item.Type, "client", c.RemoteAddr().String(), "reason", reason)
}

// Close does not block, and may be called more than once.
func (c *Conn) Close() error {
	c.end()
	c.account.Cancel()
	c.place.Leave()
	c.port.conns.remove(c)
	if l := c.listener.Load(); l != nil {
		l.conns.remove(c)
	}
	c.replaceLoginTimer(nil)
	return c.socket.Close()
}

// Linger ends the output and discards input until the client closes, for a
// second at most. Closing with input unread resets the connection, which can
// destroy the last replies on their way.
func (c *Conn) Linger() {
	c.place.EndRelay()
	if c.tls != nil && c.secured.Load() {
		_ = c.tls.CloseWrite() // the socket's own end follows either way
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}
