// Package link makes the connections between the nodes of a cluster.
//
// Each connection is TLS 1.3. Both ends must sign with the same Ed25519 key, which is derived from the cluster's
// secret. The caller then sends a [Hello], and gets one back.
//
// It may import wal and the packages under internal.
package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/passhash"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

const (
	// protocol is the version of the protocol between nodes.
	protocol = 1
	// HandshakeTime is how long a connection has for its TLS handshake and both Hellos.
	HandshakeTime = 3 * time.Second
)

// Purpose is what a connection carries after the Hellos.
type Purpose string

// The purposes.
const (
	Query  Purpose = "ask"  // nothing more
	Raft   Purpose = "raft" // Raft's messages
	Copy   Purpose = "copy" // a copy of the leader's data
	Tunnel Purpose = "pass" // a client's connection
)

// Hello is what a node says about itself.
type Hello struct {
	Protocol int               `json:"protocol"`
	Node     string            `json:"node"`
	ID       uint64            `json:"id"`
	Cluster  string            `json:"cluster"`
	Address  string            `json:"address"`
	Ports    map[string]string `json:"ports"`
	// Peers are the names in its configuration, and HasData says that its log is not empty.
	Peers   []string `json:"peers"`
	HasData bool     `json:"has_data"`
	// Format is the newest version of the stored format that it can read. A node with version 1 sends 0.
	Format int `json:"format"`
	// Committed is the latest entry that it knows to be committed.
	Committed nodefile.Place `json:"committed"`

	// Only the caller sets these. ToID is 0 if the caller does not know the other node's ID yet.
	Purpose Purpose `json:"purpose,omitempty"`
	To      string  `json:"to,omitempty"`
	ToID    uint64  `json:"to_id,omitempty"`

	// Only the answer has these. Removed says that the caller is no longer a member.
	Refusal string `json:"refusal,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// Key proves that a node has the secret.
type Key struct {
	public ed25519.PublicKey
	config *tls.Config
}

// NewKey returns the Key of the node with that name.
func NewKey(secret, node string) (*Key, error) {
	// Anyone who reaches the port sees the public key, and can then guess at the secret offline.
	private := ed25519.NewKeyFromSeed(passhash.Key(secret, "weir cluster 1"))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: node}, NotAfter: time.Now()}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	return &Key{private.Public().(ed25519.PublicKey), &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		// The key is checked once the handshake is over, so that both ends can name the other.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
	}}, err
}

// Conn is a [replica.Tunnel].
type Conn struct {
	*tls.Conn
	// Other is what the node at the other end has said.
	Other Hello
}

// Socket returns the TCP connection beneath.
func (c *Conn) Socket() net.Conn { return c.NetConn() }

// Close does not send TLS's closing alert, because that can block.
func (c *Conn) Close() error { return c.NetConn().Close() }

// CloseWith closes c when ctx ends, unless stop is called first.
func (c *Conn) CloseWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

// CloseWrite ends the output.
func (c *Conn) CloseWrite() error { return c.NetConn().(interface{ CloseWrite() error }).CloseWrite() }

// Dial connects to a node and exchanges Hellos. If the node refuses, Dial returns its answer as well as a [Refusal].
func (k *Key) Dial(ctx context.Context, over network.Network, address string, hello Hello) (*Conn, Hello, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTime)
	defer cancel()
	socket, err := over.Dial(ctx, address)
	if err != nil {
		return nil, Hello{}, err
	}
	c := &Conn{Conn: tls.Client(socket, k.config)}
	err = k.handshake(ctx, c, func() error {
		hello.Protocol = protocol
		if err := replica.Send(c, hello); err != nil {
			return err
		}
		return replica.Receive(c, &c.Other)
	})
	return c, c.Other, err
}

// Accept takes over socket. It passes the caller's Hello to answer and sends the result. If the result is a
// refusal, Accept returns a [Refusal].
func (k *Key) Accept(ctx context.Context, socket net.Conn, answer func(Hello) Hello) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTime)
	defer cancel()
	c := &Conn{Conn: tls.Server(socket, k.config)}
	return c, k.handshake(ctx, c, func() error {
		if err := replica.Receive(c, &c.Other); err != nil {
			return err
		}
		own := Hello{Refusal: fmt.Sprintf("node %q speaks version %d of the cluster's protocol, and the node that it called %d", c.Other.Node, c.Other.Protocol, protocol)}
		if c.Other.Protocol == protocol {
			own = answer(c.Other)
		}
		own.Protocol, c.Other.Refusal = protocol, own.Refusal
		return replica.Send(c, own)
	})
}

// Refusal is the error for a node that was reached, but has refused or been refused.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// handshake does the TLS handshake, checks the other end's key, and calls hellos. It closes c if any of those fails.
func (k *Key) handshake(ctx context.Context, c *Conn, hellos func() error) error {
	stop := c.CloseWith(ctx)
	err := c.Handshake()
	if err == nil {
		if other := c.ConnectionState().PeerCertificates[0]; !k.public.Equal(other.PublicKey) {
			err = Refusal(fmt.Sprintf("the node that calls itself %.64q has another secret", other.Subject.CommonName))
		} else {
			err = hellos()
		}
	}
	if c.Other.Refusal != "" {
		err = Refusal(c.Other.Refusal)
	}
	if !stop() {
		err = fmt.Errorf("%s has not answered: %w", c.RemoteAddr(), context.Cause(ctx))
	}
	if err != nil {
		_ = c.Close() // it may be closed already
	}
	return err
}
