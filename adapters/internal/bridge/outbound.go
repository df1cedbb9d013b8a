package bridge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// ErrUnsendable marks an error from Remote.Send about a message that can never
// be sent. Its entry is set aside.
var ErrUnsendable = errors.New("the remote's protocol cannot carry it")

// These mark the errors of a Receipt that leave the connection up. After either of
// the last two the route reads its unacknowledged entries again, and the Remote must
// see to it that no later message of the route overtakes this one meanwhile.
var (
	// ErrOverLimit sets the entry aside, and the route moves on.
	ErrOverLimit = errors.New("it is over the remote's limit")
	// ErrNotNow is logged, and the route waits before it sends the entry again.
	ErrNotNow = errors.New("the remote did not take it")
	// ErrOutOfTurn has the entry sent again at once. It is not for the first that is
	// sent after Discerning.Begin.
	ErrOutOfTurn = errors.New("the message was out of turn")
)

// OutRoute is a group whose entries go to the remote.
type OutRoute struct {
	Stream, Group string
	// StartAtEnd skips the entries that are there when the group is made.
	StartAtEnd bool
	// MaxAge, if not zero, skips entries that arrived longer ago than this.
	MaxAge time.Duration
	// PayloadField, if not empty, is the one field that is sent.
	PayloadField string
}

// Remote is a connection, as Outbound uses it. It is safe for concurrent use.
type Remote interface {
	// Send starts sending an entry of the route with that index. It may block, but
	// not beyond the connection's end. Any error but ErrUnsendable ends the connection.
	Send(route int, entry core.Entry, m broker.Message) (Receipt, error)
	// Context ends with the connection, and its cause says why.
	Context() context.Context
	// Abort ends the connection.
	Abort(cause error)
	// Written and Confirmed are those of its Socket.
	Written() int64
	Confirmed() int64
}

// Discerning is a Remote whose protocol says why it does not take a message.
type Discerning interface {
	// Begin is called each time that a route starts from its first unacknowledged
	// entry, with none in flight. stream is the Number of its core.StreamInfo.
	Begin(route int, stream uint64)
	// Blames reports whether the connection, which has ended, did so over a message.
	Blames() bool
}

// Receipt is the remote's answer to one message.
type Receipt interface {
	// Done is closed when there is an answer, and perhaps when there can be none.
	Done() <-chan struct{}
	// Error, after Done, is nil only if the remote has the message.
	Error() error
}

// Outbound sends its routes' entries in order, and acknowledges each once the
// remote has. The groups' pending lists are its only store.
type Outbound struct {
	b      *broker.Broker
	log    *Log
	routes []*route

	// flight is held from an entry's sending to its answer: for writing by one that
	// is sent alone, and for reading by any other.
	flight sync.RWMutex
	// settled says that an entry was confirmed or set aside in this Run.
	settled atomic.Bool
}

// NewOutbound declares the routes' streams and groups. It starts nothing.
func NewOutbound(b *broker.Broker, log *Log, routes []OutRoute) (*Outbound, error) {
	out := &Outbound{b: b, log: log}
	return out, b.Do(context.Background(), func(tx *broker.Tx) error {
		for i, r := range routes {
			if err := tx.Declare(r.Stream, core.DeclaredGroup{Name: r.Group, StartAtEnd: r.StartAtEnd}); err != nil {
				return err
			}
			log.watched.add(RouteState{Stream: r.Stream, Group: r.Group})
			out.routes = append(out.routes, &route{OutRoute: r, out: out, index: i})
		}
		return nil
	})
}

// Run sends over one connection until that or ctx ends, and returns why. After
// ctx has ended it still waits for the answers that are due, so the caller must
// end the connection when it will wait no longer. What is left unacknowledged
// goes to the group's next reader. One Run may be active at a time.
func (out *Outbound) Run(ctx context.Context, remote Remote) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(remote.Context(), func() { stop(context.Cause(remote.Context())) })()
	var running sync.WaitGroup
	for _, r := range out.routes {
		running.Go(func() { r.run(ctx, remote) })
	}
	running.Wait()
	<-ctx.Done()
	if out.settled.Swap(false) {
		return afterProgress{context.Cause(ctx)}
	}
	return context.Cause(ctx)
}
