package bridge

import (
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
	// pipelinedTries is how many connections in a row may be lost with entries in flight.
	// After that those go alone, so that a lost connection can be put down to one of them.
	pipelinedTries = 2
)

// route is an OutRoute at work.
type route struct {
	OutRoute
	out   *Outbound
	index int

	// stream is the Number of the stream that is being read.
	stream uint64
	// failures counts the connections that were lost with entries up to doubted in flight,
	// since a later entry was confirmed. Both belong to settle while that runs.
	failures int
	doubted  core.ID
	// suspect is the entry that was alone in flight when the last strikes
	// connections ended. Both belong to settle.
	suspect core.ID
	strikes int
	// advanced says that the remote has confirmed an entry in this membership. It
	// belongs to settle while that runs.
	advanced bool
}

// sent is an entry that awaits its answer.
type sent struct {
	id      core.ID
	receipt Receipt // nil if the entry is skipped
	alone   bool
	lock    sync.Locker // the hold on Outbound.flight, if there is a receipt
}

// run joins the group again and again, until ctx or the connection ends.
func (r *route) run(ctx context.Context, remote Remote) {
	for backoff := (Backoff{}); ; {
		joined := time.Now()
		err := r.serve(ctx, remote)
		if time.Since(joined) >= steady || r.advanced && isSetback(err) {
			backoff = Backoff{}
		}
		switch {
		case ctx.Err() != nil || remote.Context().Err() != nil:
			return
		case errors.Is(err, ErrOutOfTurn):
			continue
		case errors.Is(err, ErrNotNow):
			r.out.log.Count("an out route is held back until the remote takes an entry", "stream", r.Stream, "group", r.Group, "cause", err)
		default:
			r.out.log.Count("an out route lost its group, and joins again", "stream", r.Stream, "group", r.Group, "cause", err)
		}
		backoff.Wait(ctx)
	}
}

func isSetback(err error) bool { return errors.Is(err, ErrNotNow) || errors.Is(err, ErrOutOfTurn) }

// serve is one membership of the group. All that it sent is settled before it
// returns, so a late answer cannot acknowledge an entry that the next membership
// got from a new stream under the same ID.
func (r *route) serve(ctx context.Context, remote Remote) error {
	r.advanced = false
	member, err := r.join(remote)
	if err != nil {
		return err
	}
	defer member.Leave() // an outage is not the entries' fault, so they spend no delivery
	var aloneUpTo core.ID
	if r.failures >= pipelinedTries {
		aloneUpTo = r.doubted
	}

	ctx, setBack := context.WithCancelCause(ctx)
	defer setBack(nil)
	inFlight := make(chan sent, window)
	var settling sync.WaitGroup
	settling.Go(func() { r.settle(remote, inFlight, setBack) })
	err = r.sendAll(ctx, remote, member, aloneUpTo, inFlight)
	close(inFlight)
	settling.Wait()
	if cause := context.Cause(ctx); isSetback(cause) {
		return cause
	}
	return err
}

// join does not wait for its commit, since Member.Next waits for a later one.
func (r *route) join(remote Remote) (member *broker.Member, err error) {
	var stream core.StreamInfo
	_, stopped := r.out.b.Submit(func(tx *broker.Tx) {
		if member, err = tx.AddMember(broker.MemberOptions{Stream: r.Stream, Group: r.Group, Consumer: consumer, Window: window, Protocol: "bridge"}); err == nil {
			stream, _ = tx.Stream(r.Stream) // it exists, as its group does
		}
	})
	if err = errors.Join(stopped, err); err != nil {
		return nil, err
	}
	if r.stream != stream.Number {
		r.stream, r.failures, r.doubted = stream.Number, 0, core.ID{}
	}
	if d, ok := remote.(Discerning); ok {
		d.Begin(r.index, stream.Number)
	}
	return member, nil
}

func (r *route) sendAll(ctx context.Context, remote Remote, member *broker.Member, aloneUpTo core.ID, inFlight chan<- sent) error {
	for {
		entries, err := member.Next(ctx)
		if err != nil {
			return err
		}
		deadlines, err := r.deadlines(entries)
		if err != nil {
			return err
		}
		for i, entry := range entries {
			s, err := r.send(ctx, remote, entry.Entry, deadlines[i], !aloneUpTo.Less(entry.ID))
			if err != nil {
				return err
			}
			inFlight <- s
		}
	}
}

// deadlines returns when each entry passes MaxAge, or the zero time if it never does.
func (r *route) deadlines(entries []broker.Delivered) (all []time.Time, err error) {
	if all = make([]time.Time, len(entries)); r.MaxAge > 0 {
		_, err = r.out.b.Submit(func(tx *broker.Tx) {
			for i, entry := range entries {
				all[i] = time.UnixMilli(tx.Arrival(r.Stream, entry.Entry)).Add(r.MaxAge)
			}
		})
	}
	return all, err
}

func (r *route) send(ctx context.Context, remote Remote, entry core.Entry, deadline time.Time, alone bool) (sent, error) {
	s := sent{id: entry.ID, alone: alone, lock: r.out.flight.RLocker()}
	if s.alone {
		s.lock = &r.out.flight
	}
	s.lock.Lock()
	err := errors.Join(ctx.Err(), remote.Context().Err())
	switch {
	case err != nil:
	case !deadline.IsZero() && time.Now().After(deadline):
		r.out.log.leftOut(droppedCounter, r.Stream, r.Group, "skipped an entry that is past max_age", "group", r.Group, "id", entry.ID)
	default:
		s.receipt, err = r.hand(remote, entry)
	}
	if s.receipt == nil {
		s.lock.Unlock()
	}
	return s, err
}

// hand gives an entry to the remote. One that cannot be sent gets a receipt that says so.
func (r *route) hand(remote Remote, entry core.Entry) (Receipt, error) {
	var m broker.Message
	if r.PayloadField == "" {
		m = broker.MessageOf(r.Stream, entry)
	} else if payload, ok := entry.Field(r.PayloadField); ok {
		m = broker.Message{Subject: broker.SubjectOf(r.Stream, entry), Payload: payload}
	} else {
		return unsent{fmt.Errorf("%w %q", errNoPayload, r.PayloadField)}, nil
	}
	receipt, err := remote.Send(r.index, entry, m)
	if errors.Is(err, ErrUnsendable) {
		return unsent{fmt.Errorf("subject %.200q: %w", m.Subject, err)}, nil
	} else if err != nil {
		remote.Abort(err)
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
