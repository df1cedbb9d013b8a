package listen

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

// A tunnel starts with these notes, and then carries the client's bytes:
//
//	follower → leader   a pass, which describes the client
//	leader → follower   a refusal, or "" if the leader takes the client
//
// TLS ends at the follower, because the client expects the follower's certificate. With TLS, two more notes follow:
//
//	leader → follower   the bytes that the adapter sends before the handshake
//	follower → leader   the name in the client's certificate, or null

// pass describes a client to the leader.
type pass struct {
	// Type and Nth name the port. The first port of a type has 0.
	Type   string         `json:"type"`
	Nth    int            `json:"nth"`
	Client netip.AddrPort `json:"client"`
	Server netip.AddrPort `json:"server"`
	Secure bool           `json:"secure"`
	Mutual bool           `json:"mutual"`
	// NeedsLogin says that the follower has users, and so may listen on a public address.
	NeedsLogin bool `json:"needs_login"`
}

type passRefusal string

func (r passRefusal) Error() string { return string(r) }

// openTunnel returns once the leader has taken c.
func (c *Conn) openTunnel(ctx context.Context, view replica.View) (replica.Tunnel, error) {
	ctx, cancel := untilEnded(ctx, view)
	defer cancel()
	defer time.AfterFunc(leaderWait, cancel).Stop()
	ports := c.port.ports
	tunnel, err := ports.Cluster.Tunnel(ctx, view)
	if err != nil {
		return nil, err
	}
	p := pass{
		Type: c.port.Type(), Nth: slices.Index(ports.ofType(c.port.Type()), c.port), NeedsLogin: ports.Users.NeedsLogin(),
		Client: c.RemoteAddr().(*net.TCPAddr).AddrPort(), Server: c.LocalAddr().(*net.TCPAddr).AddrPort(),
	}
	p.Secure, p.Mutual = c.Secure()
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

// handshakeForLeader is the follower's side of TLS.
func (c *Conn) handshakeForLeader(tunnel replica.Tunnel) error {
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

// Admit takes a tunnel from a follower, and gives its client to the adapter of the matching port. It waits until
// serving is closed, and closes the tunnel if ended is closed first. The follower then tries the next leader.
func (ps *Ports) Admit(tunnel replica.Tunnel, counted func(), serving, ended <-chan struct{}) {
	socket := &passed{Tunnel: tunnel}
	_ = tunnel.SetReadDeadline(time.Now().Add(leaderWait)) // a closed socket fails the read too
	err := replica.Receive(tunnel, &socket.pass)
	_ = tunnel.SetReadDeadline(time.Time{}) // likewise
	select {
	case <-serving:
	case <-ended:
	}
	select {
	case <-ended:
		err = errNoLeader
	default:
	}
	if err != nil {
		_ = tunnel.Close()
		return
	}
	p, refusal := ps.portFor(socket.pass)
	answer := sync.OnceFunc(func() { _ = replica.Send(tunnel, refusal) }) // a closed tunnel fails the next read too
	if refusal != "" {
		answer()
		_ = tunnel.Close()
		return
	} else if p.opts.HealthChecks {
		answer() // a follower's /readyz must not wait
	}
	// Otherwise the answer waits until there is room for the client. So a follower sends no more clients than fit.
	c := p.admit(socket, answer)
	counted() // or the peer port could close a client that has logged in, as its oldest stranger
	if c != nil && !p.serveLocally(c, ended) {
		_ = c.Close() // it may be closed already
	}
}

func (ps *Ports) portFor(client pass) (*Port, passRefusal) {
	ports := ps.ofType(client.Type)
	if client.Nth < 0 || client.Nth >= len(ports) || ports[client.Nth].routing == Direct {
		return nil, passRefusal(fmt.Sprintf("it has %d listeners of type %s; give every node the same adapters", len(ports), client.Type))
	} else if client.NeedsLogin && !ps.Users.NeedsLogin() {
		return nil, "it has no users, and this node has; give every node the same"
	}
	return ports[client.Nth], ""
}

// passed is the leader's end of a tunnel. It stands in for the client's socket.
type passed struct {
	replica.Tunnel
	pass
	greeting []byte
	name     *string // in its certificate
}

func (p *passed) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(p.Client) }
func (p *passed) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(p.Server) }

// Write sets a long deadline in place of its caller's, because the tunnel's own TLS cannot be used after a time-out.
func (p *passed) Write(data []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(stallTime)) // a closed socket fails the write too
	return p.Tunnel.Write(data)
}

// Handshake is the leader's side of TLS.
func (p *passed) Handshake() error {
	if err := replica.Send(p, p.greeting); err != nil {
		return err
	}
	return replica.Receive(p, &p.name)
}
