package natsbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/config"
)

// replyTimeout is how long JetStream may take to begin a reply, or to go on with it.
const replyTimeout = 30 * time.Second

// remote is how to reach the other broker.
type remote struct {
	address string
	options []nats.Option
	// These are bridge.Silence and replyTimeout, except in tests.
	silence, replyTimeout time.Duration
}

func newRemote(k *keys, item config.Adapter) (*remote, error) {
	login, err := k.loginOptions(item)
	// nats.go's own reconnecting is off, so it has no buffer in which a message could wait. Its timeouts for writes
	// and pings are off too, since they ignore progress.
	options := append(login, nats.NoReconnect(), nats.SkipHostLookup(), nats.Name("weir-"+k.Name),
		nats.Timeout(bridge.ConnectTimeout), nats.FlusherTimeout(0), nats.MaxPingsOutstanding(math.MaxInt))
	return &remote{k.address, options, bridge.Silence, replyTimeout}, err
}

// connection is one logged-in connection. Its owner must call close.
type connection struct {
	*bridge.Conn
	nc     *nats.Conn
	closed chan struct{} // closed after nats.go has called its last handler
}

// dialed hands nats.go a socket that is open already.
type dialed struct{ socket net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.socket, nil }

// connect logs in. ctx and beforeRead are as for bridge.Connect.
func (r *remote) connect(ctx context.Context, beforeRead func(context.Context)) (*connection, error) {
	c := &connection{closed: make(chan struct{})}
	return c, bridge.Connect(ctx, bridge.ConnectOptions{Address: r.address, Silence: r.silence, BeforeRead: beforeRead}, func(conn *bridge.Conn) error {
		c.Conn = conn
		return r.logIn(c)
	})
}

func (r *remote) logIn(c *connection) (err error) {
	c.nc, err = nats.Connect("nats://"+strings.ReplaceAll(r.address, "%", "%25"), append([]nats.Option{
		nats.SetCustomDialer(dialed{c.Conn}),
		nats.PingInterval(r.silence / 3), // these go on while a flush waits, and keep the remote from hanging up
		nats.ClosedHandler(func(nc *nats.Conn) {
			c.Abort(bridge.SocketCause(cmp.Or(nc.LastError(), bridge.ErrClosed)))
			close(c.closed)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if isFatal(err) { // such as a denied subject, which the remote reports in no other way
				c.Abort(bridge.SocketCause(err))
			}
		}),
	}, r.options...)...)
	if err != nil {
		return fmt.Errorf("logging in: %w", bridge.SocketCause(err))
	}
	c.Every(r.silence/3, func() { _ = c.flush() }) // a failure also ends the connection
	return nil
}

func isFatal(err error) bool { return err != nil && !errors.Is(err, nats.ErrBadHeaderMsg) }

// explain returns why the connection has ended, if it has. err is then only a consequence.
func (c *connection) explain(err error) error {
	if cause := c.Cause(); cause != nil {
		return cause
	}
	if errors.Is(err, nats.ErrConnectionClosed) {
		err = cmp.Or(c.nc.LastError(), err)
	}
	return bridge.SocketCause(err)
}

// flush returns nil once the remote has read all that was written, and denied none of it.
func (c *connection) flush() error {
	written := c.Written()
	if err := c.nc.FlushTimeout(math.MaxInt64); err != nil { // it ends with the connection
		return c.explain(err)
	}
	c.Confirm(written)
	// nats.go notes an -ERR before it reads the PONG behind it, but calls handlers later.
	if err := c.nc.LastError(); isFatal(err) {
		return err
	}
	return nil
}

func (c *connection) close() {
	c.Abort(bridge.ErrClosed)
	c.nc.Close()
	<-c.closed
	c.Shutdown()
}
