package server

import (
	"log/slog"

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
		c.encoder.encode(out, in)
	}
	out.Append(r.Buf[done:])
	r.free()
}

// encoder writes entries to a client's output. During encode, its Writer appends to the output's buffer.
type encoder struct {
	protocol.Writer
	out    *broker.Output
	logger *slog.Logger
}

func (e *encoder) encode(out *broker.Output, in *insert) {
	e.out, e.Buf, e.V3 = out, out.Buf, in.v3
	e.writeEntries(in)
	out.Buf, e.Buf = e.Buf, nil
}

// spill sends the buffer if it is large, and reports whether the client can still be written to.
func (e *encoder) spill() bool {
	e.out.Buf = e.Buf
	ok := e.out.Spill()
	e.Buf = e.out.Buf
	return ok
}

func (e *encoder) writeEntries(in *insert) {
	if in.single.Ordinal != 0 {
		e.writeEntry(core.Redelivery{Entry: in.single}, false)
	}
	left := in.len()
	write := func(entry core.Redelivery, err error) bool {
		if err != nil {
			e.writeUnreadable(left, err)
			return false
		}
		left--
		return e.writeEntry(entry, in.claim)
	}
	for entry, err := range in.again.All() {
		if !write(entry, err) {
			return
		}
	}
	for entry, err := range in.run.All() {
		if !write(core.Redelivery{Entry: entry}, err) {
			return
		}
	}
}

// writeUnreadable completes a list whose length has already been sent. It writes an error for each missing entry.
func (e *encoder) writeUnreadable(entries int, err error) {
	e.logger.Error("entries cannot be read; see weir verify", "error", err)
	e.Error("ERR " + err.Error())
	for ; entries > 1 && e.spill(); entries-- {
		e.Error("ERR not read")
	}
}

func (e *encoder) writeEntry(entry core.Redelivery, claim bool) bool {
	if claim {
		e.Entry(entry.Entry, 2).Int(entry.Idle).Int(entry.Deliveries)
	} else {
		e.Entry(entry.Entry, 0)
	}
	return e.spill()
}
