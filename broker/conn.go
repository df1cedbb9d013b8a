package broker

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

	"github.com/weirmq/weir/internal/admission"
)

const (
	// stallTime is how long a client may take nothing of what is written to it.
	stallTime = time.Minute
	// lingerTime is how long Linger waits for a client to close its side.
	lingerTime = time.Second
)

// Conn is a client's connection, with TLS if its listener has that. It sets its own
// write deadlines. If the broker has users, it closes itself unless the client logs in
// within 10 s and 64 KiB, and sooner if its place is needed for a newer connection.
type Conn struct {
	net.Conn
	socket   net.Conn // beneath any TLS
	listener *Listener
	draining atomic.Bool
	login    login
	place    admission.Place
	admitted atomic.Bool     // it counts towards max_connections
	life     context.Context // ends at Close
	end      context.CancelFunc

	tls          *tls.Conn // nil without, or if it ends at a follower
	passed       *passed   // nil unless a follower passes it on
	handshake    sync.Once
	handshakeErr error
	secured      atomic.Bool
}

func newConn(socket net.Conn, l *Listener) *Conn {
	c := &Conn{Conn: socket, socket: socket, listener: l}
	c.life, c.end = context.WithCancel(context.Background())
	c.passed, _ = socket.(*passed)
	if conf := l.tls.Load(); conf != nil && c.passed == nil {
		c.tls = tls.Server(patient{socket, c}, conf)
		c.Conn = c.tls
	}
	return c
}

// Read returns ErrClosed once the Listener drains, and ErrNoLogin once a stranger has sent all that it may.
func (c *Conn) Read(p []byte) (n int, err error) {
	if c.draining.Load() {
		return 0, ErrClosed
	}
	if err = c.secure(); err == nil && c.User().MayEnter() == nil {
		if err = c.admitOrRefuse(); err == nil {
			n, err = c.Conn.Read(p)
		}
	} else if left := c.login.left.Load(); err == nil && left <= 0 {
		err = ErrNoLogin
	} else if err == nil {
		n, err = c.Conn.Read(p[:min(int64(len(p)), left, strangerRead)])
		c.login.left.Add(-int64(n))
	}
	if err != nil && c.draining.Load() {
		err = ErrClosed
	}
	return n, err
}

func (c *Conn) stopReading() {
	c.draining.Store(true)
	_ = c.SetReadDeadline(time.Unix(1, 0))
}

// Write drops a client that has read nothing for a minute.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.secure(); err != nil {
		return 0, err
	} else if c.tls == nil {
		return patient{c.socket, c}.Write(p)
	}
	return c.tls.Write(p)
}

// patient is a socket whose writes go on for as long as they make progress. It lies
// beneath TLS, which cannot go on after a deadline.
type patient struct {
	net.Conn
	c *Conn
}

func (s patient) Write(p []byte) (written int, _ error) {
	for {
		_ = s.SetWriteDeadline(time.Now().Add(stallTime)) // a closed socket fails the write too
		n, err := s.Conn.Write(p[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if n == 0 {
			s.c.Drop("it has read nothing for " + stallTime.String())
			return written, err
		}
	}
}

// Drop closes the connection and logs why.
func (c *Conn) Drop(reason string) {
	if c.Close() == nil {
		c.listener.b.logger.Warn("dropped a client", "adapter", c.listener.opts.Item.Type,
			"client", c.RemoteAddr().String(), "reason", reason)
	}
}

// Close does not block, and may be called more than once.
func (c *Conn) Close() error {
	c.end()
	c.place.Leave()
	c.listener.release(c)
	c.stopDeadline()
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
