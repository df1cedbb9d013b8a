package server

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	// maxQueued and maxQueuedBytes bound a transaction. Each argument counts as
	// its length and argOverhead.
	maxQueued      = 1_000_000
	maxQueuedBytes = 512 << 20
	argOverhead    = 24
	// maxExecReply is the size of an EXEC's reply, not counting entries, at which its remaining commands are answered
	// with errors. Commands that write still run.
	maxExecReply = 128 << 20
	// effectOverhead is about the most that the log takes for a command beyond its arguments: an ID, and a trim.
	effectOverhead = 40
	// usualReply is the bytes that an EXEC sets aside for each reply, which is enough for an ID.
	usualReply = 26
)

type transaction struct {
	queue   []queued
	bytes   int
	logged  int  // about the most bytes that the commands add to the log
	aborted bool // a command was refused, so EXEC will fail
	guard   guard
	scripts queuedScripts
	args    [][]byte // scratch of unpack
}

type queued struct {
	cmd *command
	// packed has the arguments, each after its length as a uvarint. A slice for each would take more than a short one's bytes.
	packed []byte
}

// unpack returns a queued command with its arguments. The list is valid until the next call.
func (t *transaction) unpack(i int) (*command, [][]byte) {
	t.args = t.args[:0]
	for rest := t.queue[i].packed; len(rest) > 0; {
		size, start := binary.Uvarint(rest)
		end := start + int(size)
		t.args, rest = append(t.args, rest[start:end:end]), rest[end:]
	}
	return t.queue[i].cmd, t.args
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
	var length [binary.MaxVarintLen64]byte
	for _, arg := range args {
		t.bytes += len(arg) + argOverhead
		size += len(arg) + binary.PutUvarint(length[:], uint64(len(arg)))
	}
	if cmd.group == "scripting" && !t.aborted {
		t.bytes += c.queueScript(cmd, args)
	}
	if len(t.queue) == maxQueued || t.bytes > maxQueuedBytes {
		c.reject(cmd, failf("ERR the transaction is too large: the limits are %d commands and %d MiB", maxQueued, maxQueuedBytes>>20))
		return
	}
	c.out.Status("QUEUED")
	if t.aborted {
		t.bytes = 0
		return
	}
	packed := make([]byte, 0, size)
	for _, arg := range args {
		packed = append(binary.AppendUvarint(packed, uint64(len(arg))), arg...)
	}
	t.queue = append(t.queue, queued{cmd, packed})
	t.guard.add(cmd)
	if cmd.flags&readOnly == 0 {
		t.logged += size + effectOverhead
	}
}

func exec(c *client, _ [][]byte) error {
	t := c.multi
	if t == nil {
		return failure("ERR EXEC without MULTI")
	}
	if runs := t.scripts.runs; runs != nil {
		turn, err := c.awaitScriptTurn(c.server.anySlow(runs))
		if err != nil {
			c.discard()
			return execAbort(err)
		}
		defer turn.end()
	}
	c.executing, c.scripting.queued = true, &t.scripts
	defer func() { c.executing, c.scripting.queued = false, nil }()
	c.tx.Prefetch(len(t.queue), func(i int) { c.dryRun(t.unpack(i)) })
	intact := c.watchIntact()
	c.discard()
	if t.aborted {
		return failure("EXECABORT Transaction discarded because of previous errors.")
	}
	if !intact {
		c.out.NullArray()
		return nil
	} else if err := c.admitTransaction(t); err != nil {
		return execAbort(err)
	}
	c.out.Array(len(t.queue))
	c.out.Buf = slices.Grow(c.out.Buf, usualReply*len(t.queue))
	c.tx.Reserve(t.logged)
	var garbage garbageMeter
	for i := range t.queue {
		cmd, args := t.unpack(i)
		t.guard.note(cmd, c.callQueued(cmd, args, t.guard.allows(cmd)))
		size := len(t.queue[i].packed)
		t.queue[i].packed = nil
		garbage.add(size)
	}
	return nil
}

// dryRun runs a command only to learn which entries it needs from the disk. It skips all but stream commands,
// since the others need no entries and may change the connection's state.
func (c *client) dryRun(cmd *command, args [][]byte) {
	if cmd.group == "stream" {
		defer c.out.truncate(c.out.mark())
		_ = cmd.run(c, args)
	}
}

// callQueued is call for a command of a transaction. If there is a reason against it, the command does not run.
func (c *client) callQueued(cmd *command, args [][]byte, against error) (failed error) {
	start, full := c.out.mark(), c.out.footprint() > maxExecReply
	switch failed = cmp.Or(against, c.tx.Room(), c.authorize(cmd, args)); { // a reload may have come since it was queued
	case failed != nil:
		c.reject(cmd, failed)
	case !full:
		failed = c.call(cmd, args)
	case cmd.flags&write == 0 && cmd.group != "pubsub" || cmd.flags&blocking != 0:
		c.reject(cmd, failure("ERR not run: the transaction's reply is too large"))
	default:
		// A short answer costs no more than an error would.
		failed = c.call(cmd, args)
		if c.out.footprint() > start.bytes+start.overhead+128 {
			c.out.truncate(start)
			c.server.statsOf(cmd).failed.Add(1)
			c.server.fail(c.out, failure("ERR the command ran, but the transaction's reply is too large to hold its answer"))
		}
	}
	return failed
}

func execAbort(cause error) error {
	return failure("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(errorText(cause), "ERR "))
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
