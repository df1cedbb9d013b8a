package natsbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

const (
	ackPrefix = "$JS.ACK."
	// A batch is stored before the next is asked for, so Inbound always has room for it.
	batchMessages = 256
	batchBytes    = 8 << 20
	// A connection's pulls start at firstBatchBytes and grow while a batch takes less than
	// quickBatch. By default the remote hangs up when one write takes it longer than writeDeadline.
	firstBatchBytes = 64 << 10
	quickBatch      = time.Second
	writeDeadline   = 10 * time.Second
	// heldBack is how long storing a batch may take before the route looks for a gap.
	heldBack = 100 * time.Millisecond
	// pullExpiry is how long the remote keeps a pull, and so how often an idle one is heard from.
	pullExpiry = 5 * time.Second
)

var errMissed = errors.New("a delivery went missing, or to another client of the consumer")

// puller is one connection of a JetStream route. It offers messages in stream order and leaves none out, as storeOnce
// requires. Messages that the consumer delivered to an earlier connection are read from the stream. The connection
// ends if one of its own deliveries is missing.
type puller struct {
	*receiver
	*connection
	js            jetstream.JetStream
	consumer, key string

	created int64  // of the remote stream
	next    uint64 // the consumer's sequence number for its next delivery
	gaps    gaps

	// asked is when messages were last requested. received is the connection's count of bytes at that time.
	asked    time.Time
	received int64

	batch, bytes int  // the most that a pull asks for
	tooBig       bool // the next message alone is over bytes
	caughtUp     bool // the consumer had no more when it was last heard from
}

// pull is a JetStream route's link.
func (r *receiver) pull(ctx context.Context, up func()) error {
	r.inbound.Drain(ctx) // the stored progress must not change during resume
	c, err := r.remote.connect(ctx, nil)
	if err != nil {
		return err
	}
	defer c.close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.Context(), stop)()

	p := &puller{receiver: r, connection: c, consumer: r.keys.consumer(r.inRoute), bytes: firstBatchBytes}
	p.key = r.keys.stateKey("in/" + p.consumer)
	p.js, err = jetstream.New(c.nc, jetstream.WithDefaultTimeout(r.remote.replyTimeout))
	if err == nil {
		err = p.resume(ctx, up)
	}
	if err == nil {
		err = p.pullAll(ctx)
		if p.caughtUp && ctx.Err() != nil {
			_ = p.noteCaughtUp(c.Context()) // a failure can cost a needless warning
		}
		if r.inbound.Drain(c.Context()) {
			_ = p.saveGaps() // likewise
		}
		_ = c.flush() // a lost acknowledgement costs only a redelivery
	}
	err = fmt.Errorf("remote stream %q: %w", r.RemoteStream, c.explain(err))
	if !p.asked.IsZero() && time.Since(p.asked) > writeDeadline && c.Received()-p.received > firstBatchBytes {
		return fmt.Errorf("%w, while a message was arriving slowly; the remote's write_deadline must allow for the largest message", err)
	}
	return err
}

func (p *puller) noteAsked() { p.asked, p.received = time.Now(), p.Received() }

// pullAll keeps one pull open at a time. It uses neither nats.go's consumers nor NextMsg, because they mistake an
// empty message with a Status header for a status from the server, and drop it.
func (p *puller) pullAll(ctx context.Context) error {
	inbox, answers := p.nc.NewInbox(), make(chan *nats.Msg, 2*batchMessages) // with room for statuses
	_, err := p.nc.ChanSubscribe(inbox+".*", answers)
	for n := 0; err == nil; n++ {
		var got int
		got, err = p.pullBatch(ctx, answers, fmt.Sprintf("%s.%d", inbox, n))
		if err == nil {
			err = p.finishBatch(ctx, got)
		}
	}
	return err
}

// finishBatch waits until a batch is stored, and looks for what the remote removed meanwhile.
func (p *puller) finishBatch(ctx context.Context, got int) error {
	wasCaughtUp := p.caughtUp
	p.asked = time.Time{}
	if wasCaughtUp {
		if err := p.noteCaughtUp(ctx); err != nil {
			return err
		}
	}
	p.caughtUp = false // no pull is open
	began := time.Now()
	if !p.inbound.Drain(ctx) {
		return cmp.Or(ctx.Err(), bridge.ErrClosed)
	}
	if held := time.Since(began) >= heldBack; p.gaps.whole && got == 0 || p.gaps.partial && (held || !wasCaughtUp) {
		if err := p.checkFirst(ctx); err != nil {
			return err
		}
	}
	p.caughtUp = wasCaughtUp
	return p.saveGaps()
}

func (p *puller) pullBatch(ctx context.Context, answers <-chan *nats.Msg, reply string) (got int, _ error) {
	count, bytes := p.batch, p.bytes
	if p.tooBig {
		count, bytes, p.tooBig = 1, 0, false
	}
	p.noteAsked()
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, count, bytes, pullExpiry)
	if err := p.nc.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+p.RemoteStream+"."+p.consumer, reply, request); err != nil {
		return 0, err
	}
	ctx, cancel := p.WithIdleTimeout(ctx, pullExpiry+p.remote.replyTimeout)
	defer cancel()
	began, size := time.Now(), 0
	defer func() { p.pace(size, time.Since(began)) }()
	// The remote sends no status when the messages fill either limit exactly.
	for got < count && (bytes == 0 || size < bytes) {
		select {
		case <-ctx.Done():
			return got, fmt.Errorf("waiting for a pull's answer: %w", context.Cause(ctx))
		case msg := <-answers:
			if strings.HasPrefix(msg.Reply, ackPrefix) {
				if err := p.take(ctx, msg); err != nil {
					return got, err
				}
				got, size = got+1, size+msg.Size()
			} else if msg.Subject == reply { // any other status is about an earlier pull
				return got, p.endOfBatch(msg.Header.Get(statusHeader), msg.Header.Get("Description"), got)
			}
		}
	}
	return got, nil
}

// pace sets the size of the next pull from the duration of the last.
func (p *puller) pace(bytes int, took time.Duration) {
	if took < quickBatch {
		p.bytes = min(max(p.bytes, 4*bytes), batchBytes)
	} else if took > pullExpiry+quickBatch {
		p.bytes = firstBatchBytes
	}
}

func (p *puller) endOfBatch(status, description string, got int) error {
	if strings.EqualFold(description, "Message Size Exceeds MaxBytes") {
		p.tooBig, p.caughtUp = got == 0, false
	} else if status == "503" {
		return errors.New("the consumer is gone, or has no leader")
	} else if status == "408" {
		p.caughtUp = p.caughtUp || got == 0
	} else if !strings.EqualFold(description, "Batch Completed") {
		return fmt.Errorf("the remote ended a pull: %s", cmp.Or(description, status))
	}
	return nil
}

func (p *puller) take(ctx context.Context, msg *nats.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	if meta.Sequence.Consumer != p.next {
		return errMissed
	}
	p.next++
	p.caughtUp = meta.NumPending == 0
	reply, at := msg.Reply, position{meta.Sequence.Stream, meta.Timestamp.UnixNano()}
	if hasMalformedHeaders(msg) { // only the stream can give them as they came
		s, err := p.read(ctx, at.seq)
		if err != nil {
			return err
		} else if s != nil && s.position() == at {
			msg = s.message()
		}
	}
	return p.offer(ctx, msg, at, func() { _ = p.nc.Publish(reply, []byte("+ACK")) })
}

func (p *puller) offer(ctx context.Context, msg *nats.Msg, at position, ack func()) error {
	if err := p.noteMessage(ctx, at.seq); err != nil {
		return err
	}
	a := p.arrival(msg)
	a.Store, a.Ack = storeOnce(p.key, at, a.Store), ack
	p.inbound.Offer(a)
	return nil
}
