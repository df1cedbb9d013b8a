// Package server executes RESP commands against the broker. It may import what package resp may.
//
// Each connection is a client, which a [broker.Pump] runs (see pump.go). table.go describes every command, and
// dispatch.go runs one. A command that is marked local needs no Tx, and does not take the shard's lock.
//
// A client's state belongs to the goroutine that reads its requests, except for the fields that say otherwise. The
// server has its own lock. Neither of their locks is held across a call on a Tx. Only a blockedRead is guarded by
// the shard's lock, because it must end in the same step that delivers its entries.
package server

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
)

// server is what the RESP ports of one broker share.
type server struct {
	b       *broker.Broker
	started time.Time
	runID   string
	lastID  atomic.Int64
	stats   atomic.Pointer[stats] // replaced by CONFIG RESETSTAT

	seed  maphash.Seed
	names [4096]atomic.Pointer[string] // a cache of recent names; see client.str

	mu          sync.Mutex // guards the fields below
	clients     map[int64]*client
	subscribers [2]map[string]int // by subscriptionKind, the number for each name
}

// Open returns the function that serves a port of b, until ctx ends and its clients are answered.
// All of a broker's ports share one server. Only an adapter's Open may call it.
func Open(b *broker.Broker) (serve func(ctx context.Context, l *broker.Listener)) {
	s, _ := broker.Shared(b, func() (*server, error) { return newServer(b), nil }) // newServer cannot fail
	return func(ctx context.Context, l *broker.Listener) {
		l.Serve(ctx, func(conn *broker.Conn) { s.serve(ctx, conn) })
	}
}

func newServer(b *broker.Broker) *server {
	var id [20]byte
	rand.Read(id[:])
	s := &server{
		b: b, started: time.Now(), runID: hex.EncodeToString(id[:]), seed: maphash.MakeSeed(),
		clients: map[int64]*client{}, subscribers: [2]map[string]int{{}, {}},
	}
	s.stats.Store(newStats())
	return s
}

func (s *server) add(c *client) {
	s.stats.Load().connections.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[c.id] = c
}

// remove reports whether c was still listed.
func (s *server) remove(c *client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, listed := s.clients[c.id]
	delete(s.clients, c.id)
	return listed
}

// client returns the client with an ID, or nil.
func (s *server) client(id int64) *client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients[id]
}

// str returns a name as a string. It does not allocate for a short name that was used recently.
func (c *client) str(name []byte) string {
	if len(name) > 128 {
		return string(name)
	}
	slot := &c.server.names[maphash.Bytes(c.server.seed, name)%uint64(len(c.server.names))]
	cached := slot.Load()
	if cached == nil || *cached != string(name) {
		cached = new(string(name))
		slot.Store(cached)
	}
	return *cached
}

func (s *server) maxClients() int {
	n, _ := broker.MaxConnections(s.b.Config()) // the broker would not have started after an error
	return n
}
