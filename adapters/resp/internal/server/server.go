// Package server executes RESP commands against the broker. It may import what package resp may.
//
// Each connection is a client, which a [broker.Pump] runs (see pump.go). table.go describes every command, and
// dispatch.go runs one. A command that is marked local needs no Tx, and does not take the shard's lock.
//
// A client's state belongs to the goroutine that reads its requests, except for the fields that say otherwise. No
// lock of this package is held across a call on a Tx. A blockedRead is guarded by the shard's lock, because it
// must end in the same step that delivers its entries. So is the machine that runs scripts.
package server

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/resp/internal/script"
	"github.com/weirmq/weir/broker"
)

// server is what the RESP ports of one broker share. It is safe for concurrent use.
type server struct {
	b       *broker.Broker
	started time.Time
	runID   string

	audience *broker.Audience[*subscriber]
	sharer   *broker.Sharer[message]

	lastID      atomic.Int64
	clients     sync.Map // from ID to *client
	subscribers [subscriptionKinds]counters
	stats       atomic.Pointer[stats] // replaced by CONFIG RESETSTAT

	scripts  script.Cache
	slowTurn chan struct{} // see awaitScriptTurn
	// These fields are guarded by the shard's lock, which a script holds from start to end.
	machine                     *script.Machine  // made for the first script
	paces                       map[string]*pace // by user
	scriptMessages, scriptStops logQuota

	seed  maphash.Seed
	names [4096]atomic.Pointer[string] // a cache of recent names; see client.str
}

// Options is the settings of one port.
type Options struct {
	// MaxScriptTime is how long a script that has written may run.
	MaxScriptTime time.Duration
}

// Open returns the function that serves a port of b, until ctx ends and its clients are answered.
// All of a broker's ports share one server. Only an adapter's Open may call it.
func Open(b *broker.Broker, opts Options) (serve func(ctx context.Context, l *broker.Listener)) {
	s, _ := broker.Shared(b, func() (*server, error) { return newServer(b), nil }) // newServer cannot fail
	return func(ctx context.Context, l *broker.Listener) {
		l.Serve(ctx, func(conn *broker.Conn) { s.serve(ctx, conn, opts) })
	}
}

func newServer(b *broker.Broker) *server {
	var id [20]byte
	rand.Read(id[:])
	s := &server{b: b, started: time.Now(), runID: hex.EncodeToString(id[:]), seed: maphash.MakeSeed()}
	s.slowTurn, s.paces = make(chan struct{}, 1), map[string]*pace{}
	s.audience, s.sharer = broker.NewAudience(s.route), broker.NewSharer[message](b)
	s.stats.Store(newStats())
	return s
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
