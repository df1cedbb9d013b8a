package simnet

import (
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"
)

// bufferSize is how many bytes one end may have written that the other has not read.
const bufferSize = 64 << 10

// kind says what a packet carries.
type kind int

const (
	payload kind = iota
	endOfStream
	reset
)

type packet struct {
	data    []byte
	kind    kind
	arrival time.Time // zero while there is no route
}

func (p packet) arrived() bool { return due(p.arrival) }

func due(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// earliest treats a zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// conn is one end of a connection.
type conn struct {
	host    *Host
	address netip.AddrPort
	peer    *conn

	sent   []packet // that the peer has not read; only payloads are ever taken out
	unread int      // bytes in sent

	readDeadline, writeDeadline time.Time
	closed, closedWrite         bool
	sentReset                   bool
	changed                     signal
}

func (c *conn) lock() (unlock func()) {
	c.host.net.mu.Lock()
	return c.host.net.mu.Unlock
}

func (c *conn) send(p packet) {
	c.sent = append(c.sent, p)
	c.unread += len(p.data)
	c.schedule()
}

// schedule gives an arrival time to each packet that lacks one. Without a route, it takes the
// time from each packet that has not arrived. No packet overtakes another.
func (c *conn) schedule() {
	n := c.host.net
	routed := n.reaches(c.host.ip, c.peer.host.ip)
	var previous time.Time
	for i := range c.sent {
		p := &c.sent[i]
		if !routed && !p.arrived() {
			p.arrival = time.Time{}
		} else if routed && p.arrival.IsZero() {
			p.arrival = time.Now().Add(n.latency())
			if p.arrival.Before(previous) {
				p.arrival = previous
			}
		}
		previous = p.arrival
	}
	c.peer.changed.wake()
}

// abort drops the bytes that have not arrived, and sends a reset.
func (c *conn) abort() {
	c.sent = slices.DeleteFunc(c.sent, func(p packet) bool { return !p.arrived() && p.kind != reset })
	c.sendReset()
}

// sendReset does nothing the second time, so a reset is always the last packet.
func (c *conn) sendReset() {
	if !c.sentReset {
		c.sentReset = true
		c.send(packet{kind: reset})
		c.changed.wake()
	}
}

// failure returns why a read or write with that deadline cannot go on, or nil.
func (c *conn) failure(deadline time.Time) error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.sentReset:
		return syscall.ECONNRESET
	case due(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *conn) Read(buffer []byte) (int, error) {
	defer c.lock()()
	for {
		if err := c.failure(c.readDeadline); err != nil {
			return 0, opError("read", err)
		}
		var next packet
		if len(c.peer.sent) > 0 {
			next = c.peer.sent[0]
		}
		switch {
		case !next.arrived():
			c.host.net.wait(&c.changed, nil, earliest(next.arrival, c.readDeadline))
		case next.kind == payload:
			return c.peer.deliver(buffer), nil
		case next.kind == endOfStream:
			return 0, io.EOF
		default:
			return 0, opError("read", syscall.ECONNRESET)
		}
	}
}

// deliver moves the bytes that have arrived at the peer into buffer.
func (c *conn) deliver(buffer []byte) (n int) {
	for n < len(buffer) && len(c.sent) > 0 && c.sent[0].arrived() && c.sent[0].kind == payload {
		p := &c.sent[0]
		copied := copy(buffer[n:], p.data)
		n += copied
		p.data = p.data[copied:]
		if len(p.data) == 0 {
			c.sent = c.sent[1:]
		}
	}
	if c.unread == bufferSize {
		c.changed.wake()
	}
	c.unread -= n
	return n
}

func (c *conn) Write(data []byte) (written int, _ error) {
	defer c.lock()()
	for {
		if err := c.failure(c.writeDeadline); err != nil {
			return written, opError("write", err)
		}
		if c.peer.closed {
			c.peer.sendReset()
		}
		var peerReset packet
		if c.peer.sentReset {
			peerReset = c.peer.sent[len(c.peer.sent)-1]
		}
		if c.closedWrite || peerReset.arrived() {
			return written, opError("write", syscall.EPIPE)
		}
		if size := min(len(data)-written, bufferSize-c.unread); size > 0 {
			c.send(packet{data: slices.Clone(data[written:][:size])})
			written += size
		}
		if written == len(data) {
			return written, nil
		}
		c.host.net.wait(&c.changed, nil, earliest(peerReset.arrival, c.writeDeadline))
	}
}

// CloseWrite ends the output. The peer reads io.EOF after the last byte.
func (c *conn) CloseWrite() error {
	defer c.lock()()
	if err := c.failure(time.Time{}); err != nil {
		return opError("close", err)
	}
	c.closeWrite()
	return nil
}

func (c *conn) closeWrite() {
	if !c.closedWrite && !c.sentReset {
		c.closedWrite = true
		c.send(packet{kind: endOfStream})
	}
	c.changed.wake()
}

// Close resets the connection if there is unread input, as TCP does.
func (c *conn) Close() error {
	defer c.lock()()
	if c.closed {
		return opError("close", net.ErrClosed)
	}
	c.closed = true
	if c.peer.unread > 0 {
		c.sendReset()
	}
	c.closeWrite()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.setDeadlines(t, &c.readDeadline, &c.writeDeadline)
}
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writeDeadline) }

func (c *conn) setDeadlines(t time.Time, deadlines ...*time.Time) error {
	defer c.lock()()
	if c.closed {
		return opError("set", net.ErrClosed)
	}
	for _, deadline := range deadlines {
		*deadline = t
	}
	c.changed.wake()
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.address) }
func (c *conn) RemoteAddr() net.Addr { return c.peer.LocalAddr() }
