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
	// maxSuspectFailures is how many connections in a row may end with one entry alone in flight. The entry is then
	// set aside.
	maxSuspectFailures = 3
)

var errNoAnswer = errors.New("the remote has not acknowledged a message for " + answerTimeout.String())

// handleAnswers acknowledges the entries that the remote confirms, in batches, until inFlight is closed. It calls
// restart when an entry has to be sent again.
func (r *route) handleAnswers(to remote, inFlight <-chan sent, restart context.CancelCauseFunc) {
	var confirmed []core.ID
	failed := false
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
				await(to, s.receipt)
			}
			switch err := outcome(s.receipt); {
			case err == nil:
				confirmed, r.advanced = append(confirmed, s.id), true
				r.out.progressed.Store(true)
				r.out.log.status.add(RouteState{Stream: r.Stream, Group: r.Group, Carried: 1})
				if r.unconfirmed.Less(s.id) {
					r.failures = 0
				}
			case errors.Is(err, errNoPayload):
				r.setAside(s.id, "set aside an entry that lacks payload_field", errNoPayload.Error(), err)
			case errors.Is(err, ErrUnsendable):
				r.setAside(s.id, "set aside an entry that can never be sent", ErrUnsendable.Error(), err)
			case errors.Is(err, ErrOverLimit):
				r.setAside(s.id, "set aside an entry that is too large for the remote", ErrOverLimit.Error(), err)
			case needsResend(err):
				restart(fmt.Errorf("entry %v: %w", s.id, err))
			default:
				failed = true
				r.abortOver(to, s)
			}
			s.lock.Unlock()
		}
		if len(inFlight) == 0 || len(confirmed) >= window/2 {
			acknowledge()
		}
	}
	acknowledge()
	if failed {
		r.failures++
	}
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

// await waits for an answer. The timeout counts from when the remote has read the message.
func await(to remote, receipt Receipt) {
	stillWaiting := func() bool {
		select {
		case <-receipt.Done():
		case <-to.Context().Done():
		case <-time.After(answerTimeout):
			return true
		}
		return false
	}
	waiting := stillWaiting() // by then the message has been counted as written
	for written := to.Written(); waiting && to.Confirmed() < written; {
		waiting = stillWaiting()
	}
	if waiting && stillWaiting() {
		to.Abort(errNoAnswer)
	}
}

// abortOver ends the connection because an entry was not confirmed. An entry that ends every connection would block
// its route for good, so it is set aside.
func (r *route) abortOver(to remote, s sent) {
	if Answered(s.receipt) {
		to.Abort(s.receipt.Error())
	}
	if r.unconfirmed.Less(s.id) {
		r.unconfirmed = s.id
	}
	if !s.alone || !to.EndedByMessage() || isOutage(to.Cause()) {
		return
	}
	if r.suspect != s.id {
		r.suspect, r.suspectFailures = s.id, 0
	}
	r.suspectFailures++
	if r.suspectFailures < maxSuspectFailures {
		return
	}
	r.suspectFailures = 0
	r.setAside(s.id, "set aside an entry that ends the connection each time it is sent", "it ends the bridge's connection", to.Cause())
}

// isOutage reports whether a connection has ended for a reason that no message can have caused.
func isOutage(cause error) bool {
	return errors.Is(cause, ErrSilent) || errors.Is(cause, ErrClosed) || errors.Is(cause, syscall.ETIMEDOUT)
}

// setAside moves an entry to the group's dead-letter stream. Without one, it leaves the entry pending and without an
// owner, until somebody claims or acknowledges it.
func (r *route) setAside(id core.ID, event, reason string, cause error) {
	_, _ = r.out.b.Submit(func(tx *broker.Tx) { // as in acknowledge
		if policy, _ := tx.Policy(r.Stream, r.Group); policy.DeadLetter != "" {
			_, _ = tx.Term(r.Stream, r.Group, consumer, []core.ID{id}, reason)
		} else {
			_, _ = tx.Nack(r.Stream, r.Group, consumer, []core.ID{id}, core.NackOptions{Delay: new(int64(core.MaxWait)), Unattempted: true})
		}
	})
	r.out.progressed.Store(true)
	r.out.log.dropped(setAsideCounter, r.Stream, r.Group, event+"; it stays pending, or is a dead letter", "group", r.Group, "id", id, "cause", cause)
}
