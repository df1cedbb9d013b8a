package bridge

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// Arrival is a message from the remote.
type Arrival struct {
	// Topic is the remote's name for where it was published, for the log.
	Topic string
	// Size estimates its memory in bytes.
	Size int
	// Streams are where it is stored. With none, it is only acknowledged, in order.
	Streams []string
	// Store puts the message in one of Streams, as one step. After an error that is OverLimit, that stream is skipped.
	// After any other error Store is called again later, and the arrivals behind this one wait.
	Store func(tx *broker.Tx, stream string) error
	// Ack acknowledges the message to the remote. It may block until the connection ends. Ack is nil if the remote
	// expects no answer and will not send the message again.
	Ack func()
}

// OverLimit reports whether an append failed because the entry alone is over
// max_entry_size or its stream's max_bytes.
func OverLimit(err error) bool { return errors.Is(err, core.ErrTooLarge) }

// Inbound stores arrivals in order, and acknowledges them in order once they are committed. It stores later ones
// meanwhile, so that many share a sync. It outlasts connections: what has arrived is stored even if the remote is
// gone.
type Inbound struct {
	b      *broker.Broker
	log    *Log
	queue  arrivalQueue
	stored *broker.Outbox[Arrival] // bounded by queue

	// unstored is what was still held back when storing ended.
	unstored []Arrival

	stop    context.CancelFunc
	running sync.WaitGroup
}

// StartInbound returns an Inbound that works until Close.
func StartInbound(b *broker.Broker, log *Log) *Inbound {
	ctx, stop := context.WithCancel(context.Background())
	in := &Inbound{
		b: b, log: log, stop: stop, stored: broker.NewOutbox[Arrival](b, math.MaxInt),
		queue: arrivalQueue{filled: make(chan struct{}, 1)},
	}
	in.running.Go(func() { in.storeAll(ctx) })
	in.running.Go(in.acknowledgeAll)
	return in
}

// WaitRoom waits until more may be read from the remote, or ctx ends.
func (in *Inbound) WaitRoom(ctx context.Context) { in.queue.waitRoom(ctx, false) }

// Offer takes an arrival, and never blocks. The caller bounds what it offers, with
// WaitRoom or by asking the remote for little enough.
func (in *Inbound) Offer(a Arrival) {
	if !in.queue.add(a, false) {
		in.lose(a, stoppedFirst)
	}
}

// OfferLive is Offer for a remote that drops a reader who pauses for long. It waits for room while the broker is
// catching up. If a stream is refusing entries and there is no room, it counts the arrival as lost.
func (in *Inbound) OfferLive(ctx context.Context, a Arrival) {
	in.queue.waitRoom(ctx, true)
	if !in.queue.add(a, true) {
		in.lose(a, "lost a message that the remote will not send again, because its stream is refusing entries and the bridge's buffer is full")
	}
}

const stoppedFirst = "lost a message that the remote will not send again, because the bridge stopped before it could be stored"

// lose counts an arrival that will not be stored, unless the remote will send it again.
func (in *Inbound) lose(a Arrival, event string) {
	if a.Ack == nil && len(a.Streams) > 0 {
		in.log.Gap(a.Streams, 1, event, "topic", a.Topic)
	}
}

// Drain waits until all that was offered is acknowledged. It returns false if ctx ends
// or the broker stops first.
func (in *Inbound) Drain(ctx context.Context) bool {
	drained := make(chan struct{})
	if in.queue.add(Arrival{Ack: func() { close(drained) }}, false) {
		select {
		case <-drained:
			return true
		case <-ctx.Done():
		case <-in.b.Done():
		}
	}
	return false
}

// Close stores the queued arrivals, up to the first that a stream refuses. It returns when they are acknowledged or
// the broker has stopped.
func (in *Inbound) Close() {
	in.stop()
	in.queue.close()
	in.running.Wait()
	for _, a := range append(in.unstored, in.queue.take()...) {
		in.lose(a, stoppedFirst)
	}
}

func (in *Inbound) storeAll(ctx context.Context) {
	defer in.stored.Close()
	var backoff Backoff
	queue := in.queue.take()
	defer func() { in.unstored = queue }()
	for len(queue) > 0 {
		done, held, err := in.store(queue)
		if err != nil {
			return
		}
		clear(queue[:done])
		queue = queue[done:]
		if done > 0 {
			backoff = Backoff{}
		}
		in.queue.setBlocked(held != nil)
		if held != nil {
			in.log.WarnCounted("bridge is held back until a message can be stored", "topic", queue[0].Topic, "stream", queue[0].Streams[0], "cause", held)
			if !backoff.Wait(ctx) {
				return
			}
		} else if len(queue) == 0 {
			queue = in.queue.take()
		}
	}
}

// store stores arrivals for one turn. It returns how many are finished, and the error that holds back the next. err
// means that the broker has stopped.
func (in *Inbound) store(arrivals []Arrival) (done int, held, err error) {
	type refusal struct {
		topic, stream string
		cause         error
	}
	var refusals []refusal // logged outside the Tx, which must not block
	commit, err := in.b.Submit(func(tx *broker.Tx) {
		for ; done < len(arrivals) && !tx.ShouldYield(); done++ {
			for a := &arrivals[done]; len(a.Streams) > 0; a.Streams = a.Streams[1:] {
				switch err := a.Store(tx, a.Streams[0]); {
				case OverLimit(err):
					refusals = append(refusals, refusal{a.Topic, a.Streams[0], err})
				case err != nil:
					held = err
					return
				default:
					in.log.status.add(RouteState{Stream: a.Streams[0], Carried: 1})
				}
				tx.Step()
			}
		}
	})
	for _, r := range refusals {
		in.log.dropped(droppedCounter, r.stream, "", "dropped a message that is over a size limit", "topic", r.topic, "cause", r.cause)
	}
	for _, a := range arrivals[:done] {
		in.stored.Put(a, 0, commit)
	}
	return done, held, err
}

func (in *Inbound) acknowledgeAll() {
	for batch := range in.stored.Batches() {
		for _, a := range batch {
			in.queue.free(a.cost())
			if a.Ack != nil {
				a.Ack()
			}
		}
	}
}
