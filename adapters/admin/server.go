package admin

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/replica"
)

// phase is where the broker is in its life, in the words of /readyz.
type phase string

const (
	recovering phase = "recovering"
	ready      phase = "ready"
	stopping   phase = "stopping"
	leaderless phase = "leaderless"
)

// server answers health checks from before the broker's recovery until after its other adapters have ended.
// It answers other requests only during Serve. On a follower in a cluster, it passes those on to the leader.
type server struct {
	listen    broker.ListenOptions
	guard     guard
	heartbeat time.Duration
	backups   chan struct{} // has a slot for each backup that may run

	b        *broker.Broker   // from Attend
	node     replica.Operator // nil without a cluster
	listener *broker.Listener // nil until the port is bound
	running  sync.WaitGroup   // the accept loop and the connections
	started  time.Time
	current  atomic.Pointer[service] // the latest, or nil before the first Open
}

// service is one pair of calls of Open and Serve. In a cluster there is one for each time that the node leads.
type service struct {
	b        *broker.Broker
	bridges  *bridge.Roster
	fetchers fetchers
	serving  chan struct{} // closed when Serve has set life

	mu       sync.Mutex      // guards life, and adding to requests
	life     context.Context // Serve's, and nil before that
	requests sync.WaitGroup  // those that may use the broker
}

func (s *server) Attend(b *broker.Broker) (leave func()) {
	s.b, s.node, s.started = b, b.Cluster(), time.Now()
	_ = s.bind() // Open tries again, once a locked data directory has had its say
	return func() {
		if s.listener != nil {
			s.listener.Drain()
			s.running.Wait()
		}
	}
}

// ListenOptions implements [broker.Port], so that a follower whose port is taken does not start.
func (s *server) ListenOptions() broker.ListenOptions { return s.listen }

func (s *server) Open(b *broker.Broker) error {
	s.current.Store(&service{b: b, bridges: bridge.RosterOf(b), serving: make(chan struct{})})
	if s.listener == nil {
		return s.bind()
	}
	return nil
}

func (s *server) bind() (err error) {
	if s.listener, err = s.b.Listen(s.listen); err != nil {
		return err
	}
	s.guard.loopback = s.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	web := &http.Server{
		Handler: s, Protocols: new(http.Protocols), DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: maxHeadBytes, ReadHeaderTimeout: headTime, ReadTimeout: requestTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(s.b.Logger().With("adapter", "admin").Handler(), slog.LevelError),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed:
				c.(caller).toLeader.CloseIdleConnections()
				s.running.Done()
			}
		},
	}
	web.Protocols.SetHTTP1(true)                                 // a connection is one user at a time
	s.running.Go(func() { _ = web.Serve(acceptor{s.listener}) }) // it fails only once the listener is closed
	return nil
}

func (s *server) Serve(ctx context.Context) error {
	t := s.current.Load()
	t.mu.Lock()
	t.life = ctx
	t.mu.Unlock()
	close(t.serving)
	<-ctx.Done()
	t.phase() // takes the lock, so every request that saw the broker ready has been counted
	t.requests.Wait()
	return nil
}

func (t *service) phase() phase {
	p := t.enter()
	if p == ready {
		t.requests.Done()
	}
	return p
}

// enter adds one to t.requests if it returns ready. t may be nil.
func (t *service) enter() phase {
	if t == nil {
		return recovering
	}
	select { // the broker may be announced as ready before Serve has run, so a request waits for that
	case <-t.serving:
	case <-t.b.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life == nil || t.life.Err() != nil {
		return stopping
	}
	t.requests.Add(1)
	return ready
}

type connKey struct{}

type acceptor struct{ *broker.Listener }

func (a acceptor) Accept() (net.Conn, error) {
	c, err := a.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := c.(*broker.Conn)
	return caller{conn, wayToLeader(conn)}, nil
}

// caller is a client's connection.
type caller struct {
	*broker.Conn
	toLeader *http.Transport
}

// CloseWrite lets a refusal reach a client that is still sending its body.
func (c caller) CloseWrite() error {
	c.Linger()
	return nil
}
