package broker

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

// A tunnel starts with notes. The follower sends a pass, and the leader its refusal, which
// is empty if it takes the client. TLS ends at the follower, whose certificate the client expects.
// So if there is to be any, the leader then sends what its adapter says ahead of the handshake,
// and the follower the name in the client's certificate, or null. The rest is the client's.

// pass describes a client to the leader.
type pass struct {
	// Type and Nth name the listener: the first of a type has 0.
	Type   string         `json:"type"`
	Nth    int            `json:"nth"`
	Client netip.AddrPort `json:"client"`
	Server netip.AddrPort `json:"server"`
	Secure bool           `json:"secure"`
	Mutual bool           `json:"mutual"`
	// NeedsLogin says that the follower has users, and so may listen where strangers are.
	NeedsLogin bool `json:"needs_login"`
}

type passRefusal string

func (r passRefusal) Error() string { return string(r) }

// kin returns the listeners of one type, in the order of the configuration.
func (b *Broker) kin(typ string) (listeners []*Listener) {
	for _, l := range b.allListeners() {
		if strings.EqualFold(l.opts.Item.Type, typ) {
			listeners = append(listeners, l)
		}
	}
	return listeners
}

// openTunnel returns once the leader has taken c.
func (c *Conn) openTunnel(ctx context.Context, view replica.View) (replica.Tunnel, error) {
	l := c.listener
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	go func() {
		select {
		case <-view.Ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	tunnel, err := l.b.cluster.node.Tunnel(ctx, view)
	if err != nil {
		return nil, err
	}
	p := pass{
		Type: l.opts.Item.Type, NeedsLogin: l.b.NeedsLogin(),
		Client: c.RemoteAddr().(*net.TCPAddr).AddrPort(), Server: c.LocalAddr().(*net.TCPAddr).AddrPort(),
	}
	p.Secure, p.Mutual = c.Secure()
	for kin := l.b.kin(p.Type); kin[p.Nth] != l; {
		p.Nth++
	}
	keep := context.AfterFunc(ctx, func() { _ = tunnel.Close() })
	var refusal passRefusal
	if err = replica.Send(tunnel, p); err == nil {
		err = replica.Receive(tunnel, &refusal)
	}
	if !keep() {
		err = errNoLeader
	} else if refusal != "" {
		err = refusal
	}
	if err != nil {
		_ = tunnel.Close() // it may be closed already
		return nil, err
	}
	return tunnel, nil
}

// shakeFor is the follower's side of TLS.
func (c *Conn) shakeFor(tunnel replica.Tunnel) error {
	if c.tls == nil {
		return nil
	}
	var greeting []byte
	err := replica.Receive(tunnel, &greeting)
	if err == nil && len(greeting) > 0 {
		err = c.Greet(greeting)
	}
	if err == nil {
		err = c.secure()
	}
	if err != nil {
		return err
	}
	return replica.Send(tunnel, c.certifiedName())
}

// Admit implements [replica.Host].
func (h host) Admit(tunnel replica.Tunnel) {
	b, socket := h.b, &passed{Tunnel: tunnel}
	_ = tunnel.SetReadDeadline(time.Now().Add(leaderWait)) // a closed socket fails the read too
	err := replica.Receive(tunnel, &socket.pass)
	select {
	case <-b.cluster.leading:
	case <-b.Done():
		err = ErrClosed
	}
	if _ = tunnel.SetReadDeadline(time.Time{}); err != nil { // as above
		_ = tunnel.Close()
		return
	}
	var refusal passRefusal
	kin := b.kin(socket.Type)
	if socket.Nth < 0 || socket.Nth >= len(kin) {
		refusal = passRefusal(fmt.Sprintf("it has %d listeners of type %s; give every node the same adapters", len(kin), socket.Type))
	} else if socket.NeedsLogin && !b.NeedsLogin() {
		refusal = "it has no users, and this node has; give every node the same"
	} else if b.isDraining() {
		_ = tunnel.Close() // and the follower tries the next leader
		return
	}
	// The answer waits until there is room for the client, which keeps the follower from sending more than fit.
	answer := sync.OnceFunc(func() { _ = replica.Send(tunnel, refusal) }) // a closed tunnel fails the next read too
	if refusal != "" || kin[socket.Nth].opts.HealthChecks {
		answer() // a follower's /readyz does not wait
	}
	if refusal != "" {
		_ = tunnel.Close()
	} else if c := kin[socket.Nth].admit(socket, answer); c != nil {
		c.listener.handOver(c, nil)
	}
}

func (b *Broker) isDraining() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.draining
}

// passed is, on the leader, the socket of a follower's client.
type passed struct {
	replica.Tunnel
	pass
	greeting []byte
	name     *string // in its certificate
}

func (p *passed) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(p.Client) }
func (p *passed) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(p.Server) }

// Write renews the deadline as it goes, since the tunnel's own TLS cannot go on after one.
func (p *passed) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		_ = p.SetWriteDeadline(time.Now().Add(stallTime)) // a closed socket fails the write too
		n, err = p.Tunnel.Write(data[written:min(len(data), written+mostRelayBuffer)])
		written += n
	}
	return written, err
}

// Handshake is the leader's side of TLS.
func (p *passed) Handshake() error {
	if err := replica.Send(p, p.greeting); err != nil {
		return err
	}
	return replica.Receive(p, &p.name)
}
