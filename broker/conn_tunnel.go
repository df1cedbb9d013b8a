package broker

import "github.com/weirmq/weir/internal/replica"

// mostOpening is how many tunnels a listener opens at once. Each takes a TLS handshake at both ends, and
// thousands of those together would hold up the heartbeats until the cluster lost its leader.
const mostOpening = 16

// openTunnelInTurn is openTunnel for a client that may be one of a burst.
func (c *Conn) openTunnelInTurn(view replica.View) (replica.Tunnel, error) {
	select {
	case c.listener.opening <- struct{}{}:
		defer func() { <-c.listener.opening }()
		return c.openTunnel(c.life, view)
	case <-view.Ended:
		return nil, errNoLeader
	case <-c.life.Done():
	case <-c.listener.closed:
	}
	return nil, ErrClosed
}
