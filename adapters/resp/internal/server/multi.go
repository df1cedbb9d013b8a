package server

import (
	"cmp"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// maxQueued and maxQueuedBytes bound a transaction. Each argument counts as
	// its length and argOverhead.
	maxQueued      = 1_000_000
	maxQueuedBytes = 512 << 20
	argOverhead    = 24
	// maxExecReply is the size of an EXEC's reply, entries aside, past which the
	// rest of its commands are answered with errors. Those that write still run.
	maxExecReply = 128 << 20
)

type transaction struct {
	queue   []queued
	bytes   int
	spoiled bool
}

type queued struct {
	cmd  *command
	args [][]byte
}

func (t *transaction) spoil() { *t = transaction{spoiled: true} }

func multi(c *client, _ [][]byte) error {
	if c.multi != nil {
		return failure("ERR MULTI calls can not be nested")
	}
	c.multi = &transaction{}
	c.out.OK()
	return nil
}

func (c *client) enqueue(cmd *command, args [][]byte) {
	t, size := c.multi, 0
	for _, arg := range args {
		size += len(arg)
	}
	if t.bytes += size + argOverhead*len(args); len(t.queue) == maxQueued || t.bytes > maxQueuedBytes {
		c.reject(cmd, failf("ERR the transaction is too large: the limits are %d commands and %d MiB", maxQueued, maxQueuedBytes>>20))
		return
	}
	if c.out.Status("QUEUED"); t.spoiled {
		t.bytes = 0
		return
	}
	kept, all := make([][]byte, len(args)), make([]byte, 0, size)
	for i, arg := range args {
		all = append(all, arg...)
		kept[i] = all[len(all)-len(arg) : len(all) : len(all)]
	}
	t.queue = append(t.queue, queued{cmd, kept})
}

func exec(c *client, _ [][]byte) error {
	t := c.multi
	if t == nil {
		return failure("ERR EXEC without MULTI")
	}
	c.executing = true
	defer func() { c.executing = false }()
	c.tx.Prefetch(len(t.queue), func(i int) { c.rehearse(t.queue[i]) })
	intact := c.watchIntact()
	if c.discard(); t.spoiled {
		return failure("EXECABORT Transaction discarded because of previous errors.")
	}
	if !intact {
		c.out.NullArray()
		return nil
	}
	c.out.Array(len(t.queue))
	for _, q := range t.queue {
		c.callQueued(q)
	}
	return nil
}

// rehearse runs a command only to learn which entries it needs from the disk. It skips all but stream commands,
// since the others need no entries and may change the connection's state.
func (c *client) rehearse(q queued) {
	if q.cmd.group == "stream" {
		defer c.out.truncate(c.out.mark())
		_ = q.cmd.run(c, q.args)
	}
}

func (c *client) callQueued(q queued) {
	start, full := c.out.mark(), c.out.footprint() > maxExecReply
	switch err := cmp.Or(c.tx.Room(), c.authorize(q.cmd, q.args)); { // a reload may have come since it was queued
	case err != nil:
		c.reject(q.cmd, err)
	case !full:
		c.call(q.cmd, q.args)
	case q.cmd.flags&write == 0 && q.cmd.group != "pubsub" || q.cmd.flags&blocking != 0:
		c.reject(q.cmd, failure("ERR not run: the transaction's reply is too large"))
	default:
		// A short answer costs no more than an error would.
		if c.call(q.cmd, q.args); c.out.footprint() > start.bytes+start.overhead+128 {
			c.out.truncate(start)
			c.server.stats.of(q.cmd).failed++
			c.fail(failure("ERR the command ran, but the transaction's reply is too large to hold its answer"))
		}
	}
}

func discard(c *client, _ [][]byte) error {
	if c.multi == nil {
		return failure("ERR DISCARD without MULTI")
	}
	c.discard()
	c.out.OK()
	return nil
}

func (c *client) discard() {
	c.multi = nil
	c.unwatch()
}

type watch struct {
	waiter *broker.Waiter
	number uint64 // of the stream
}

func watchKeys(c *client, args [][]byte) error {
	if c.multi != nil {
		return failure("ERR WATCH inside MULTI is not allowed")
	}
	if c.watched == nil {
		c.watched = map[string]watch{}
	}
	for _, key := range args[1:] {
		stream := c.str(key)
		if _, ok := c.watched[stream]; ok {
			continue
		}
		if !c.retain(stream) {
			return errRetained
		}
		info, _ := c.tx.Stream(stream) // a missing stream has the number 0
		waiter := c.tx.Wait(broker.WaitOptions{Streams: []string{stream}, On: core.ChangedStream}, func(*broker.Tx) bool {
			c.watchBroken = true
			return true
		})
		c.watched[stream] = watch{waiter, info.Number}
	}
	c.out.OK()
	return nil
}

// watchIntact reports whether no watched stream has changed. It looks up every one, for two reasons: that notices
// a stream which has just expired, and it makes the reply wait for the commit of the change that broke the watch.
func (c *client) watchIntact() bool {
	intact := !c.watchBroken
	for stream, w := range c.watched {
		if info, _ := c.tx.Stream(stream); info.Number != w.number {
			intact = false
		}
	}
	return intact
}

func unwatch(c *client, _ [][]byte) error {
	c.unwatch()
	c.out.OK()
	return nil
}

func (c *client) unwatch() {
	for stream, w := range c.watched {
		c.tx.Cancel(w.waiter)
		c.letGo(stream)
	}
	c.watched, c.watchBroken = nil, false
}
