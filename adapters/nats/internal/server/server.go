// Package server serves core NATS on a broker's subjects: connections, subscriptions, publishing and inboxes.
// It may import broker, the packages of this adapter, and the leaves under internal.
//
// All state here belongs to the node, and none is guarded by a Tx. A connection's state belongs to its reading
// goroutine or is guarded by conn.mu. The claims on inboxes have a lock of their own. These locks are innermost:
// no code calls a Tx while it holds one.
package server

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/broker"
)

// Every limit here is stated in docs/nats.md.
const (
	maxSubscriptions = 100_000 // of a connection
	maxTokens        = 500_000 // in the subjects of a connection's subscriptions

	// When a client has fullBytes of unsent output, consumers pass it by and its publishers are slowed.
	// At slowBytes it is dropped.
	fullBytes = 4 << 20
	slowBytes = 64 << 20
	// stallTime is how long a publisher waits, after each Tx, for a subscriber whose output is full.
	stallTime = 5 * time.Millisecond

	// A silent client is pinged every pingEvery, and dropped when it has left maxPings unanswered.
	pingEvery = 2 * time.Minute
	maxPings  = 2
)

// version is that of the nats-server whose behaviour Weir follows. Clients choose the form of a request by it.
const version = "2.15.3"

const countSlow = "nats_slow_consumers"

// Server has the subscriptions of all of a broker's NATS listeners.
type Server struct {
	b          *broker.Broker
	id         string
	domain     jetstream.Domain
	maxPayload int
	pingEvery  time.Duration
	clients    atomic.Uint64 // the latest client ID
	observers  atomic.Int64  // the subscriptions that may match what clients send to JetStream
	shutdown   sync.Once     // tells JetStream that the connections are ending

	audience  *broker.Audience[*subscription]
	sharer    *broker.Sharer[jetstream.Message]
	jetStream *jetstream.JetStream
	claims    inboxClaims
}

// Open returns a Server with the consumers that the broker has stored.
func Open(b *broker.Broker, domain jetstream.Domain) (*Server, error) {
	srv := &Server{b: b, id: rand.Text(), domain: domain, maxPayload: b.Config().Limits.MaxEntrySize, pingEvery: pingEvery}
	srv.audience, srv.sharer = broker.NewAudience(srv.route), broker.NewSharer[jetstream.Message](b)
	srv.claims.byToken = map[string]*inboxClaim{}
	_, err := b.Submit(func(tx *broker.Tx) {
		tx.Count(countSlow, 0)
		srv.jetStream = jetstream.Open(tx, srv, domain, b)
	})
	return srv, err
}

// Refusal returns what is sent to a client that is turned away at max_connections.
func Refusal() []byte { return []byte("INFO {}\r\n" + errorLine("maximum connections exceeded")) }

func (srv *Server) info(socket *broker.Conn) []byte {
	secure, mutual := socket.Secure()
	local, remote := socket.LocalAddr().(*net.TCPAddr), socket.RemoteAddr().(*net.TCPAddr)
	info := map[string]any{
		"server_id": srv.id, "server_name": "weir", "version": version, "proto": 1, "go": runtime.Version(),
		"host": local.IP.String(), "port": local.Port, "headers": true, "max_payload": srv.maxPayload, "jetstream": true,
		"api_lvl": jetstream.APILevel, "client_id": srv.clients.Add(1), "client_ip": remote.IP.String(),
		"auth_required": srv.b.NeedsLogin(), "tls_required": secure, "tls_verify": mutual,
	}
	if srv.domain != "" {
		info["domain"] = srv.domain
	}
	text, _ := json.Marshal(info) // plain values cannot fail
	return []byte("INFO " + string(text) + "\r\n")
}
