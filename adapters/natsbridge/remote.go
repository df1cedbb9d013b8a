package natsbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/config"
)

const (
	connectTimeout = 10 * time.Second
	// replyTimeout is how long JetStream may take to begin a reply, or to go on with it.
	replyTimeout = 30 * time.Second
)

// remote is how to reach the other broker.
type remote struct {
	address string
	options []nats.Option
	// These are bridge.Silence and replyTimeout, except in tests.
	silence, patience time.Duration
}

func newRemote(k *keys, item config.Adapter) (*remote, error) {
	login, err := k.loginOptions(item)
	// Without nats.go's own reconnecting there is no buffer that a message could wait in.
	// Its time-outs for writes and pings are off, since they ignore progress.
	options := append(login, nats.NoReconnect(), nats.SkipHostLookup(), nats.Name("weir-"+k.Name),
		nats.Timeout(connectTimeout), nats.FlusherTimeout(0), nats.MaxPingsOutstanding(math.MaxInt))
	return &remote{k.address, options, bridge.Silence, replyTimeout}, err
}

// connection is one logged-in connection. Its owner must call close.
type connection struct {
	nc      *nats.Conn
	socket  *bridge.Socket
	life    context.Context
	abort   context.CancelCauseFunc
	closed  chan struct{}  // after the last of nats.go's calls of a handler
	running sync.WaitGroup // of goroutines that end with life
}

// dialed hands nats.go a socket that is open already.
type dialed struct{ socket net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.socket, nil }

// connect logs in. The connection ends within a second of ctx. gate is as in bridge.SocketOptions.
func (r *remote) connect(ctx context.Context, gate func(context.Context)) (*connection, error) {
	raw, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return nil, err
	}
	c := &connection{closed: make(chan struct{})}
	c.life, c.abort = context.WithCancelCause(context.Background())
	c.socket = bridge.NewSocket(c.life, c.abort, raw, bridge.SocketOptions{Silence: r.silence, Gate: gate})
	defer context.AfterFunc(ctx, func() { c.abort(bridge.ErrClosed) })()

	c.nc, err = nats.Connect("nats://"+strings.ReplaceAll(r.address, "%", "%25"), append([]nats.Option{
		nats.SetCustomDialer(dialed{c.socket}),
		nats.PingInterval(r.silence / 3), // these go on while a flush waits, and keep the remote from hanging up
		nats.ClosedHandler(func(nc *nats.Conn) {
			c.abort(bridge.SocketCause(cmp.Or(nc.LastError(), bridge.ErrClosed)))
			close(c.closed)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if isFatal(err) { // such as a denied subject, which the remote reports in no other way
				c.abort(bridge.SocketCause(err))
			}
		}),
	}, r.options...)...)
	if err != nil {
		c.abort(err)
		return nil, fmt.Errorf("logging in: %w", bridge.SocketCause(err))
	}
	c.running.Go(func() { bridge.EndAfter(ctx, c.life, c.abort) })
	c.running.Go(func() { c.flushEvery(r.silence / 3) })
	return c, nil
}

func isFatal(err error) bool { return err != nil && !errors.Is(err, nats.ErrBadHeaderMsg) }

// flushEvery keeps the socket told how much the remote has read.
func (c *connection) flushEvery(period time.Duration) {
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			_ = c.flush() // whatever fails also ends the connection
		case <-c.life.Done():
			return
		}
	}
}

// Written is the socket's.
func (c *connection) Written() int64 { return c.socket.Written() }

// Confirmed is the socket's.
func (c *connection) Confirmed() int64 { return c.socket.Confirmed() }

// Context ends with the connection, and its cause says why.
func (c *connection) Context() context.Context { return c.life }

// Abort closes the socket at once.
func (c *connection) Abort(cause error) { c.abort(c.explain(cause)) }

// explain prefers the reason that the connection ended to an error that follows from it.
func (c *connection) explain(err error) error {
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	if errors.Is(err, nats.ErrConnectionClosed) {
		err = cmp.Or(c.nc.LastError(), err)
	}
	return bridge.SocketCause(err)
}

// flush returns nil once the remote has read all that was written, and denied none of it.
func (c *connection) flush() error {
	written := c.socket.Written()
	if err := c.nc.FlushTimeout(math.MaxInt64); err != nil { // it ends with the connection
		return c.explain(err)
	}
	c.socket.Confirm(written)
	// nats.go notes an -ERR before it reads the PONG behind it, but calls handlers later.
	if err := c.nc.LastError(); isFatal(err) {
		return err
	}
	return nil
}

func (c *connection) close() {
	c.abort(bridge.ErrClosed)
	c.nc.Close()
	<-c.closed
	c.running.Wait()
}
