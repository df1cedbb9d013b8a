package admin

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/replica"
)

// server is the adapter, a [broker.Attendant]. It lasts as long as the node, and answers health checks throughout.
// Requests for data need a service that is ready. A follower in a cluster forwards them to the leader.
type server struct {
	listen    broker.ListenOptions
	guard     guard
	heartbeat time.Duration
	backups   chan struct{}           // has a slot for each backup that may run
	inSession sync.Map                // the broker.Session of each *request that is under way and has one
	current   atomic.Pointer[service] // the latest, or nil before the first Open
	recent    recentChanges

	// Attend sets these.
	node     *broker.Broker   // has no access to the data
	cluster  replica.Operator // nil on a single node
	started  time.Time
	life     context.Context  // ends when the node closes
	listener *broker.Listener // nil until the port is bound
	running  sync.WaitGroup   // the listener's Serve
}

// ListenOptions implements [broker.Port], so that a follower whose port is taken does not start.
func (s *server) ListenOptions() broker.ListenOptions { return s.listen }

func (s *server) Attend(b *broker.Broker) (leave func()) {
	life, stop := context.WithCancel(context.Background())
	s.node, s.cluster, s.started, s.life = b, b.Cluster(), time.Now(), life
	// Open tries again. If another broker is running, the error about its locked data directory is more helpful.
	_ = s.bind()
	return func() {
		stop()
		s.running.Wait()
	}
}

func (s *server) bind() (err error) {
	s.listener, err = s.node.Listen(s.listen)
	if err != nil {
		return err
	}
	s.guard.loopback = s.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	s.running.Go(func() { s.listener.Serve(s.life, s.serveConn) })
	return nil
}

// serveConn gives each connection an http.Server of its own, so that the handler knows whose requests it gets.
func (s *server) serveConn(conn *broker.Conn) {
	c := &connection{server: s, conn: conn, toLeader: transportToLeader(conn)}
	defer c.toLeader.CloseIdleConnections()
	only := singleListener{conn.LocalAddr(), make(chan net.Conn, 1)}
	only.conns <- lingeringConn{conn}
	web := &http.Server{
		Handler: c, Protocols: new(http.Protocols), DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: maxHeadBytes, ReadHeaderTimeout: headTime, ReadTimeout: requestTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(s.node.Logger().With("adapter", "admin").Handler(), slog.LevelError),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(only.conns)
			}
		},
	}
	web.Protocols.SetHTTP1(true) // one request at a time, because the connection is logged in as that request's user
	_ = web.Serve(only)          // it returns when the connection has closed
}

// singleListener is a net.Listener that accepts what its channel has.
type singleListener struct {
	addr  net.Addr
	conns chan net.Conn
}

func (l singleListener) Addr() net.Addr { return l.addr }
func (l singleListener) Close() error   { return nil }

func (l singleListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// lingeringConn lets a refusal reach a client that is still sending its body.
type lingeringConn struct{ *broker.Conn }

// Write counts a large answer towards max_client_memory until the client has read it.
func (c lingeringConn) Write(p []byte) (int, error) {
	if len(p) >= broker.LeastShared {
		c.Account().Hold(len(p))
		defer c.Account().Hold(-len(p))
	}
	return c.Conn.Write(p)
}

func (c lingeringConn) CloseWrite() error {
	c.Linger()
	return nil
}
