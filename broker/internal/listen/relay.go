package listen

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

const (
	// leaderWait is how long a node without a leader holds a client, which is long enough for an election.
	leaderWait = 3 * time.Second
	// tunnelPause follows a failure to reach the leader.
	tunnelPause = 50 * time.Millisecond
	// mostDialing is how many tunnels a port opens at once. Each takes a TLS handshake at both ends. Thousands of
	// those together would delay the heartbeats until the cluster lost its leader.
	mostDialing = 16
	// A relay's buffers grow from the least to the most as reads fill them.
	leastRelayBuffer, mostRelayBuffer = 1 << 10, 64 << 10
)

var errNoLeader = errors.New("this node knows of no leader")

// routeLoop accepts the clients of a port in a cluster, and gives each to this node's adapter or to the leader.
func (p *Port) routeLoop() {
	for {
		c, err := p.accept()
		if err != nil {
			return
		}
		c.place.SetQueued(p.routing == ToLeader)
		go func() {
			if p.routing == Local {
				p.serveLocally(c, nil)
			} else if err := p.route(c); err != nil {
				c.refuse(p.opts.NoLeader)
			}
		}()
	}
}

// serveLocally waits until a Listener takes c, or the port closes. It reports false if giveUp is closed first.
func (p *Port) serveLocally(c *Conn, giveUp <-chan struct{}) (done bool) {
	c.place.SetQueued(false)
	select {
	case p.local <- c:
	case <-c.life.Done():
	case <-p.closed:
		_ = c.Close() // it may be closed already
	case <-giveUp:
		return false
	}
	return true
}

// route gives c to the leader, which may be this node. It returns an error if it finds no leader in time.
func (p *Port) route(c *Conn) error {
	ctx, cancel := context.WithTimeout(c.life, leaderWait)
	defer cancel()
	for {
		var retry <-chan time.Time
		view := p.ports.Cluster.View()
		if view.Local && p.serveLocally(c, view.Ended) {
			return nil
		} else if view.Local && p.namedAsLeader() {
			// The client arrived during a hand-over. In a tunnel it would never ask for the leader again.
			_ = c.Close() // it may be closed already
			return nil
		} else if !view.Local && view.Leader != "" {
			tunnel, err := c.openTunnelInTurn(view)
			if err == nil {
				c.relay(tunnel, view)
				return nil
			} else if errors.As(err, new(passRefusal)) {
				p.warn("the leader refuses this listener's clients", "reason", err)
				return err
			}
			retry = time.After(tunnelPause)
		}
		select {
		case <-view.Ended:
		case <-retry:
		case <-ctx.Done():
			return errNoLeader
		case <-p.closed:
			return net.ErrClosed
		}
	}
}

// namedAsLeader reports whether another port sends clients to p while this node leads.
func (p *Port) namedAsLeader() bool {
	return slices.ContainsFunc(p.ports.All(), func(other *Port) bool { return strings.EqualFold(other.opts.SendsTo, p.Type()) })
}

// openTunnelInTurn is openTunnel for a client that may be one of a burst.
func (c *Conn) openTunnelInTurn(view replica.View) (replica.Tunnel, error) {
	defer c.pauseLoginTimer()()
	select {
	case c.port.dialing <- struct{}{}:
		defer func() { <-c.port.dialing }()
		return c.openTunnel(c.life, view)
	case <-view.Ended:
		return nil, errNoLeader
	case <-c.life.Done():
	case <-c.port.closed:
	}
	return nil, net.ErrClosed
}

// refuse sends text, after the TLS handshake if the port has TLS, and closes the connection.
func (c *Conn) refuse(text []byte) {
	defer c.Close()
	_ = c.SetReadDeadline(time.Now().Add(lingerTime)) // a closed socket fails the write too
	if len(text) > 0 && c.secure() == nil {
		_, _ = c.Write(text) // the connection ends either way
		c.Linger()
	}
}

// relay copies bytes both ways, until the leader has finished with c or no longer leads.
func (c *Conn) relay(tunnel replica.Tunnel, view replica.View) {
	c.place.SetQueued(false)
	defer c.Close()
	go func() {
		select {
		case <-view.Ended:
		case <-c.life.Done():
		}
		_, _ = tunnel.Close(), c.Close() // either may be closed already
	}()
	if c.handshakeForLeader(tunnel) != nil || !c.leaveToLeader() {
		return
	}
	go func() {
		copyUntilEnd(tunnel, c.Conn)
		_ = tunnel.CloseWrite() // the leader then sends the replies that it owes
	}()
	copyUntilEnd(c, tunnel)
	_ = tunnel.Close() // it may be closed already
	c.Linger()
}

// copyUntilEnd is like io.Copy, but starts with a small buffer, because most connections are idle.
func copyUntilEnd(to io.Writer, from io.Reader) {
	for buffer := make([]byte, leastRelayBuffer); ; {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if err != nil {
			return
		} else if n == len(buffer) && n < mostRelayBuffer {
			buffer = make([]byte, 4*n)
		}
	}
}

// Passed reports whether the client has called a follower, which has passed it on to this node.
func (c *Conn) Passed() bool { return c.passed != nil }

// ToLeader connects to the same port on the leader, as if c's client had made that connection. It is for an
// Attendant that passes on only some requests. The connection is without TLS, and closes when leadership moves.
func (c *Conn) ToLeader(ctx context.Context) (net.Conn, error) {
	if c.port.ports.Cluster == nil || c.Passed() { // a client is passed on only once
		return nil, errNoLeader
	}
	view := c.port.ports.Cluster.View()
	if view.Leader == "" || view.Local {
		return nil, errNoLeader
	}
	tunnel, err := c.openTunnel(ctx, view)
	if err != nil {
		return nil, err
	}
	ctx, cancel := untilEnded(context.Background(), view)
	context.AfterFunc(ctx, func() { _ = tunnel.Close() }) // it may be closed already
	if err := c.handshakeForLeader(tunnel); err != nil {
		cancel()
		return nil, err
	}
	return closedByCancel{tunnel, cancel}, nil
}

// untilEnded returns a context that also ends when view does.
func untilEnded(ctx context.Context, view replica.View) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-view.Ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

type closedByCancel struct {
	net.Conn
	cancel context.CancelFunc
}

func (c closedByCancel) Close() error {
	c.cancel()
	return nil
}
