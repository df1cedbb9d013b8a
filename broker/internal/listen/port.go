package listen

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/config"
)

const (
	// acceptPause follows a failed accept, which mostly means too many open files.
	acceptPause = 50 * time.Millisecond
	// warnEvery is the least time between two warnings with the same text.
	warnEvery = 10 * time.Second
)

// Options describes an adapter's port.
type Options struct {
	Config Config
	// Item is where Config came from, for errors and for Broker.Addresses.
	Item config.Adapter
	// Refusal is written to a client that is turned away at max_connections.
	Refusal []byte
	// NoLeader is written to a client that a node of a cluster cannot pass on to a leader.
	NoLeader []byte
	// HealthChecks accepts connections even at max_connections. The adapter must then call [Conn.Admit] before it
	// serves anything but a health check.
	HealthChecks bool
	// SendsTo is the type of adapter whose port on the leader this one sends its clients to, or empty.
	SendsTo string
}

// Port is a bound socket and all of its connections, whether this node serves them or passes them on.
type Port struct {
	ports   *Ports
	adapter int // its index in the configuration
	opts    Options
	routing Routing
	socket  net.Listener
	tls     atomic.Pointer[tls.Config]
	conns   connSet
	closed  chan struct{}
	close   func() error

	local   chan *Conn    // takes connections to a Listener, unless routing is Direct
	dialing chan struct{} // has a slot for each tunnel that is being opened

	mu       sync.Mutex // guards warnedAt
	warnedAt map[string]time.Time
}

func newPort(ps *Ports, adapter int, opts Options, routing Routing, socket net.Listener) *Port {
	p := &Port{
		ports: ps, adapter: adapter, opts: opts, routing: routing, socket: socket, closed: make(chan struct{}),
		local: make(chan *Conn), dialing: make(chan struct{}, mostDialing), warnedAt: map[string]time.Time{},
	}
	p.close = sync.OnceValue(func() error {
		close(p.closed)
		return socket.Close()
	})
	return p
}

// Addr returns the address that was bound.
func (p *Port) Addr() net.Addr { return p.socket.Addr() }

// Secure reports whether the port has TLS.
func (p *Port) Secure() bool { return p.tls.Load() != nil }

// Type returns the type of the port's adapter.
func (p *Port) Type() string { return p.opts.Item.Type }

// Adapter returns the index of the port's adapter in the configuration.
func (p *Port) Adapter() int { return p.adapter }

// Connections counts the port's open connections.
func (p *Port) Connections() int { return len(p.conns.all()) }

// accept returns the next connection that there is room for. It fails only once the port is closed.
func (p *Port) accept() (*Conn, error) {
	for {
		socket, err := p.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			p.warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		} else if c := p.admit(socket, func() {}); c != nil {
			return c, nil
		}
	}
}

// admit makes a socket a connection of the port, or closes it and returns nil. It may wait a second for room.
// It calls decided after that wait, before anything is written to the socket.
func (p *Port) admit(socket net.Conn, decided func()) *Conn {
	c := newConn(socket, p)
	entered := c.enter()
	decided()
	if !entered {
		c.end()
		refuse(socket, p.opts.Refusal)
		return nil
	} else if !p.conns.add(c) {
		_ = c.Close() // the port is draining
		return nil
	}
	c.startLoginTimer() // after add, so that a reload that adds users either finds c or came before this
	return c
}

// refuse does not wait for the client, because a few bytes fit in any new socket's buffer.
func refuse(socket net.Conn, refusal []byte) {
	if p, ok := socket.(*passed); !ok || !p.Secure {
		_, _ = socket.Write(refusal)
	}
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = socket.Close()
}

func (p *Port) warn(message string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.warnedAt[message]) >= warnEvery {
		p.warnedAt[message] = time.Now()
		p.ports.Logger.Warn(message, append(args, "listen", p.Addr().String())...)
	}
}
