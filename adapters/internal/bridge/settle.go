package bridge

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// answerTimeout ends a connection whose remote has read a message and leaves it unanswered.
	answerTimeout = time.Minute
	// maxStrikes is how many connections in a row an entry may end, sent alone,
	// before it is set aside.
	maxStrikes = 3
)

var errNoAnswer = errors.New("the remote has not acknowledged a message for " + answerTimeout.String())

// settle acknowledges the entries that the remote confirms, as many at a time as
// are ready, until inFlight is closed. It gives setBack each reason to start over.
func (r *route) settle(remote Remote, inFlight <-chan sent, setBack context.CancelCauseFunc) {
	var confirmed []core.ID
	failed := false
	defer func() {
		if failed {
			r.failures++
		}
	}()
	acknowledge := func() {
		if len(confirmed) > 0 {
			// If the group or the broker is gone, there is nothing left to acknowledge.
			_, _ = r.out.b.Submit(func(tx *broker.Tx) { _, _ = tx.Ack(r.Stream, r.Group, confirmed) })
			confirmed = confirmed[:0]
		}
	}
	for s := range inFlight {
		if s.receipt == nil {
			confirmed = append(confirmed, s.id)
		} else {
			if !Answered(s.receipt) {
				acknowledge()
				await(remote, s.receipt)
			}
			switch err := outcome(s.receipt); {
			case err == nil:
				confirmed, r.advanced = append(confirmed, s.id), true
				r.out.settled.Store(true)
				r.out.log.watched.add(RouteState{Stream: r.Stream, Group: r.Group, Carried: 1})
				if r.doubted.Less(s.id) {
					r.failures = 0
				}
			case errors.Is(err, errNoPayload):
				r.setAside(s.id, "set aside an entry that lacks payload_field", errNoPayload.Error(), err)
			case errors.Is(err, ErrUnsendable):
				r.setAside(s.id, "set aside an entry that can never be sent", ErrUnsendable.Error(), err)
			case errors.Is(err, ErrOverLimit):
				r.setAside(s.id, "set aside an entry that is too large for the remote", ErrOverLimit.Error(), err)
			case isSetback(err):
				setBack(fmt.Errorf("entry %v: %w", s.id, err))
			default:
				failed = true
				r.fail(remote, s)
			}
			s.lock.Unlock()
		}
		if len(inFlight) == 0 || len(confirmed) >= window/2 {
			acknowledge()
		}
	}
	acknowledge()
}

// Answered reports whether a receipt is done, without waiting.
func Answered(receipt Receipt) bool {
	select {
	case <-receipt.Done():
		return true
	default:
		return false
	}
}

func outcome(receipt Receipt) error {
	if !Answered(receipt) {
		return errNoAnswer
	}
	return receipt.Error()
}

// await waits for an answer. Its time counts from when the remote has read the message.
func await(remote Remote, receipt Receipt) {
	stillWaiting := func() bool {
		select {
		case <-receipt.Done():
		case <-remote.Context().Done():
		case <-time.After(answerTimeout):
			return true
		}
		return false
	}
	waiting := stillWaiting() // after which the message is being written at least
	for written := remote.Written(); waiting && remote.Confirmed() < written; {
		waiting = stillWaiting()
	}
	if waiting && stillWaiting() {
		remote.Abort(errNoAnswer)
	}
}

// fail ends the connection over an unconfirmed entry. One that ends every
// connection would stall its route for good, so it is set aside.
func (r *route) fail(remote Remote, s sent) {
	if Answered(s.receipt) {
		remote.Abort(s.receipt.Error())
	}
	if r.doubted.Less(s.id) {
		r.doubted = s.id
	}
	if d, ok := remote.(Discerning); !s.alone || ok && !d.Blames() || isOutage(context.Cause(remote.Context())) {
		return
	}
	if r.suspect != s.id {
		r.suspect, r.strikes = s.id, 0
	}
	if r.strikes++; r.strikes < maxStrikes {
		return
	}
	r.strikes = 0
	r.setAside(s.id, "set aside an entry that ends the connection each time it is sent", "it ends the bridge's connection", context.Cause(remote.Context()))
}

// isOutage reports whether a connection's end cannot be the remote's answer to a message.
func isOutage(cause error) bool {
	return errors.Is(cause, ErrSilent) || errors.Is(cause, ErrClosed) || errors.Is(cause, syscall.ETIMEDOUT)
}

// setAside leaves an entry pending, without an owner, until somebody claims or
// acknowledges it. If the group has a dead-letter stream, it goes there instead.
func (r *route) setAside(id core.ID, event, reason string, cause error) {
	_, _ = r.out.b.Submit(func(tx *broker.Tx) { // as in acknowledge
		if policy, _ := tx.Policy(r.Stream, r.Group); policy.DeadLetter != "" {
			_, _ = tx.Term(r.Stream, r.Group, consumer, []core.ID{id}, reason)
		} else {
			_, _ = tx.Nack(r.Stream, r.Group, consumer, []core.ID{id}, core.NackOptions{Delay: new(int64(core.MaxWait)), Unattempted: true})
		}
	})
	r.out.settled.Store(true)
	r.out.log.leftOut(setAsideCounter, r.Stream, r.Group, event+"; it stays pending, or is a dead letter", "group", r.Group, "id", id, "cause", cause)
}
