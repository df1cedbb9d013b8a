package server

import "cmp"

const (
	// maxQueued and maxQueuedBytes bound a transaction. Each argument counts as
	// its length and argOverhead.
	maxQueued      = 1_000_000
	maxQueuedBytes = 512 << 20
	argOverhead    = 24
	// maxExecReply is the size of an EXEC's reply, not counting entries, at which its remaining commands are answered
	// with errors. Commands that write still run.
	maxExecReply = 128 << 20
)

type transaction struct {
	queue   []queued
	bytes   int
	aborted bool // a command was refused, so EXEC will fail
}

type queued struct {
	cmd  *command
	args [][]byte
}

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
	t.bytes += size + argOverhead*len(args)
	if len(t.queue) == maxQueued || t.bytes > maxQueuedBytes {
		c.reject(cmd, failf("ERR the transaction is too large: the limits are %d commands and %d MiB", maxQueued, maxQueuedBytes>>20))
		return
	}
	c.out.Status("QUEUED")
	if t.aborted {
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
	c.tx.Prefetch(len(t.queue), func(i int) { c.dryRun(t.queue[i]) })
	intact := c.watchIntact()
	c.discard()
	if t.aborted {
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

// dryRun runs a command only to learn which entries it needs from the disk. It skips all but stream commands,
// since the others need no entries and may change the connection's state.
func (c *client) dryRun(q queued) {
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
		c.call(q.cmd, q.args)
		if c.out.footprint() > start.bytes+start.overhead+128 {
			c.out.truncate(start)
			c.server.statsOf(q.cmd).failed.Add(1)
			c.server.fail(c.out, failure("ERR the command ran, but the transaction's reply is too large to hold its answer"))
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
