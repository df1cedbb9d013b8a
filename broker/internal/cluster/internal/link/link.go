// Package link makes the connections between the nodes of a cluster.
//
// Each is TLS 1.3. Both ends sign with one Ed25519 key, which is derived from the cluster's
// secret, and neither goes on unless the other has. The caller then sends a [Hello], and
// gets one back.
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
	"sync/atomic"
	"time"

	"golang.org/x/crypto/argon2"

	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

const (
	// protocol is the version of all that nodes say to each other.
	protocol = 1
	// GreetTime is how long a connection has for its handshake and both Hellos.
	GreetTime = 3 * time.Second
	// Whoever reaches the port is shown the public key, and can guess at the secret at leisure.
	// Each guess takes these passes of Argon2id over this much memory.
	stretchPasses, stretchKiB = 2, 19 << 10
)

// Purpose is what a connection carries after the Hellos.
type Purpose string

// Ask carries nothing more, Raft messages, Copy a snapshot, and Pass a client's connection.
const (
	Ask  Purpose = "ask"
	Raft Purpose = "raft"
	Copy Purpose = "copy"
	Pass Purpose = "pass"
)

// Hello is what a node says of itself.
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
	// Format is the newest version of the stored format that it can read. Version 1 does not say.
	Format int `json:"format"`
	// Committed is the latest entry that it knows to be committed.
	Committed nodefile.Place `json:"committed"`

	// These are the caller's. ToID is 0 if it does not know the node yet.
	Purpose Purpose `json:"purpose,omitempty"`
	To      string  `json:"to,omitempty"`
	ToID    uint64  `json:"to_id,omitempty"`

	// These are the answer's. Removed says that the caller is no longer a member.
	Refusal string `json:"refusal,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// Key proves that a node has the secret.
type Key struct {
	public ed25519.PublicKey
	config *tls.Config
}

// derivedKey is a secret and its key.
type derivedKey struct {
	secret  string
	private ed25519.PrivateKey
}

// lastDerived spares the cost of Argon2id in a process that opens several nodes.
var lastDerived atomic.Pointer[derivedKey]

func deriveKey(secret string) ed25519.PrivateKey {
	if last := lastDerived.Load(); last != nil && last.secret == secret {
		return last.private
	}
	private := ed25519.NewKeyFromSeed(argon2.IDKey([]byte(secret), []byte("weir cluster 1"), stretchPasses, stretchKiB, 1, ed25519.SeedSize))
	lastDerived.Store(&derivedKey{secret, private})
	return private
}

// NewKey returns the Key of the node with that name.
func NewKey(secret, node string) (*Key, error) {
	private := deriveKey(secret)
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

// Close does without TLS's farewell, which can block.
func (c *Conn) Close() error { return c.NetConn().Close() }

// CloseWrite ends the output.
func (c *Conn) CloseWrite() error { return c.NetConn().(interface{ CloseWrite() error }).CloseWrite() }

// Dial returns the answer even if that is a refusal, which is an error.
func (k *Key) Dial(ctx context.Context, over network.Network, address string, hello Hello) (*Conn, Hello, error) {
	ctx, cancel := context.WithTimeout(ctx, GreetTime)
	defer cancel()
	socket, err := over.Dial(ctx, address)
	if err != nil {
		return nil, Hello{}, err
	}
	c := &Conn{Conn: tls.Client(socket, k.config)}
	err = k.greet(ctx, c, func() error {
		hello.Protocol = protocol
		if err := replica.Send(c, hello); err != nil {
			return err
		}
		return replica.Receive(c, &c.Other)
	})
	return c, c.Other, err
}

// Accept takes over socket. It sends what answer makes of the caller's Hello, and fails if that is a refusal.
func (k *Key) Accept(ctx context.Context, socket net.Conn, answer func(Hello) Hello) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, GreetTime)
	defer cancel()
	c := &Conn{Conn: tls.Server(socket, k.config)}
	return c, k.greet(ctx, c, func() error {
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

// Refusal is the error for a node that was reached, but is not one to talk to.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// greet closes c if it fails.
func (k *Key) greet(ctx context.Context, c *Conn, hellos func() error) error {
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })
	err := c.Handshake()
	if err == nil {
		if other := c.ConnectionState().PeerCertificates[0]; !k.public.Equal(other.PublicKey) {
			err = Refusal(fmt.Sprintf("the node that calls itself %.64q has another secret", other.Subject.CommonName))
		} else if err = hellos(); c.Other.Refusal != "" {
			err = Refusal(c.Other.Refusal)
		}
	}
	if !keep() {
		err = fmt.Errorf("%s has not answered: %w", c.RemoteAddr(), context.Cause(ctx))
	}
	if err != nil {
		_ = c.Close() // it may be closed already
	}
	return err
}
