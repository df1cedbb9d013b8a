package jetstream

// With flow control, a push consumer puts a request among its messages. The client answers once its application has
// taken the messages before that request. The request's reply subject is
//
//	$JS.FC.<stream>.<consumer>.<number>

import (
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

// A consumer's window doubles with each answer. Clients' buffers are sized for these values, which are nats-server's.
const (
	firstWindow   = 2 << 20
	largestWindow = 32 << 20
)

// flowControl counts the bytes that a client may not have processed yet.
type flowControl struct {
	window      int64  // the most that may be outstanding
	outstanding int64  // sent, and not covered by an answer
	awaited     string // the reply subject of the unanswered request, or ""
	covered     int64  // what the answer to that request will cover
}

func (f *flowControl) stalled() bool { return f.outstanding > f.window }

// count adds a message, and reports whether a request must follow it.
func (f *flowControl) count(size int64) bool {
	f.outstanding += size
	return f.awaited == "" && f.outstanding > f.window/2
}

// flowRequest returns a request that covers everything sent so far.
func (d *delivery) flowRequest() Message {
	f := &d.push.flow
	d.js.flowRequests++
	f.awaited = flowPrefix + protocol.EscapeName(d.stream) + "." + protocol.EscapeName(d.name) + "." + strconv.FormatUint(d.js.flowRequests, 36)
	f.covered = f.outstanding
	m := statusMessage(d.deliverSubject, "100 FlowControl Request", nil)
	m.Reply = f.awaited
	return m
}

// answerFlow handles a client's answer. Only the answer to the latest request counts.
func (js *JetStream) answerFlow(tx *broker.Tx, subject string) Outcome {
	stream, name, _ := strings.Cut(strings.TrimPrefix(subject, flowPrefix), ".")
	name, _, _ = strings.Cut(name, ".")
	c, outcome := js.usable(tx, protocol.UnescapeName(stream), protocol.UnescapeName(name), new(consumer))
	if c == nil {
		return outcome
	} else if !c.bound() || c.delivery.push.flow.awaited != subject {
		return Ignored
	}
	d := c.delivery
	f := &d.push.flow
	*f = flowControl{window: min(2*f.window, largestWindow), outstanding: f.outstanding - f.covered}
	if f.count(0) { // otherwise a consumer that is still stalled would wait for no answer
		js.inboxes.Push(tx, d.target(), d.feed, []Message{d.flowRequest()})
	}
	d.wake(tx)
	return Done
}

// rateSlack is how many milliseconds of an unused rate limit a consumer may make up for.
const rateSlack = 100

// rateLimit paces a consumer that has a rate_limit_bps.
type rateLimit struct {
	paidAt float64 // the time, in milliseconds, at which the limit will have allowed for all that has been sent
}

func (r *rateLimit) spend(now int64, bytes int, bitsPerSecond uint64) {
	if bitsPerSecond > 0 {
		r.paidAt = max(r.paidAt, float64(now-rateSlack)) + float64(bytes)*8000/float64(bitsPerSecond)
	}
}

// nextAt returns the earliest time for the next message.
func (r *rateLimit) nextAt(bitsPerSecond uint64) int64 {
	if bitsPerSecond == 0 {
		return 0
	}
	return int64(r.paidAt)
}
