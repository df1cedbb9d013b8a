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

func (f *receipt) Done() <-chan struct{} { return f.done }
func (f *receipt) Error() error          { return f.err }

// finish may be called once.
func (f *receipt) finish(err error) {
	f.err = err
	close(f.done)
}

// tooLarge returns the error for a message over a limit. A chained message is sent again, since it may fit without the
// header for chaining.
func (f *receipt) tooLarge(limit error) error {
	if f.chained {
		return bridge.ErrOutOfTurn
	}
	return fmt.Errorf("%w: %w", bridge.ErrOverLimit, limit)
}

func (f *receipt) notNow(why string) error {
	return fmt.Errorf("%w on %.200s: %s", bridge.ErrNotNow, f.subject, why)
}
