package server

import (
	"math"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// blockedRead is a command that waits for entries, or for the members of a sorted set. It is guarded by the shard's lock. Its methods run on other
// goroutines than the client's, so they use only those fields of the client that any goroutine may.
type blockedRead struct {
	client  *client
	cmd     *command
	request readRequest // if it waits for entries
	out     *reply
	silent  bool          // CLIENT REPLY has turned its answer off
	needs   broker.Commit // what the client's commands so far depend on

	waiter  *broker.Waiter
	timeout *broker.Timer // set once, so that a wake-up that finds nothing does not restart it
	claim   *broker.Timer // for when a pending entry will have been idle long enough
}

// block makes the running read of entries wait.
func (c *client) block(r readRequest, claimableAt int64) {
	b := c.newBlocked()
	b.request = r
	b.request.opts.Retry, b.request.opts.Present = true, c.present
	opts := broker.WaitOptions{Streams: make([]string, len(r.sources)), On: core.ChangedStream}
	for i, s := range r.sources {
		opts.Streams[i] = s.stream
	}
	if r.grouped {
		opts.Reader = &broker.Reader{Group: r.group, Consumer: r.consumer}
		opts.NoAck, opts.Claim, opts.MinIdle = r.opts.NoAck, r.opts.Claim, r.opts.MinIdle
	}
	b.start(opts, r.timeout, b.retry)
	b.retryAt(c.tx, claimableAt)
}

// present reports whether the client can still be answered. Any goroutine may call it.
func (c *client) present() bool { return !c.closing.Load() && !c.conn.Gone() }

func (c *client) newBlocked() *blockedRead {
	return &blockedRead{client: c, cmd: c.latest, out: newReply(c.out.V3), silent: c.replies != replyOn, needs: max(c.needs, c.tx.Commit())}
}

// start makes the running command wait, for ever if the timeout is 0. The client's later commands wait behind it.
func (b *blockedRead) start(opts broker.WaitOptions, timeout int64, retry func(*broker.Tx) (done bool)) {
	c := b.client
	b.waiter = c.tx.Wait(opts, retry)
	if timeout > 0 {
		start := time.Now().UnixMilli() + 1 // rounded up, so that the read does not time out early
		b.timeout = c.tx.Schedule(start+min(timeout, math.MaxInt64-start), b.timeOut)
	}
	c.waiting = true
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocked = b
}

// blockedRead returns the read that the client is blocked on, or nil. Any goroutine may call it.
func (c *client) blockedRead() *blockedRead {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocked
}

// retryAt replaces the time of the next retry. A time of 0 means that only a change causes one.
func (b *blockedRead) retryAt(tx *broker.Tx, at int64) {
	tx.Unschedule(b.claim)
	if at != 0 {
		b.claim = tx.Schedule(at, func(tx *broker.Tx) { tx.Wake(b.waiter) })
	}
}

func (b *blockedRead) retry(tx *broker.Tx) (done bool) {
	r := &b.request
	for _, s := range r.sources {
		if err := r.checkGroup(tx, s.stream); err != nil {
			b.finish(tx, err)
			return true
		}
	}
	answered, claimableAt, err := r.try(tx, b.out)
	if !answered && err == nil {
		b.retryAt(tx, claimableAt)
		return false
	}
	b.finish(tx, err)
	return true
}

func (b *blockedRead) timeOut(tx *broker.Tx) {
	b.out.NullArray()
	b.finish(tx, nil)
}

// finish sends the reply that has been written, or err if there is one. It then lets the client's next command run.
func (b *blockedRead) finish(tx *broker.Tx, err error) {
	b.cancel(tx)
	c, after := b.client, max(b.needs, tx.Commit())
	c.server.statsOf(b.cmd).calls.Add(1)
	if err != nil {
		c.server.statsOf(b.cmd).failed.Add(1)
		c.server.fail(b.out, err)
	}
	if b.silent {
		b.out.truncate(mark{}) // it is still queued, so that later replies wait for its commit
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocked = nil
	c.resume() // the next reply cannot be queued first, because queueReplies takes c.mu
	c.pump.Add(b.out, b.out.cost(), after)
}

func (b *blockedRead) cancel(tx *broker.Tx) {
	tx.Cancel(b.waiter)
	tx.Unschedule(b.timeout)
	tx.Unschedule(b.claim)
}

// resume wakes awaitResume. Any goroutine may call it.
func (c *client) resume() {
	select {
	case c.resumed <- struct{}{}:
	default:
	}
}

// awaitResume waits until the blocked read has ended, and reports whether the client is still connected. The socket
// is not being read meanwhile, so it is polled each second.
func (c *client) awaitResume() bool {
	reading := &c.conn.Account().Reading
	reading.Begin(time.Now()) // the client decides how long the requests behind the read stay in memory
	defer reading.Reset()
	c.conn.WillWait()
	poll := time.NewTicker(time.Second)
	defer poll.Stop()
	for {
		select {
		case <-c.resumed:
			c.waiting = false
			return !c.conn.Gone()
		case <-c.ctx.Done():
			return false
		case <-c.conn.Account().Done():
			return false
		case <-poll.C:
			if c.conn.Gone() {
				return false
			}
		}
	}
}
