package simnet

import (
	"net"
	"net/netip"
	"syscall"
	"time"
)

type listener struct {
	host    *Host
	address netip.AddrPort
	backlog []*conn
	closed  bool
	changed signal
}

// Listen binds the port in address at the host's own IP address. Port 0 picks a free one.
func (h *Host) Listen(address string) (net.Listener, error) {
	wanted, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, opError("listen", err)
	}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	l := &listener{host: h, address: netip.AddrPortFrom(h.ip, wanted.Port())}
	if wanted.Port() == 0 {
		l.address = h.freePort()
	}
	if h.dead {
		return nil, opError("listen", syscall.ENETDOWN)
	}
	if h.net.listeners[l.address] != nil {
		return nil, opError("listen", syscall.EADDRINUSE)
	}
	h.net.listeners[l.address] = l
	return l, nil
}

// connect puts one end of a new connection in the backlog, and returns the caller's end.
func (l *listener) connect(caller *Host) *conn {
	near := &conn{host: caller, address: caller.freePort()}
	far := &conn{host: l.host, address: l.address, peer: near}
	near.peer = far
	caller.net.conns[near], caller.net.conns[far] = true, true
	l.backlog = append(l.backlog, far)
	l.changed.wake()
	return near
}

func (l *listener) Accept() (net.Conn, error) {
	n := l.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for !l.closed && len(l.backlog) == 0 {
		n.wait(&l.changed, nil, time.Time{})
	}
	if l.closed {
		return nil, opError("accept", net.ErrClosed)
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	if l.closed {
		return opError("close", net.ErrClosed)
	}
	l.close()
	return nil
}

func (l *listener) close() {
	l.closed = true
	delete(l.host.net.listeners, l.address)
	for _, c := range l.backlog {
		c.abort()
	}
	l.changed.wake()
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }
