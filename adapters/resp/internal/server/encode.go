package server

import (
	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// Encode implements [broker.Protocol].
func (c *client) Encode(out *broker.Output, item **reply) {
	if r := *item; r.via != nil {
		encodeMessages(out, r)
	} else {
		c.encodeReply(out, r)
		r.free()
	}
}

// encodeReply copies a reply to the output, and encodes its inserts in their places.
func (c *client) encodeReply(out *broker.Output, r *reply) {
	done := 0
	for i := range r.inserts {
		in := &r.inserts[i]
		out.Append(r.Buf[done:in.offset])
		if done = in.offset; in.value != nil {
			in.value.encode(out, in.v3)
		} else {
			c.encodeEntries(out, in)
		}
	}
	out.Append(r.Buf[done:])
}

func (c *client) encodeEntries(out *broker.Output, in *insert) {
	w := protocol.Writer{V3: in.v3}
	left, extra := in.len(), 0
	if in.claim {
		extra = 2
	}
	if (!in.run.InMemory() || !in.again.InMemory()) && !out.Gathers() {
		c.conn.WillWaitToWrite()
	}
	encode := func(e core.Redelivery, err error) (more bool) {
		if err != nil {
			c.encodeUnreadable(out, left, err)
			return false
		}
		if w.Buf = out.Buf; e.Size() < largeEntry || out.Gathers() {
			w.Entry(e.Entry, extra)
		} else {
			out.Buf = w.Array(2 + extra).ID(e.ID).Array(2 * e.Len()).Buf
			c.encodeLargeFields(out, e.Entry)
			w.Buf = out.Buf
		}
		if in.claim {
			w.Int(e.Idle).Int(e.Deliveries)
		}
		out.Buf = w.Buf
		left--
		return out.Spill()
	}
	if in.single.Ordinal != 0 {
		encode(core.Redelivery{Entry: in.single}, nil)
	}
	for e, err := range in.again.All() {
		if !encode(e, err) {
			return
		}
	}
	for e, err := range in.run.All() {
		if !encode(core.Redelivery{Entry: e}, err) {
			return
		}
	}
}

// largeEntry is the size from which an entry is written from its block, without a copy for each client.
const largeEntry = 128 << 10

func (c *client) encodeLargeFields(out *broker.Output, e core.Entry) {
	defer broker.HoldEntries(c.conn, e)() // it may have come from the disk
	for name, value := range e.Fields() {
		encodeBulk(out, name)
		encodeBulk(out, value)
		out.Spill()
	}
}

func encodeBulk(out *broker.Output, p []byte) {
	w := protocol.Writer{Buf: out.Buf}
	out.Buf = w.BulkHeader(len(p)).Buf
	out.Append(p)
	out.Buf = append(out.Buf, '\r', '\n')
}

// encodeUnreadable completes a list whose length has already been sent. It writes an error for each missing entry.
func (c *client) encodeUnreadable(out *broker.Output, entries int, err error) {
	c.server.b.Logger().Error("entries cannot be read; see weir verify", "error", err)
	out.Append(new(protocol.Writer).Error("ERR " + err.Error()).Buf)
	for ; entries > 1 && out.Spill(); entries-- {
		out.Buf = append(out.Buf, "-ERR not read\r\n"...)
	}
}
