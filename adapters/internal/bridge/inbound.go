package bridge

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// arrivalsPerTurn bounds how long a backlog keeps others out of the broker.
const arrivalsPerTurn = 256

// Arrival is a message from the remote.
type Arrival struct {
	// Topic is the remote's name for where it was published, for the log.
	Topic string
	// Size is about how many bytes it holds on to.
	Size int
	// Streams are where it goes. With none, it is only acknowledged in its turn.
	Streams []string
	// Store puts it in one of Streams, as one step. After an error that is
	// OverLimit that stream is passed over. After any other error Store is
	// called again, and nothing behind it moves meanwhile.
	Store func(tx *broker.Tx, stream string) error
	// Ack tells the remote. It may block, but not beyond its connection's end. It
	// is nil if the remote expects no answer and will not send the message again.
	Ack func()
}

// OverLimit reports whether an append failed because the entry alone is over
// max_entry_size or its stream's max_bytes.
func OverLimit(err error) bool { return errors.Is(err, core.ErrTooLarge) }

// Inbound stores arrivals in order, and acknowledges each in order once it has
// committed. Later ones are stored meanwhile, so that many share a sync. It
// outlasts connections: what has arrived is stored even if the remote is gone.
type Inbound struct {
	b      *broker.Broker
	log    *Log
	intake intake
	stored *broker.Outbox[Arrival] // bounded by the intake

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
		intake: intake{filled: make(chan struct{}, 1)},
	}
	in.running.Go(func() { in.storeAll(ctx) })
	in.running.Go(in.acknowledgeAll)
	return in
}

// WaitRoom waits until more may be read from the remote, or ctx ends.
func (in *Inbound) WaitRoom(ctx context.Context) { in.intake.waitRoom(ctx, false) }

// Offer takes an arrival, and never blocks. The caller bounds what it offers, with
// WaitRoom or by asking the remote for little enough.
func (in *Inbound) Offer(a Arrival) {
	if !in.intake.add(a, false) {
		in.lose(a, stoppedFirst)
	}
}

// OfferLive is for a remote that keeps nothing for a reader that pauses for long. It waits
// for room while the broker is catching up. If a stream is refusing entries and there is
// no room, it counts the arrival as lost.
func (in *Inbound) OfferLive(ctx context.Context, a Arrival) {
	if in.intake.waitRoom(ctx, true); !in.intake.add(a, true) {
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
	if in.intake.add(Arrival{Ack: func() { close(drained) }}, false) {
		select {
		case <-drained:
			return true
		case <-ctx.Done():
		case <-in.b.Done():
		}
	}
	return false
}

// Close stores what was offered, up to the first arrival that is held back, and
// returns when that is acknowledged or the broker has stopped.
func (in *Inbound) Close() {
	in.stop()
	in.intake.close()
	in.running.Wait()
	for _, a := range append(in.unstored, in.intake.take()...) {
		in.lose(a, stoppedFirst)
	}
}

func (in *Inbound) storeAll(ctx context.Context) {
	defer in.stored.Close()
	var backoff Backoff
	queue := in.intake.take()
	defer func() { in.unstored = queue }()
	for len(queue) > 0 {
		done, held, err := in.store(queue[:min(len(queue), arrivalsPerTurn)])
		if err != nil {
			return
		}
		clear(queue[:done])
		if queue = queue[done:]; done > 0 {
			backoff = Backoff{}
		}
		if in.intake.hold(held != nil); held != nil {
			in.log.Count("bridge is held back until a message can be stored", "topic", queue[0].Topic, "stream", queue[0].Streams[0], "cause", held)
			if !backoff.Wait(ctx) {
				return
			}
		} else if len(queue) == 0 {
			queue = in.intake.take()
		}
	}
}

// store returns how many arrivals it is done with, and what holds back the next.
// err means that the broker has stopped.
func (in *Inbound) store(arrivals []Arrival) (done int, held, err error) {
	type refusal struct {
		topic, stream string
		cause         error
	}
	var refusals []refusal // logged outside the Tx, which must not block
	commit, err := in.b.Submit(func(tx *broker.Tx) {
		for ; done < len(arrivals); done++ {
			for a := &arrivals[done]; len(a.Streams) > 0; a.Streams = a.Streams[1:] {
				switch err := a.Store(tx, a.Streams[0]); {
				case OverLimit(err):
					refusals = append(refusals, refusal{a.Topic, a.Streams[0], err})
				case err != nil:
					held = err
					return
				default:
					in.log.watched.add(RouteState{Stream: a.Streams[0], Carried: 1})
				}
				tx.Step()
			}
		}
	})
	for _, r := range refusals {
		in.log.leftOut(droppedCounter, r.stream, "", "dropped a message that is over a size limit", "topic", r.topic, "cause", r.cause)
	}
	for _, a := range arrivals[:done] {
		in.stored.Put(a, 0, commit)
	}
	return done, held, err
}

func (in *Inbound) acknowledgeAll() {
	for batch := range in.stored.Batches() {
		for _, a := range batch {
			in.intake.free(a.cost())
			if a.Ack != nil {
				a.Ack()
			}
		}
	}
}
