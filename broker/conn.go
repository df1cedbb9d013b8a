package broker

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// stallTime is how long a client may take nothing of what is written to it.
	stallTime = time.Minute
	// lingerTime is how long Linger waits for a client to close its side.
	lingerTime = time.Second
)

// Conn is a client's connection. It sets its own write deadlines.
type Conn struct {
	net.Conn
	listener *Listener
	draining atomic.Bool
}

// Read returns ErrClosed once the Listener drains.
func (c *Conn) Read(p []byte) (int, error) {
	if c.draining.Load() {
		return 0, ErrClosed
	}
	n, err := c.Conn.Read(p)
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
func (c *Conn) Write(p []byte) (written int, _ error) {
	for {
		_ = c.SetWriteDeadline(time.Now().Add(stallTime)) // a closed socket fails the write too
		n, err := c.Conn.Write(p[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if n == 0 {
			c.Drop("it has read nothing for " + stallTime.String())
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

// Close may be called more than once.
func (c *Conn) Close() error {
	c.listener.release(c)
	return c.Conn.Close()
}

// Linger ends the output and discards input until the client closes, for a
// second at most. Closing with input unread resets the connection, which can
// destroy the last replies on their way.
func (c *Conn) Linger() {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
}
