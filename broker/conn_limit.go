package broker

import (
	"errors"
	"net"
	"time"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/admission"
)

// A follower may hear that the leader has taken a client before it sees the end of the stranger
// that made room. It looks for that room every relayPause, for relayWait at most.
const relayPause, relayWait = 2 * time.Millisecond, 100 * time.Millisecond

// ErrNoRoom means that a login was right, but others have reached max_connections since the client connected.
var ErrNoRoom = errors.New("the broker has reached max_connections; try again later")

// MaxConnections returns how many clients a broker with cfg takes in this process. That is
// limits.max_connections, or fewer if the limit on open files would leave too few for storage.
// It fails if that leaves none.
func MaxConnections(cfg *config.Config) (int, error) {
	limits, err := connectionLimits(cfg)
	return limits.Clients, err
}

func connectionLimits(cfg *config.Config) (admission.Limits, error) {
	node := admission.Node{MaxConnections: cfg.Limits.MaxConnections, Adapters: len(cfg.Adapters), Clustered: cfg.Cluster != nil}
	return node.Limits(admission.OpenFiles())
}

// sharedGate returns the one Gate of all listeners.
func (b *Broker) sharedGate() (*admission.Gate, error) {
	return Shared(b, func() (*admission.Gate, error) {
		limits, err := connectionLimits(b.cfg)
		return admission.New(limits), err
	})
}

// enter finds room for a new connection, or reports false. One that has nothing to prove is a client at once.
func (c *Conn) enter() bool {
	l, enter := c.listener, c.listener.gate.Enter
	if c.passed != nil {
		enter = l.gate.EnterPassed
	}
	if !l.opts.HealthChecks && l.gate.Full() || !enter(&c.place, c.evict) {
		l.warnFull()
		return false
	}
	if _, mutual := c.Secure(); !l.opts.HealthChecks && !l.b.NeedsLogin() && !mutual && !c.Admit() {
		c.place.Leave()
		return false
	}
	return true
}

func (c *Conn) evict() {
	c.listener.warn("too many connections have not logged in; closing the oldest", "client", c.RemoteAddr().String())
	_ = c.Close() // it may be closed already
}

// Admit counts the connection towards max_connections until it is closed, and reports false if there is no
// room. Only a listener with [ListenOptions.HealthChecks] has to call it, for its other requests.
func (c *Conn) Admit() bool {
	if c.admitted.Load() {
		return true
	} else if c.place.Admit() {
		c.admitted.Store(true)
		return true
	} else if c.life.Err() == nil {
		c.listener.warnFull()
	}
	return false
}

// admitOrRefuse is for a connection that needs no password, such as one that has shown its certificate.
// If the last place has gone since it was accepted, it is turned away as a new one would be.
func (c *Conn) admitOrRefuse() error {
	if c.listener.opts.HealthChecks || c.Admit() {
		return nil
	}
	c.refuse(c.listener.opts.Refusal)
	return net.ErrClosed
}

// leaveToLeader lets the leader time a follower's client's login, and count it.
// It reports false if this node has no room for it.
func (c *Conn) leaveToLeader() bool {
	c.stopDeadline()
	for end := time.Now().Add(relayWait); !c.place.Relay(); time.Sleep(relayPause) {
		if c.life.Err() != nil || time.Now().After(end) {
			c.listener.warnFull()
			return false
		}
	}
	return true
}

func (l *Listener) warnFull() {
	l.warn("turning clients away: max_connections is reached", "max_connections", l.gate.Limits().Clients)
}
