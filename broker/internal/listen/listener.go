package listen

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// drainTime is how long connections get to finish when their listener stops.
const drainTime = 5 * time.Second

// Listener gives an adapter the connections to its port. It is a net.Listener whose connections are *Conn.
// A connection counts towards max_connections until it is closed, from when it has logged in if it has to.
type Listener struct {
	port   *Port
	conns  connSet // those that Accept has returned
	closed chan struct{}
	close  func() error
}

// NewListener returns a Listener on a port. Closing the Listener closes a Direct port too. Any other port lasts
// as long as the node.
func NewListener(p *Port) *Listener {
	l := &Listener{port: p, closed: make(chan struct{})}
	l.close = sync.OnceValue(func() error {
		close(l.closed)
		if p.routing != Direct {
			return nil
		}
		return p.close()
	})
	return l
}

// Addr returns the address that was bound.
func (l *Listener) Addr() net.Addr { return l.port.Addr() }

// Close stops accepting, and leaves the connections open.
func (l *Listener) Close() error { return l.close() }

// Accept returns the next *Conn. It fails only once the Listener is closed.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		c, err := l.next()
		if err != nil {
			return nil, err
		}
		c.listener.Store(l)
		if l.conns.add(c) {
			return c, nil
		}
		_ = c.Close() // the Listener is draining, or the client has gone
	}
}

func (l *Listener) next() (*Conn, error) {
	if l.port.routing == Direct {
		return l.port.accept()
	}
	select {
	case c := <-l.port.local:
		return c, nil
	case <-l.closed:
	case <-l.port.closed:
	}
	return nil, net.ErrClosed
}

// Serve runs handle on a goroutine for each connection, and closes the connection afterwards. When ctx ends, Serve
// calls Drain. It returns once every call of handle has.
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

// Drain stops accepting, and makes every connection's Read return ErrClosed. The adapter should then send the
// replies that it owes, and close the connection. Drain returns when all are closed, and after 5 seconds closes
// the rest itself.
func (l *Listener) Drain() {
	_ = l.Close() // it may be closed already
	l.conns.drain()
}

// Abort closes a Listener and its connections at once, whatever replies they are owed.
func Abort(l *Listener) {
	_ = l.Close() // it may be closed already
	for _, c := range l.conns.all() {
		_ = c.Close() // likewise
	}
}

// connSet is a set of open connections. Its zero value is empty.
type connSet struct {
	mu      sync.Mutex // guards the fields below
	conns   map[*Conn]struct{}
	emptied chan struct{} // made by drain, and closed once conns is empty
	once    sync.Once
}

// add reports false if the set is draining or c is closed.
func (s *connSet) add(c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.emptied != nil || c.life.Err() != nil {
		return false
	} else if s.conns == nil {
		s.conns = map[*Conn]struct{}{}
	}
	s.conns[c] = struct{}{}
	return true
}

func (s *connSet) remove(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.conns[c]; !open {
		return
	}
	delete(s.conns, c)
	if s.emptied != nil && len(s.conns) == 0 {
		close(s.emptied)
	}
}

func (s *connSet) all() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// drain ends the input of every connection, and waits for them to close.
func (s *connSet) drain() {
	s.once.Do(func() {
		s.mu.Lock()
		s.emptied = make(chan struct{})
		conns := slices.Collect(maps.Keys(s.conns))
		s.mu.Unlock()
		if len(conns) == 0 {
			return
		}
		for _, c := range conns {
			c.StopReading()
		}
		select {
		case <-s.emptied:
		case <-time.After(drainTime):
			for _, c := range conns {
				_ = c.Close() // it may be closed already
			}
		}
	})
}
