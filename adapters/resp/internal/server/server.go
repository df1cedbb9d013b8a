// Package server executes RESP commands against the broker. It may import what package resp may.
//
// A connection has two goroutines. The reader parses requests, and runs those that arrived together in one call of
// Submit. The writer sends each reply once its commit is done. The state of the clients and of the server is used
// only inside a Tx, so the broker's lock guards it.
package server

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
)

// server is what the RESP ports of one broker share.
type server struct {
	b       *broker.Broker
	started time.Time
	runID   string

	clients            map[int64]*client
	lastID             int64
	channels, patterns map[string]int // subscribers of each
	stats              stats
	bytesIn, bytesOut  atomic.Int64

	seed  maphash.Seed
	names [4096]string // recent names, so that a busy one is not allocated again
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
	return &server{
		b: b, started: time.Now(), runID: hex.EncodeToString(id[:]), seed: maphash.MakeSeed(), stats: newStats(),
		clients: map[int64]*client{}, channels: map[string]int{}, patterns: map[string]int{},
	}
}

// str returns a name as a string.
func (c *client) str(name []byte) string {
	if len(name) > 128 {
		return string(name)
	}
	slot := &c.server.names[maphash.Bytes(c.server.seed, name)%uint64(len(c.server.names))]
	if *slot != string(name) {
		*slot = string(name)
	}
	return *slot
}

func (s *server) maxClients() int {
	n, _ := broker.MaxConnections(s.b.Config()) // it has not failed at the start
	return n
}
