package server

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// maxOutput is how many bytes of replies may be queued for a client before its commands pause. A client is
	// disconnected if its pushed messages reach the same size.
	maxOutput = 64 << 20
	tooSlow   = "64 MiB of messages are waiting for it"
	// maxUnqueued is the size at which a pipeline's replies are queued, and the shard is released for other clients.
	maxUnqueued = 1 << 20
	// commandSlack is how much larger than an entry a command may be.
	commandSlack = 64 << 20
)

func (s *server) serve(ctx context.Context, conn *broker.Conn, opts Options) {
	limit, now := s.b.Config().Limits.MaxEntrySize, time.Now()
	c := &client{
		server: s, ctx: ctx, conn: conn, id: s.lastID.Add(1), createdAt: now, resumed: make(chan struct{}, 1),
		parser: protocol.Parser{MaxArg: max(limit, core.MaxNameSize), MaxCommand: limit + commandSlack},
		out:    newReply(false), clock: commandClock{since: now}, scripting: scripting{limits: scriptLimits(opts.MaxScriptTime, limit)},
	}
	c.pump = broker.NewPump[*reply](s.b, conn, broker.PumpOptions{
		Stream: countingConn{conn, s}, Limit: maxOutput, MaxPushed: maxOutput, TooSlow: tooSlow, Polled: true,
	})
	c.summary = c.summarize()
	s.stats.Load().connections.Add(1)
	s.clients.Store(c.id, c)
	_ = c.pump.Run(ctx, c) // the client has been told of any error that concerns it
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

// Read implements [broker.Protocol].
func (c *client) Read(in *broker.Input) (err error) {
	c.requests, err = c.parser.Read(in)
	if c.waiting && len(c.resumed) > 0 { // these requests came after the answer, so they do not wait
		<-c.resumed
		c.waiting = false
	}
	return err
}

// Prepare implements [broker.Protocol]. It runs the local commands at the front of the queue. If a command for Run
// follows, their replies are queued together with that command's, so that they share one write.
func (c *client) Prepare(ctx context.Context) (ready bool, _ error) {
	if len(c.requests) == 0 && !c.closing.Load() {
		return false, nil
	} else if c.waiting && !c.awaitResume() {
		return false, net.ErrClosed
	}
	for len(c.requests) > 0 && !c.closing.Load() {
		cmd, err := c.find(&c.requests[0])
		if c.needsTx(cmd) {
			c.switchClock(nil)
			return true, nil
		} else if c.runsNow(cmd) && cmd.flags&(logsIn|waits) != 0 {
			c.queueReplies()
		}
		c.runNext(cmd, err)
		if c.out.size() >= maxUnqueued {
			c.switchClock(nil)
			c.queueReplies()
			c.conn.WillWait()
			if err := c.pump.WaitRoom(context.WithoutCancel(ctx)); err != nil {
				return false, err
			}
		}
	}
	c.switchClock(nil)
	c.queueReplies()
	if c.closing.Load() {
		return false, net.ErrClosed
	}
	return false, nil
}

// Run implements [broker.Protocol]. It runs local commands too, because leaving the Tx for each would slow down a
// mixed pipeline. Only a login or a wait for followers is left for Prepare.
func (c *client) Run(tx *broker.Tx) error {
	c.tx, c.scripting.yield = tx, false
	for len(c.requests) > 0 && !c.waiting && !c.closing.Load() && c.out.size() < maxUnqueued && !c.scripting.yield && !tx.ShouldYield() {
		cmd, err := c.find(&c.requests[0])
		if c.runsNow(cmd) && cmd.flags&(logsIn|waits) != 0 {
			break
		}
		usesTx := c.needsTx(cmd)
		c.runNext(cmd, err)
		if !usesTx {
			continue
		}
		if c.subscriptionCount() > 0 {
			c.holdPushes() // the client's own messages follow the reply
		}
		c.needs = max(c.needs, tx.Commit())
		if c.waiting || c.tracking.used || c.subscriptionCount() > 0 {
			c.queueReplies() // from the end of this step, other output can be queued, and it must follow this reply
		}
		tx.Step()
	}
	c.tx = nil
	c.switchClock(nil)
	c.queueReplies()
	return nil
}

// End implements [broker.Protocol].
func (c *client) End(cause error) {
	if b := c.blockedRead(); b != nil {
		c.inTx(func() { b.cancel(c.tx) })
	}
	if errors.Is(cause, broker.ErrNoMemory) {
		c.out.Error("OOM " + cause.Error())
		c.queueReplies()
	}
	c.reset()
	c.server.clients.Delete(c.id)
}

// queueReplies queues the replies written so far, and shows the client's present state to other clients.
func (c *client) queueReplies() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.summary = c.summarize()
	if r := c.out; len(r.Buf) > 0 || len(r.inserts) > 0 {
		c.out = newReply(r.V3)
		c.pump.Add(r, r.cost(), c.needs)
	}
	if r := c.held; r != nil && len(r.Buf) > 0 {
		c.queuePush(r, c.needs)
	} else if r != nil {
		r.free()
	}
	c.held = nil
}

// holdPushes keeps pushes back until the next queueReplies.
func (c *client) holdPushes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = newReply(c.out.V3)
}

// push queues output that answers no command, such as a published message. Any goroutine may call it. write gets a
// reply in the protocol version that the client will expect at that place in its output.
func (c *client) push(after broker.Commit, write func(*reply)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pushLocked(after, write)
}

func (c *client) pushLocked(after broker.Commit, write func(*reply)) {
	switch {
	case c.held == nil:
		r := newReply(c.summary.v3)
		write(r)
		c.queuePush(r, after)
	case c.held.size() < maxOutput:
		write(c.held)
	default:
		c.closing.Store(true)
		c.conn.Drop(tooSlow)
	}
}

func (c *client) queuePush(r *reply, after broker.Commit) {
	if c.pump.Push(r, r.size()+replyOverhead, after) {
		c.closing.Store(true)
	}
}
