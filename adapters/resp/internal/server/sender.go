package server

import (
	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/core"
)

// writeSize is about the most that is written to a socket at once.
const writeSize = 128 << 10

// write is the goroutine that sends replies.
func (c *client) write() {
	s := sender{client: c}
	for batch := range c.outbox.Batches() {
		for _, r := range batch {
			s.send(r)
			c.pushed.Add(-r.pushed)
			r.free()
		}
		if s.flush(); s.failed {
			_ = c.conn.Close() // so that the reader ends too
			return
		}
		if cap(s.Buf) > 2*writeSize {
			s.Buf = nil
		}
	}
}

type sender struct {
	protocol.Writer
	client *client
	failed bool
}

func (s *sender) flush() {
	if !s.failed && len(s.Buf) > 0 {
		n, err := s.client.conn.Write(s.Buf)
		s.client.server.bytesOut.Add(int64(n))
		s.failed = err != nil
	}
	s.Buf = s.Buf[:0]
}

// spill flushes a full buffer, and reports whether the client is still there.
func (s *sender) spill() bool {
	if len(s.Buf) >= writeSize {
		s.flush()
	}
	return !s.failed
}

func (s *sender) send(r *reply) {
	done := 0
	for i := range r.inserts {
		in := &r.inserts[i]
		s.Buf, done = append(s.Buf, r.Buf[done:in.offset]...), in.offset
		s.sendEntries(in)
	}
	s.Buf = append(s.Buf, r.Buf[done:]...)
	s.spill()
}

func (s *sender) sendEntries(in *insert) {
	s.V3 = in.v3
	if in.single.Ordinal != 0 {
		s.sendEntry(core.Redelivery{Entry: in.single}, false)
	}
	left := in.len()
	send := func(e core.Redelivery, err error) bool {
		if err != nil {
			s.sendUnreadable(left, err)
			return false
		}
		left--
		return s.sendEntry(e, in.claim)
	}
	for e, err := range in.again.All() {
		if !send(e, err) {
			return
		}
	}
	for e, err := range in.run.All() {
		if !send(core.Redelivery{Entry: e}, err) {
			return
		}
	}
}

// sendUnreadable completes a list whose length has already been sent. It writes an error for each missing entry.
func (s *sender) sendUnreadable(entries int, err error) {
	s.client.server.b.Logger().Error("entries cannot be read; see weir verify", "error", err)
	s.Error("ERR " + err.Error())
	for ; entries > 1 && s.spill(); entries-- {
		s.Error("ERR not read")
	}
}

func (s *sender) sendEntry(e core.Redelivery, claim bool) bool {
	if claim {
		s.Entry(e.Entry, 2).Int(e.Idle).Int(e.Deliveries)
	} else {
		s.Entry(e.Entry, 0)
	}
	return s.spill()
}
