package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// consumer is the bridge's name in each of its groups.
	consumer = "bridge"
	// window is the most entries that a route has unacknowledged.
	window = 256
	// pipelinedTries is how many connections in a row may be lost with entries in flight. After that, those entries
	// are sent one at a time, to find the one that ends the connection.
	pipelinedTries = 2
)

// route sends one OutRoute's entries. While it is a member of its group, one goroutine runs sendAll and another
// runs handleAnswers.
type route struct {
	OutRoute
	out    *Outbound
	index  int
	stream uint64 // the Number of the stream that is being read

	// The fields below belong to handleAnswers while that runs.

	// unconfirmed is the highest ID that was in flight when a connection was lost. failures counts such connections,
	// until a later entry is confirmed.
	unconfirmed core.ID
	failures    int
	// suspect is the entry that was alone in flight when each of the last suspectFailures connections ended.
	suspect         core.ID
	suspectFailures int
	// advanced says that the remote has confirmed an entry since the route joined its group.
	advanced bool
}

// batch is what one turn of a route's Feed has read.
type batch struct {
	broker.Batch
	deadlines []time.Time // when each entry passes MaxAge, if that is set
}

// sent is an entry that awaits its answer.
type sent struct {
	id      core.ID
	receipt Receipt // nil if the entry is skipped
	alone   bool
	lock    sync.Locker // the hold on Outbound.inFlight, if there is a receipt
}

// run joins the group again and again, until ctx or the connection ends.
func (r *route) run(ctx context.Context, to remote) {
	var backoff Backoff
	for {
		joined := time.Now()
		err := r.serve(ctx, to)
		if time.Since(joined) >= stableAfter || r.advanced && needsResend(err) {
			backoff = Backoff{}
		}
		switch {
		case ctx.Err() != nil || to.Cause() != nil:
			return
		case errors.Is(err, ErrOutOfTurn):
			continue
		case errors.Is(err, ErrNotNow):
			r.out.log.WarnCounted("an out route is held back until the remote takes an entry", "stream", r.Stream, "group", r.Group, "cause", err)
		default:
			r.out.log.WarnCounted("an out route lost its group, and joins again", "stream", r.Stream, "group", r.Group, "cause", err)
		}
		backoff.Wait(ctx)
	}
}

func needsResend(err error) bool { return errors.Is(err, ErrNotNow) || errors.Is(err, ErrOutOfTurn) }

// serve joins the group, sends entries, and leaves. It handles every answer before it returns. Otherwise a late
// answer could acknowledge an entry that has the same ID in a stream that was created anew.
func (r *route) serve(ctx context.Context, to remote) error {
	r.advanced = false
	// The queue is full with one batch, so no entry's ack_wait runs while the sender is busy with earlier batches.
	queue := broker.NewOutbox[batch](r.out.b, 1)
	member, err := r.join(queue)
	if err != nil {
		return err
	}
	defer member.Leave() // an outage is not the entries' fault, so they use up no delivery
	to.Restart(r.index, r.stream)
	var aloneUpTo core.ID
	if r.failures >= pipelinedTries {
		aloneUpTo = r.unconfirmed
	}

	ctx, restart := context.WithCancelCause(ctx)
	defer restart(nil)
	context.AfterFunc(ctx, queue.Close)
	inFlight := make(chan sent, window)
	var answering sync.WaitGroup
	answering.Go(func() { r.handleAnswers(to, inFlight, restart) })
	err = r.sendAll(ctx, to, queue, aloneUpTo, inFlight)
	close(inFlight)
	answering.Wait()
	if cause := context.Cause(ctx); needsResend(cause) {
		return cause
	}
	return err
}

// join adds the route to its group, and starts a Feed into queue. The Feed ends when the member leaves.
func (r *route) join(queue *broker.Outbox[batch]) (member *broker.Member, err error) {
	deliver := func(tx *broker.Tx, read broker.Batch) {
		if read.Empty() {
			return
		}
		deadlines := make([]time.Time, len(read.Entries))
		for i := 0; r.MaxAge > 0 && i < len(deadlines); i++ {
			deadlines[i] = time.UnixMilli(tx.Arrival(r.Stream, read.Entries[i].Entry)).Add(r.MaxAge)
		}
		queue.Put(batch{read, deadlines}, 1, tx.Commit())
	}
	_, stopped := r.out.b.Submit(func(tx *broker.Tx) {
		member, err = tx.AddMember(broker.MemberOptions{Stream: r.Stream, Group: r.Group, Consumer: consumer, Window: window, Protocol: "bridge"})
		if err != nil {
			return
		}
		tx.StartFeed(broker.FeedOptions{Source: member, Output: queue, Deliver: deliver})
		stream, _ := tx.Stream(r.Stream) // it exists, as its group does
		if r.stream != stream.Number {
			r.stream, r.failures, r.unconfirmed = stream.Number, 0, core.ID{}
		}
	})
	return member, cmp.Or(stopped, err)
}

func (r *route) sendAll(ctx context.Context, to remote, queue *broker.Outbox[batch], aloneUpTo core.ID, inFlight chan<- sent) error {
	for batches := range queue.Batches() {
		for _, b := range batches {
			if b.Err != nil {
				return b.Err
			}
			for i, entry := range b.Entries {
				s, err := r.sendUnlessExpired(ctx, to, entry.Entry, b.deadlines[i], !aloneUpTo.Less(entry.ID))
				if err != nil {
					return err
				}
				inFlight <- s
			}
		}
	}
	return cmp.Or(ctx.Err(), broker.ErrClosed)
}

func (r *route) sendUnlessExpired(ctx context.Context, to remote, entry core.Entry, deadline time.Time, alone bool) (sent, error) {
	s := sent{id: entry.ID, alone: alone, lock: r.out.inFlight.RLocker()}
	if alone {
		s.lock = &r.out.inFlight
	}
	s.lock.Lock()
	err := cmp.Or(ctx.Err(), to.Cause())
	switch {
	case err != nil:
	case r.MaxAge > 0 && time.Now().After(deadline):
		r.out.log.dropped(droppedCounter, r.Stream, r.Group, "skipped an entry that is past max_age", "group", r.Group, "id", entry.ID)
	default:
		s.receipt, err = r.send(to, entry)
	}
	if s.receipt == nil {
		s.lock.Unlock()
	}
	return s, err
}

// send gives an entry to the remote. An entry that can never be sent gets a Receipt that says so.
func (r *route) send(to remote, entry core.Entry) (Receipt, error) {
	var m broker.Message
	if r.PayloadField == "" {
		m = broker.MessageOf(r.Stream, entry)
	} else if payload, ok := entry.Field(r.PayloadField); ok {
		m = broker.Message{Subject: broker.SubjectOf(r.Stream, entry), Payload: payload}
	} else {
		return unsent{fmt.Errorf("%w %q", errNoPayload, r.PayloadField)}, nil
	}
	receipt, err := to.Send(r.index, entry, m)
	if errors.Is(err, ErrUnsendable) {
		return unsent{fmt.Errorf("subject %.200q: %w", m.Subject, err)}, nil
	} else if err != nil {
		to.Abort(err)
		return nil, err
	}
	return receipt, nil
}

var errNoPayload = errors.New("it lacks payload_field")

// unsent is the Receipt of an entry that cannot be sent.
type unsent struct{ why error }

func (u unsent) Error() error { return u.why }

func (unsent) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
