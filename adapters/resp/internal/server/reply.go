package server

import (
	"sync"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// reply is output on its way to a client. Entries are not copied into it: they
// are encoded from the stream's blocks as they are written, outside the broker.
type reply struct {
	protocol.Writer
	inserts  []insert
	held     int   // bytes of entries that inserts refer to
	overhead int   // bytes that the inserts themselves take
	pushed   int64 // bytes that answer no command
}

// insert is entries that belong at an offset in a reply.
type insert struct {
	offset int
	v3     bool
	single core.Entry // if it has an ordinal
	again  core.Redeliveries
	run    core.Entries
	claim  bool // each entry is followed by its idle time and delivery count
}

func (in *insert) len() int { return in.again.Len() + in.run.Len() }

// footprint is about the memory that the insert takes, beside its entries.
func (in *insert) footprint() int {
	return 128 + 64*(2*in.again.Len()+in.run.Len()/256+in.run.Size()>>14)
}

var replyPool = sync.Pool{New: func() any { return new(reply) }}

func newReply(v3 bool) *reply {
	r := replyPool.Get().(*reply)
	r.V3, r.pushed = v3, 0
	return r
}

func (r *reply) free() {
	if cap(r.Buf) <= writeSize && cap(r.inserts) <= 1024 {
		r.truncate(mark{})
		replyPool.Put(r)
	}
}

func (r *reply) size() int { return r.footprint() + r.held }

// footprint is the memory that the reply itself takes.
func (r *reply) footprint() int { return len(r.Buf) + r.overhead }

// mark is a place in a reply.
type mark struct{ bytes, inserts, held, overhead int }

func (r *reply) mark() mark { return mark{len(r.Buf), len(r.inserts), r.held, r.overhead} }

func (r *reply) truncate(to mark) {
	clear(r.inserts[to.inserts:])
	r.Buf, r.inserts, r.held, r.overhead = r.Buf[:to.bytes], r.inserts[:to.inserts], to.held, to.overhead
}

// entries writes a list of entries.
func (r *reply) entries(in insert) {
	r.Array(in.len())
	r.bare(in)
}

// bare writes entries without starting a list.
func (r *reply) bare(in insert) {
	in.offset, in.v3 = len(r.Buf), r.V3
	r.inserts = append(r.inserts, in)
	r.overhead += in.footprint()
	r.held += in.single.Size() + in.again.Size() + in.run.Size()
}

// post queues the output written so far. It is sent once the commit after is done and all earlier output is sent.
func (c *client) post(after broker.Commit) {
	if r := c.out; len(r.Buf) > 0 && !c.running {
		c.out = newReply(r.V3)
		c.put(r, after)
	}
}

func (c *client) put(r *reply, after broker.Commit) {
	c.rests = max(c.rests, after)
	c.outbox.Put(r, r.size()+64, c.rests)
}

// lateReply is a push that came in the middle of a command.
type lateReply struct {
	*reply
	after broker.Commit
}

// push posts output that answers no command, such as a published message. The sender cannot wait for room, so a
// client that is too far behind is disconnected.
func (c *client) push(after broker.Commit, write func(*reply)) {
	if c.pushed.Load() >= maxOutput {
		c.outbox.Close()
		c.conn.Drop("64 MiB of messages are waiting for it")
		return
	}
	r := c.out
	if c.running {
		r = newReply(r.V3)
		c.late = append(c.late, lateReply{r, after})
	}
	before := len(r.Buf)
	write(r)
	size := int64(len(r.Buf)-before) + 64
	r.pushed += size
	c.pushed.Add(size)
	c.post(after)
}

func (c *client) postLate() {
	for _, late := range c.late {
		c.post(0)
		c.put(late.reply, late.after)
	}
	c.late = nil
}
