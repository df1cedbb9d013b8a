package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/admission"
)

const (
	// drainTime is how long connections get to finish when their listener stops.
	drainTime = 5 * time.Second
	// acceptPause follows a failed accept, which mostly means too many open files.
	acceptPause = 50 * time.Millisecond
	// warnEvery is the least time between two warnings with one text.
	warnEvery = 10 * time.Second
)

// ListenOptions describes an adapter's port.
type ListenOptions struct {
	Config ListenConfig
	// Item is where Config came from, for errors and for Addresses.
	Item config.Adapter
	// Refusal is written to a client that is turned away at max_connections.
	Refusal []byte
	// NoLeader is written to one that a node of a cluster cannot pass on.
	NoLeader []byte
	// HealthChecks accepts connections at max_connections too. The adapter then
	// calls [Conn.Admit] before it serves anything but a health check.
	HealthChecks bool
}

// Listener is a net.Listener whose connections are *Conn. They count towards
// max_connections from when they have logged in, if they must, until they are closed.
type Listener struct {
	b         *Broker
	opts      ListenOptions
	socket    net.Listener
	gate      *admission.Gate
	tls       atomic.Pointer[tls.Config]
	loginTime time.Duration
	adapter   int           // its index in the configuration
	routed    chan *Conn    // in a cluster, the connections that are for this node's adapter
	opening   chan struct{} // on a follower, has a slot for each tunnel that may be opening
	closed    chan struct{}
	close     func() error
	draining  sync.Once

	mu       sync.Mutex // guards the fields below
	conns    map[*Conn]struct{}
	drained  chan struct{} // set by Drain, and closed when conns is empty
	warnedAt map[string]time.Time
}

// Addr returns the address that was bound.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Close stops accepting, and leaves connections as they are.
func (l *Listener) Close() error { return l.close() }

// Accept returns the next *Conn. It fails only once the Listener is closed.
func (l *Listener) Accept() (net.Conn, error) {
	if l.routed == nil {
		conn, err := l.accept()
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
	select {
	case conn := <-l.routed:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *Listener) accept() (*Conn, error) {
	for {
		socket, err := l.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			l.warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		} else if conn := l.admit(socket, func() {}); conn != nil {
			return conn, nil
		}
	}
}

// admit returns nil if it has closed the socket. It may wait a second for room,
// and calls decided after that, before anything is written to the socket.
func (l *Listener) admit(socket net.Conn, decided func()) *Conn {
	conn := newConn(socket, l)
	entered := conn.enter()
	if decided(); !entered {
		refuse(socket, l.opts.Refusal)
	} else if l.register(conn) {
		return conn
	}
	conn.end()
	return nil
}

// register closes conn and reports false if the Listener is draining.
func (l *Listener) register(conn *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drained != nil {
		_ = conn.socket.Close()
		conn.place.Leave()
		return false
	}
	conn.become(nil) // under l.mu, so that a reload either sees it or came before it
	l.conns[conn] = struct{}{}
	return true
}

// refuse does not wait for the client: a few bytes fit any new socket's buffer.
func refuse(socket net.Conn, refusal []byte) {
	if p, ok := socket.(*passed); !ok || !p.Secure {
		_, _ = socket.Write(refusal)
	}
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = socket.Close()
}

func (l *Listener) warn(message string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.warnedAt[message]) >= warnEvery {
		l.warnedAt[message] = time.Now()
		l.b.logger.Warn(message, append(args, "listen", l.Addr().String())...)
	}
}

func (l *Listener) release(conn *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.conns[conn]; !open {
		return
	}
	delete(l.conns, conn)
	if l.drained != nil && len(l.conns) == 0 {
		close(l.drained)
	}
}

// open returns the connections that there are now.
func (l *Listener) open() []*Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.conns))
}

// Serve runs handle on a goroutine for each connection, and closes the
// connection afterwards. When ctx ends it drains, and returns once every handle has.
func (l *Listener) Serve(ctx context.Context, handle func(*Conn)) {
	var running sync.WaitGroup
	running.Go(func() {
		<-ctx.Done()
		l.Drain()
	})
	for {
		conn, err := l.Accept()
		if err != nil {
			break
		}
		running.Go(func() {
			defer conn.Close()
			handle(conn.(*Conn))
		})
	}
	running.Wait()
}

// Drain stops accepting and makes every connection's Read return ErrClosed, so
// that its owner sends what is owed and closes it. It returns when all are
// closed, and after 5 seconds closes the rest itself.
func (l *Listener) Drain() { l.draining.Do(l.drain) }

func (l *Listener) drain() {
	_ = l.Close()
	l.mu.Lock()
	l.drained = make(chan struct{})
	conns := make([]*Conn, 0, len(l.conns))
	for conn := range l.conns {
		conns = append(conns, conn)
		conn.stopReading()
	}
	l.mu.Unlock()
	if len(conns) == 0 {
		return
	}
	select {
	case <-l.drained:
	case <-time.After(drainTime):
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
}
