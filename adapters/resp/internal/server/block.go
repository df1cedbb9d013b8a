package server

import (
	"math"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// blockedRead is a read that waits for entries.
type blockedRead struct {
	cmd     *command // which call sets
	request readRequest
	silent  bool // CLIENT REPLY has turned its answer off
	waiter  *broker.Waiter
	timeout *time.Timer // set once, so that losing a wake-up does not restart it
	claim   *time.Timer // for when a pending entry will have been idle long enough
}

func (c *client) block(r readRequest, claimableAt int64) {
	b := &blockedRead{request: r, silent: c.replies != replyOn}
	b.request.opts.Retry = true
	b.request.opts.Present = func() bool { return !c.conn.Gone() }
	opts := broker.WaitOptions{Streams: make([]string, len(r.sources)), On: core.ChangedGroup}
	for i, s := range r.sources {
		opts.Streams[i] = s.stream
	}
	if r.grouped {
		opts.Reader = &broker.Reader{Group: r.group, Consumer: r.consumer}
	}
	if r.opts.Claim {
		opts.On = core.ChangedPending
	}
	c.blocked = b
	b.waiter = c.tx.Wait(opts, func(tx *broker.Tx) bool {
		c.within(tx, c.retry)
		return c.blocked == nil
	})
	if r.timeout > 0 {
		b.timeout = c.whileBlocked(r.timeout, c.timeOut)
	}
	c.retryAt(claimableAt)
}

// whileBlocked runs fn after that many milliseconds, if the client is then still
// blocked on the same read.
func (c *client) whileBlocked(ms int64, fn func()) *time.Timer {
	b := c.blocked
	return time.AfterFunc(time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond)))*time.Millisecond, func() {
		c.enter(func() {
			if c.blocked == b {
				fn()
			}
		})
	})
}

func (c *client) retryAt(at int64) {
	b := c.blocked
	if stop(b.claim); at != 0 {
		b.claim = c.whileBlocked(at-c.tx.Now(), func() { c.tx.Wake(b.waiter) })
	}
}

func stop(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}

func (c *client) retry() {
	r, start := &c.blocked.request, c.out.mark()
	for _, s := range r.sources {
		if err := c.checkSource(r, s.stream); err != nil {
			c.unblock(err)
			return
		}
	}
	answered, claimableAt, err := c.tryRead(r)
	if !answered && err == nil {
		c.retryAt(claimableAt)
		return
	}
	if c.blocked.silent {
		c.out.truncate(start)
	}
	c.unblock(err)
}

// timeOut ends the blocked read with nothing.
func (c *client) timeOut() {
	if !c.blocked.silent {
		c.out.NullArray()
	}
	c.unblock(nil)
}

// unblock counts the blocked read as a call, answers it with err if there is one, and lets
// the client's next command run.
func (c *client) unblock(err error) {
	stats, start := c.server.stats.of(c.blocked.cmd), c.out.mark()
	if stats.calls++; err != nil {
		stats.failed++
		c.fail(err)
	}
	if c.blocked.silent {
		c.out.truncate(start)
	}
	c.cancelBlock()
	select {
	case c.resumed <- struct{}{}:
	default:
	}
}

func (c *client) cancelBlock() {
	if b := c.blocked; b != nil {
		c.tx.Cancel(b.waiter)
		stop(b.timeout)
		stop(b.claim)
		c.blocked = nil
	}
}
