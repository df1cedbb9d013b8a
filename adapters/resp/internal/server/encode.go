package server

import (
	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// Encode implements [broker.Protocol]. It copies a reply to the output, and encodes its entries in their places.
func (c *client) Encode(out *broker.Output, item **reply) {
	r, done := *item, 0
	for i := range r.inserts {
		in := &r.inserts[i]
		out.Append(r.Buf[done:in.offset])
		done = in.offset
		c.encodeEntries(out, in)
	}
	out.Append(r.Buf[done:])
	r.free()
}

func (c *client) encodeEntries(out *broker.Output, in *insert) {
	w := protocol.Writer{V3: in.v3}
	left := in.len()
	if !in.run.InMemory() || !in.again.InMemory() {
		c.conn.WillWaitToWrite()
	}
	encode := func(e core.Redelivery, err error) (more bool) {
		if err != nil {
			c.encodeUnreadable(out, left, err)
			return false
		}
		w.Buf = out.Buf
		if in.claim {
			w.Entry(e.Entry, 2).Int(e.Idle).Int(e.Deliveries)
		} else {
			w.Entry(e.Entry, 0)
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

// encodeUnreadable completes a list whose length has already been sent. It writes an error for each missing entry.
func (c *client) encodeUnreadable(out *broker.Output, entries int, err error) {
	c.server.b.Logger().Error("entries cannot be read; see weir verify", "error", err)
	out.Append(new(protocol.Writer).Error("ERR " + err.Error()).Buf)
	for ; entries > 1 && out.Spill(); entries-- {
		out.Buf = append(out.Buf, "-ERR not read\r\n"...)
	}
}
