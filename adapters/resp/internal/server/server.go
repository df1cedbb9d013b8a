// Package server executes RESP commands against the broker.
//
// A connection has two goroutines. One reads, and enters the broker once for
// all that a read brought; the other writes replies as their commits pass. The
// state of clients and of the server is touched only inside a Tx, so the
// broker's lock guards it.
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
	ports   int // guarded by servers.mu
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

var servers struct {
	mu       sync.Mutex
	byBroker map[*broker.Broker]*server
}

// Serve serves one port until ctx ends and its clients are answered.
func Serve(ctx context.Context, b *broker.Broker, l *broker.Listener) {
	s := acquire(b)
	defer s.release()
	l.Serve(ctx, func(conn *broker.Conn) { s.serve(ctx, conn) })
}

func acquire(b *broker.Broker) *server {
	servers.mu.Lock()
	defer servers.mu.Unlock()
	s := servers.byBroker[b]
	if s == nil {
		var id [20]byte
		rand.Read(id[:])
		s = &server{
			b: b, started: time.Now(), runID: hex.EncodeToString(id[:]), seed: maphash.MakeSeed(), stats: newStats(),
			clients: map[int64]*client{}, channels: map[string]int{}, patterns: map[string]int{},
		}
		if servers.byBroker == nil {
			servers.byBroker = map[*broker.Broker]*server{}
		}
		servers.byBroker[b] = s
	}
	s.ports++
	return s
}

func (s *server) release() {
	servers.mu.Lock()
	defer servers.mu.Unlock()
	if s.ports--; s.ports == 0 {
		delete(servers.byBroker, s.b)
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
