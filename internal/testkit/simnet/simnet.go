// Package simnet is a simulated network for tests that run under testing/synctest. Its connections
// behave like TCP: ordered bytes, bounded buffers, deadlines, half close and resets. It starts no
// goroutines, and every wait lets the fake clock advance.
//
// A partition loses nothing. It holds bytes back until it is healed, as TCP's retransmission does.
//
// It imports no other package of Weir's.
package simnet

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// Net is a network of hosts, each known by its IP address. It is safe for concurrent use.
type Net struct {
	mu          sync.Mutex // guards the fields below, and those of every Host, listener and conn
	random      *rand.Rand
	least, most time.Duration // latency, one way
	cut         map[route]bool
	off         map[netip.Addr]bool
	listeners   map[netip.AddrPort]*listener
	conns       map[*conn]bool // those that may still send something, or have it on its way
	lastPort    uint16
	rerouted    signal
}

// route is one direction between two hosts.
type route struct{ from, to netip.Addr }

// New returns a network with a latency of 1 ms. The seed decides the latencies after SetLatency.
func New(seed uint64) *Net {
	return &Net{
		random: rand.New(rand.NewPCG(seed, 0)), least: time.Millisecond, most: time.Millisecond,
		cut: map[route]bool{}, off: map[netip.Addr]bool{}, listeners: map[netip.AddrPort]*listener{}, conns: map[*conn]bool{},
	}
}

// SetLatency sets the range of the time that a write takes to arrive.
func (n *Net) SetLatency(least, most time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.least, n.most = least, most
}

func (n *Net) latency() time.Duration {
	return n.least + time.Duration(n.random.Int64N(int64(n.most-n.least)+1))
}

// Cut holds back all that one host sends to another, until Heal. Neither can dial the other.
func (n *Net) Cut(from, to netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[route{from, to}] = true
	n.reroute()
}

// Heal undoes every Cut.
func (n *Net) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
	n.reroute()
}

func (n *Net) reaches(from, to netip.Addr) bool {
	return !n.cut[route{from, to}] && !n.off[from] && !n.off[to]
}

// reroute holds back or releases the packets that are on their way, after a change of routes.
func (n *Net) reroute() {
	for c := range n.conns {
		c.schedule()
		if c.closed && c.peer.closed {
			delete(n.conns, c)
		}
	}
	n.rerouted.wake()
}

// wait releases n.mu until s is woken, done is closed, or the time until has come. A zero time never comes.
func (n *Net) wait(s *signal, done <-chan struct{}, until time.Time) {
	woken := s.channel()
	n.mu.Unlock()
	defer n.mu.Lock()
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-woken:
	case <-done:
	case <-timeout:
	}
}

// signal wakes all the goroutines that wait for it. Net.mu guards it.
type signal struct{ woken chan struct{} }

func (s *signal) channel() <-chan struct{} {
	if s.woken == nil {
		s.woken = make(chan struct{})
	}
	return s.woken
}

func (s *signal) wake() {
	if s.woken != nil {
		close(s.woken)
		s.woken = nil
	}
}

// Host is one process's access to the network, from its start to its death. It implements network.Network.
type Host struct {
	net  *Net
	ip   netip.Addr
	dead bool
}

// Boot returns a new Host at an address, which is reachable again if its last Host lost power.
func (n *Net) Boot(ip netip.Addr) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.off, ip)
	n.reroute()
	return &Host{net: n, ip: ip}
}

// Kill closes the host's listeners and resets its connections. What it has sent and has not
// arrived is lost, and all its later calls fail.
func (h *Host) Kill() { h.die(false) }

// CutPower is Kill, but other hosts hear nothing from the address until the next Boot there.
func (h *Host) CutPower() { h.die(true) }

func (h *Host) die(off bool) {
	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	h.dead, n.off[h.ip] = true, off
	for _, l := range n.listeners {
		if l.host == h {
			l.close()
		}
	}
	h.reset()
	n.reroute()
}

// Reset breaks all the host's connections, as a firewall that restarts does.
func (h *Host) Reset() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.reset()
}

func (h *Host) reset() {
	for c := range h.net.conns {
		if c.host == h {
			c.abort()
		}
	}
}

// freePort returns an address of the host that has no listener.
func (h *Host) freePort() netip.AddrPort {
	const firstEphemeral = 1 << 15
	for {
		h.net.lastPort++
		address := netip.AddrPortFrom(h.ip, h.net.lastPort|firstEphemeral)
		if h.net.listeners[address] == nil {
			return address
		}
	}
}

// Dial connects to an address of the form IP:PORT. It takes a round trip, and waits while there is no route.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, opError("dial", err)
	}
	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for answered := time.Now().Add(2 * n.latency()); ; {
		switch l := n.listeners[to]; {
		case ctx.Err() != nil:
			return nil, opError("dial", ctx.Err())
		case time.Now().Before(answered):
			n.wait(&n.rerouted, ctx.Done(), answered)
		case h.dead:
			return nil, opError("dial", syscall.ENETDOWN)
		case !n.reaches(h.ip, to.Addr()) || !n.reaches(to.Addr(), h.ip):
			n.wait(&n.rerouted, ctx.Done(), time.Time{})
		case l == nil:
			return nil, opError("dial", syscall.ECONNREFUSED)
		default:
			return l.connect(h), nil
		}
	}
}

func opError(op string, err error) error { return &net.OpError{Op: op, Net: "tcp", Err: err} }
