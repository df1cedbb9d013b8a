package broker

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

const (
	// leaderWait is how long a client of a node without a leader is held, to see it through an election.
	leaderWait = 3 * time.Second
	// tunnelPause follows a failure to reach the leader.
	tunnelPause = 50 * time.Millisecond
	// A relay's buffers grow from the least to the most as they are filled.
	leastRelayBuffer, mostRelayBuffer = 1 << 10, 64 << 10
)

// Port is an Adapter with one listener, which it can describe before it is opened. Every node
// of a cluster then listens there, and a follower passes the connections on to the leader.
// Any other adapter listens only on the leader.
type Port interface {
	Adapter
	// ListenOptions returns what Open gives to Listen.
	ListenOptions() ListenOptions
}

var errNoLeader = errors.New("this node knows of no leader")

// routeLoop accepts for a listener of a cluster, whose Accept gets only what is for this node's adapter.
func (l *Listener) routeLoop(attended bool) {
	for {
		c, err := l.accept()
		if err != nil {
			return
		}
		c.place.SetQueued(!attended)
		go func() {
			if attended {
				l.handOver(c, nil)
			} else if err := l.route(c); err != nil {
				c.refuse(l.opts.NoLeader)
			}
		}()
	}
}

// handOver gives c to Accept or closes it, unless ended is closed first.
func (l *Listener) handOver(c *Conn, ended <-chan struct{}) (done bool) {
	c.place.SetQueued(false)
	select {
	case l.routed <- c:
	case <-l.closed:
		_ = c.Close() // it may be closed already
	case <-ended:
		return false
	}
	return true
}

// route returns nil once c has been dealt with.
func (l *Listener) route(c *Conn) error {
	ctx, cancel := context.WithTimeout(c.life, leaderWait)
	defer cancel()
	for node := l.b.cluster.node; ; {
		view, retry := node.View(), (<-chan time.Time)(nil)
		if view.Local && l.handOver(c, view.Ended) {
			return nil
		} else if !view.Local && view.Leader != "" {
			if tunnel, err := c.openTunnelInTurn(view); err == nil {
				c.relay(tunnel, view)
				return nil
			} else if errors.As(err, new(passRefusal)) {
				l.warn("the leader refuses this listener's clients", "reason", err)
				return err
			}
			retry = time.After(tunnelPause)
		}
		select {
		case <-view.Ended:
		case <-retry:
		case <-ctx.Done():
			return errNoLeader
		case <-l.closed:
			return ErrClosed
		}
	}
}

// refuse sends text, within TLS if the client can start that, and closes the connection.
func (c *Conn) refuse(text []byte) {
	defer c.Close()
	if _ = c.SetReadDeadline(time.Now().Add(lingerTime)); len(text) > 0 && c.secure() == nil { // a closed socket fails the write too
		_, _ = c.Write(text) // it is only a courtesy
		c.Linger()
	}
}

// relay carries bytes both ways until the leader has finished with c, or is the leader no longer.
func (c *Conn) relay(tunnel replica.Tunnel, view replica.View) {
	c.place.SetQueued(false)
	finished := make(chan struct{})
	defer close(finished)
	go func() {
		select {
		case <-view.Ended:
		case <-c.listener.b.Done():
		case <-finished:
		}
		_, _ = tunnel.Close(), c.Close() // either may be closed already
	}()
	if c.shakeFor(tunnel) != nil || !c.leaveToLeader() {
		return
	}
	go func() {
		pour(tunnel, c.Conn)
		_ = tunnel.CloseWrite() // the leader then sends what it owes
	}()
	pour(c, tunnel)
	_ = tunnel.Close() // it may be closed already
	c.Linger()
}

// pour copies until either side ends. Most connections are idle, and get by with a small buffer.
func pour(to io.Writer, from io.Reader) {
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

// ToLeader returns a connection to the leader's listener that stands for c's, as if c's client
// had made it. It is for an Attendant that passes on some requests, and closes when leadership moves.
// Any TLS of c's has been dealt with.
func (c *Conn) ToLeader(ctx context.Context) (net.Conn, error) {
	if c.listener.b.cluster == nil {
		return nil, errNoLeader
	}
	view := c.listener.b.cluster.node.View()
	if view.Leader == "" || view.Local {
		return nil, errNoLeader
	}
	tunnel, err := c.openTunnel(ctx, view)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		select {
		case <-view.Ended:
		case <-ctx.Done():
		}
		_ = tunnel.Close() // it may be closed already
	}()
	if err := c.shakeFor(tunnel); err != nil {
		cancel()
		return nil, err
	}
	return watched{tunnel, cancel}, nil
}

type watched struct {
	net.Conn
	end context.CancelFunc
}

func (w watched) Close() error {
	w.end()
	return nil
}
