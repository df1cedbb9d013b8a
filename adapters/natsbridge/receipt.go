package natsbridge

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

// receipt is a message that was sent, as a bridge.Receipt.
type receipt struct {
	msgID, subject string
	chained        bool // the remote takes it only if the message before it is the stream's last

	// These belong to pubAcks.
	inbox   string
	timeout *time.Timer

	done chan struct{} // closed once ack and err are set
	ack  pubAck
	err  error
}

func (r *receipt) Done() <-chan struct{} { return r.done }
func (r *receipt) Error() error          { return r.err }

// finish may be called once.
func (r *receipt) finish(err error) {
	r.err = err
	close(r.done)
}

// tooLarge returns the error for a message over a limit. A chained message is sent again, since it may fit without the
// header for chaining.
func (r *receipt) tooLarge(limit error) error {
	if r.chained {
		return bridge.ErrOutOfTurn
	}
	return fmt.Errorf("%w: %w", bridge.ErrOverLimit, limit)
}

func (r *receipt) notNow(why string) error {
	return fmt.Errorf("%w on %.200s: %s", bridge.ErrNotNow, r.subject, why)
}
