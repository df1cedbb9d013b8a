package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// client is one connection. Its fields belong to the reading goroutine, unless their comment says otherwise.
type client struct {
	// These fields never change.
	server    *server
	ctx       context.Context // ends when the adapter stops
	conn      *broker.Conn
	pump      *broker.Pump[*reply]
	id        int64
	createdAt time.Time
	resumed   chan struct{} // signals that the blocked read has ended

	parser   protocol.Parser
	requests []protocol.Request // read and not yet run
	tx       *broker.Tx         // nil outside a transaction
	out      *reply             // written and not yet queued
	needs    broker.Commit      // what the commands so far depend on, including those without a reply
	clock    commandClock
	ids      []core.ID // scratch

	labels
	latest        *command
	replies       replyMode
	refusals      int  // requests that were refused before a login
	waiting       bool // a read has blocked, and its signal has not been taken from resumed
	multi         *transaction
	executing     bool // inside EXEC or a script, where nothing blocks or releases the shard
	scripting     scripting
	watched       map[string]watch
	tracking      tracking
	subscriptions [subscriptionKinds]map[string]*broker.Subscription

	// Any goroutine may use these fields.
	closing     atomic.Bool // no further request may run
	watchBroken atomic.Bool
	tracked     sync.Map     // from the name of a tracked stream to its *broker.Waiter
	retained    atomic.Int64 // see retain

	mu      sync.Mutex // guards the fields below, and is held while output is queued
	summary summary    // the client's state as of its last queued reply
	held    *reply     // see holdPushes
	blocked *blockedRead
}

// labels is what a client has said about itself.
type labels struct{ name, library, libVer string }

// inTx runs fn with c.tx set. It starts a transaction unless one is running. If the shard has stopped, fn does not run.
func (c *client) inTx(fn func()) {
	if c.tx != nil {
		fn()
		return
	}
	_, _ = c.pump.Broker.Submit(func(tx *broker.Tx) {
		c.tx = tx
		fn()
		c.tx = nil
	})
}

// reset puts the client in the state of a new connection, except for its login.
func (c *client) reset() {
	if c.retained.Load() > 0 {
		c.inTx(func() {
			c.unwatch()
			c.unsubscribeAll()
		})
	}
	c.stopTracking()
	c.multi, c.replies, c.name, c.out.V3 = nil, replyOn, "", false
}

const (
	// maxRetained bounds the names that one client subscribes to, watches or tracks. Each counts as its length plus
	// nameOverhead.
	maxRetained  = 64 << 20
	nameOverhead = 256

	errRetained = failure("ERR this connection has reached its limit of 64 MiB of subscriptions and watched keys")
)

// retain counts a name towards maxRetained, or reports false if there is no room for it.
func (c *client) retain(name string) bool {
	if c.retained.Add(int64(len(name)+nameOverhead)) > maxRetained {
		c.release(name)
		return false
	}
	return true
}

// release undoes retain.
func (c *client) release(name string) { c.retained.Add(-int64(len(name) + nameOverhead)) }
