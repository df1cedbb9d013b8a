package server

import (
	"strconv"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

const (
	// maxCopied is the largest payload that is copied into each frame. Frames share a larger one.
	maxCopied = 2 << 10
	// frameOverhead is about the memory that a frame takes beyond its bytes.
	frameOverhead = 64
	// maxChunk is the most memory that a connection keeps for frames.
	maxChunk = 32 << 10
)

// origin says how a message came to its subscribers.
type origin struct {
	live   bool                                     // it was published, and is no delivery or answer
	shared *broker.SharedMessage[jetstream.Message] // a copy for all subscribers, or nil
}

// frame is an item of output. A message's parts are borrowed, or are cut from larger allocations that a slow client
// must not keep alive. So they have to be copied when the message is queued. Unless several subscribers share the
// copy, it is made in wire format.
type frame struct {
	head    []byte
	payload []byte     // nil if head includes the payload and its CRLF
	run     *sharedRun // if set, there is nothing else
}

// sharedRun is shared messages for one subscription.
type sharedRun struct {
	broker.Run[jetstream.Message]
	sub     *subscription
	headers bool
}

func (f frame) size() int { return len(f.head) + len(f.payload) + frameOverhead }

// Encode writes a frame.
func (*conn) Encode(out *broker.Output, f *frame) {
	if f.run != nil {
		f.run.encode(out)
		return
	}
	out.Append(f.head)
	if f.payload != nil {
		out.Append(f.payload)
		out.Buf = append(out.Buf, "\r\n"...)
	}
}

func (r *sharedRun) encode(out *broker.Output) {
	for m := range r.All() {
		header := m.Header
		if !r.headers {
			header = nil
		}
		out.Buf = protocol.AppendMsg(out.Buf, m.Subject, r.sub.sid, m.Reply, len(header), len(m.Payload))
		out.Append(header)
		out.Append(m.Payload)
		if out.Buf = append(out.Buf, "\r\n"...); !out.Spill() {
			return
		}
	}
}

// queue puts a message in the Outbox. The caller holds c.mu.
func (c *conn) queue(sub *subscription, m *jetstream.Message, from origin, after broker.Commit) {
	if from.shared == nil {
		f := c.newFrame(sub.sid, m)
		c.pump.Add(f, broker.CostWithPayload(broker.Cost{Size: f.size(), Own: f.size(), Pushed: true, Live: from.live}, f.payload), after)
		return
	}
	cost := from.shared.Cost(m.Size()+frameOverhead, frameOverhead)
	join := func(last *frame) bool {
		return last.run.sub == sub && last.run.headers == c.headers && last.run.Join(from.shared)
	}
	if !c.pump.Extend(cost, after, join) {
		c.pump.Add(frame{run: &sharedRun{from.shared.Alone(), sub, c.headers}}, cost, after)
	}
}

// say queues a line of the protocol.
func (c *conn) say(line string, after broker.Commit) {
	f := frame{head: []byte(line)}
	c.pump.Put(f, f.size(), after)
}

// confirm tells a verbose client that its operation was accepted.
func (c *conn) confirm(after broker.Commit) {
	if c.options.Verbose {
		c.say("+OK\r\n", after)
	}
}

// forbid tells the client that it lacks a right, in the words that clients look for. The connection stays open.
func (c *conn) forbid(what, subject string) {
	c.say(errorLine("Permissions Violation for "+what+" to "+strconv.Quote(subject)), 0)
}

func errorLine(text string) string { return "-ERR '" + text + "'\r\n" }

// newFrame encodes a message. It keeps a payload of more than maxCopied bytes. The caller holds c.mu.
func (c *conn) newFrame(sid string, m *jetstream.Message) (f frame) {
	header, copied := m.Header, m.Payload
	if !c.headers {
		header = nil
	}
	if len(copied) > maxCopied {
		f.payload, copied = copied, nil
	}
	f.head = c.allocate(32 + len(m.Subject) + len(sid) + len(m.Reply) + len(header) + len(copied))
	f.head = append(protocol.AppendMsg(f.head, m.Subject, sid, m.Reply, len(header), len(m.Payload)), header...)
	if f.payload == nil {
		f.head = append(append(f.head, copied...), "\r\n"...)
	}
	return f
}

// allocate cuts memory for a frame from c.chunk. The caller holds c.mu.
func (c *conn) allocate(size int) []byte {
	if size > maxChunk {
		return make([]byte, 0, size)
	}
	if cap(c.chunk)-len(c.chunk) < size {
		c.chunk = make([]byte, 0, max(size, min(2*cap(c.chunk), maxChunk)))
	}
	start := len(c.chunk)
	c.chunk = c.chunk[:start+size]
	return c.chunk[start : start : start+size]
}
