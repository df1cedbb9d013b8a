package server

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// maxOutput is how many bytes of output may be queued for a client. Beyond that, its commands are paused. A client
	// is disconnected if pushed messages alone reach this size.
	maxOutput = 64 << 20
	// maxLot is the size of replies after which a pipeline releases the broker, so that other clients can run.
	maxLot = 1 << 20
	// maxTurn is the time after which a pipeline releases the broker.
	maxTurn = 2 * time.Millisecond
	// commandSlack is how much larger than an entry a command may be.
	commandSlack = 64 << 20
	// goneEvery is how often to check whether a blocked client has disconnected, while its socket is not being read.
	goneEvery = time.Second
)

type client struct {
	server  *server
	conn    *broker.Conn
	outbox  *broker.Outbox[*reply]
	resumed chan struct{} // a blocked command has been answered
	pushed  atomic.Int64  // bytes in outbox that answer no command

	tx    *broker.Tx // while one of its commands runs
	out   *reply     // written and not yet posted
	rests broker.Commit
	// A command may release the broker's lock while entries load from the disk, with its reply half written. While
	// running is set, pushes are therefore kept in late, and nobody else posts a reply or resets the client.
	running bool
	late    []lateReply

	id                    int64
	name, library, libVer string
	createdAt, activeAt   int64
	latest                *command
	replies               replyMode
	closing               bool
	refusals              int      // as a stranger
	attempt               *attempt // of the next request, or the running one

	blocked            *blockedRead
	multi              *transaction
	executing          bool // inside EXEC, where nothing blocks
	watched            map[string]watch
	watchBroken        bool
	tracking           tracking
	channels, patterns map[string]*broker.Subscription
	retained           int // bytes of the names above

	ids []core.ID // scratch
}

func (s *server) serve(ctx context.Context, conn *broker.Conn) {
	c := &client{
		server: s, conn: conn, outbox: broker.NewOutbox[*reply](s.b, maxOutput),
		resumed: make(chan struct{}, 1), out: newReply(false),
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.write()
	}()
	c.enter(func() {
		s.lastID++
		s.stats.connections++
		c.id, c.createdAt, c.activeAt = s.lastID, c.tx.Now(), c.tx.Now()
		s.clients[c.id] = c
	})
	c.read(ctx)
	c.enter(func() {
		c.reset()
		delete(s.clients, c.id)
	})
	c.outbox.Close()
	<-written
	if ctx.Err() == nil || c.stillSending() {
		conn.Linger()
	}
}

// stillSending reports whether input has arrived that was never read.
func (c *client) stillSending() bool {
	_ = c.conn.SetReadDeadline(time.Now().Add(time.Millisecond))
	n, _ := c.conn.Conn.Read(make([]byte, 1))
	return n > 0
}

// enter runs fn inside the broker and posts what it wrote. It reports whether
// the broker still takes work.
func (c *client) enter(fn func()) bool {
	_, err := c.server.b.Submit(func(tx *broker.Tx) { c.within(tx, fn) })
	return err == nil
}

// within runs fn for this client and posts what fn wrote. tx may have been started by another client.
func (c *client) within(tx *broker.Tx, fn func()) {
	outer := c.tx
	c.tx = tx
	defer func() { c.tx = outer }() // a waiter's turn may be cut short
	fn()
	c.post(tx.Commit())
}

func (c *client) read(ctx context.Context) {
	limit := c.server.b.Config().Limits.MaxEntrySize
	parser := protocol.Parser{MaxArg: max(limit, core.MaxNameSize), MaxCommand: limit + commandSlack}
	var requests []protocol.Request
	var blocked, closing bool
	var login *attempt
	run := func() {
		requests = c.runAll(requests)
		blocked, closing, login = c.blocked != nil, c.closing, c.attempt
	}
	for !closing {
		if len(requests) == 0 {
			var err error
			if requests, err = parser.Read(c); err != nil {
				return
			}
			blocked = false // runAll finds out
			continue
		}
		if blocked && !c.awaitResume(ctx) {
			return
		}
		if login != nil {
			c.makeAttempt(ctx, login)
		}
		// On shutdown, requests that were read are still answered.
		if c.outbox.WaitRoom(context.Background()) != nil || !c.enter(run) {
			return
		}
	}
}

// Read counts the input.
func (c *client) Read(p []byte) (int, error) {
	n, err := c.conn.Read(p)
	c.server.bytesIn.Add(int64(n))
	return n, err
}

// awaitResume waits until a blocked command is answered, when later requests have already been read. It reports
// whether the client is still connected.
func (c *client) awaitResume(ctx context.Context) bool {
	check := time.NewTicker(goneEvery)
	defer check.Stop()
	for {
		select {
		case <-c.resumed:
			return !c.conn.Gone()
		case <-ctx.Done():
			return false
		case <-check.C:
			if c.conn.Gone() {
				return false
			}
		}
	}
}

// runAll executes requests until one blocks or the replies are large, and
// returns the rest.
func (c *client) runAll(requests []protocol.Request) []protocol.Request {
	tx := c.tx
	c.activeAt = tx.Now()
	clock, began := clock{stats: &c.server.stats}, time.Now()
	for n := 1; len(requests) > 0 && c.blocked == nil && !c.closing && c.out.size() < maxLot; n++ {
		if n%8 == 0 && time.Since(began) > maxTurn || c.awaitsLogin(requests[0].Args) {
			break
		}
		c.running = true
		c.run(&requests[0], &clock)
		c.attempt = nil
		c.running, requests, c.rests = false, requests[1:], max(c.rests, tx.Commit())
		c.postLate()
		tx.Step()
	}
	clock.switchTo(nil)
	return requests
}

// reset returns the client to how it connected.
func (c *client) reset() {
	c.cancelBlock()
	c.unwatch()
	c.stopTracking()
	c.unsubscribeAll()
	c.multi, c.replies, c.name, c.out.V3 = nil, replyOn, "", false
}

// maxRetained bounds the names that one client subscribes to, watches or tracks.
// Each counts as its length and nameOverhead.
const (
	maxRetained  = 64 << 20
	nameOverhead = 256

	errRetained = failure("ERR this connection has reached its limit of 64 MiB of subscriptions and watched keys")
)

// retain accounts for a name that the client wants kept, if there is room.
func (c *client) retain(name string) bool {
	if c.retained+len(name)+nameOverhead > maxRetained {
		return false
	}
	c.retained += len(name) + nameOverhead
	return true
}

func (c *client) letGo(name string) { c.retained -= len(name) + nameOverhead }
