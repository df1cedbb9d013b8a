package listen

import (
	"errors"
	"net"
	"time"
)

// The leader may close one of a follower's clients to make room for another. The follower can hear of the
// new one first. It then looks for room every relayPause, for relayWait at most.
const relayPause, relayWait = 2 * time.Millisecond, 100 * time.Millisecond

// ErrNoRoom means that a login was right, but others have reached max_connections since the client connected.
var ErrNoRoom = errors.New("the broker has reached max_connections; try again later")

// enter finds room for a new connection, or reports false. A connection that needs no login or certificate counts
// towards max_connections at once.
func (c *Conn) enter() bool {
	p, gate := c.port, c.port.ports.Gate
	enter := gate.Enter
	if c.passed != nil {
		enter = gate.EnterPassed
	}
	if !p.opts.HealthChecks && gate.Full() || !enter(&c.place, c.evict) {
		p.warnFull()
		return false
	}
	if _, mutual := c.Secure(); !p.opts.HealthChecks && !p.ports.Users.NeedsLogin() && !mutual && !c.Admit() {
		c.place.Leave()
		return false
	}
	return true
}

func (c *Conn) evict() {
	c.port.warn("too many connections have not logged in; closing the oldest", "client", c.RemoteAddr().String())
	_ = c.Close() // it may be closed already
}

// Admit counts the connection towards max_connections until it is closed, and reports false if there is no
// room. Only a listener with [Options.HealthChecks] has to call it, for its other requests.
func (c *Conn) Admit() bool {
	if c.admitted.Load() {
		return true
	} else if c.place.Admit() {
		c.admitted.Store(true)
		return true
	} else if c.life.Err() == nil {
		c.port.warnFull()
	}
	return false
}

// admitOrRefuse counts a connection that needs no password, such as one that has shown its certificate.
// If max_connections has been reached since it was accepted, it is turned away as a new one would be.
func (c *Conn) admitOrRefuse() error {
	if c.port.opts.HealthChecks || c.Admit() {
		return nil
	}
	c.refuse(c.port.opts.Refusal)
	return net.ErrClosed
}

// leaveToLeader is called on a follower. From now on the leader times the client's login and counts its
// connection. It reports false if this node has no room for the client.
func (c *Conn) leaveToLeader() bool {
	c.replaceLoginTimer(nil)
	for end := time.Now().Add(relayWait); !c.place.Relay(); time.Sleep(relayPause) {
		if c.life.Err() != nil || time.Now().After(end) {
			c.port.warnFull()
			return false
		}
	}
	return true
}

func (p *Port) warnFull() {
	p.warn("turning clients away: max_connections is reached", "max_connections", p.ports.Gate.Limits().Clients)
}
