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

// ErrUnsendable marks an error from Sender.Send for a message that can never be sent. Its entry is set aside.
var ErrUnsendable = errors.New("the remote's protocol cannot carry it")

// These mark the errors of a Receipt that leave the connection up. After ErrNotNow or ErrOutOfTurn, the route starts
// again from its first unacknowledged entry. Until then, the Sender must keep later messages from overtaking this one.
var (
	// ErrOverLimit sets the entry aside, and the route moves on.
	ErrOverLimit = errors.New("it is over the remote's limit")
	// ErrNotNow is logged, and the route waits before it sends the entry again.
	ErrNotNow = errors.New("the remote did not take it")
	// ErrOutOfTurn has the entry sent again at once. The first message after Sender.Restart must not get it.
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

// Sender is a protocol's way to publish over one connection. Each route calls it from a goroutine of its own.
type Sender interface {
	// Restart is called whenever a route starts from its first unacknowledged entry, with none in flight. route is
	// the index of the OutRoute, and stream is the Number of its core.StreamInfo.
	Restart(route int, stream uint64)
	// Send starts to send an entry. It may block until the connection ends. Any error but ErrUnsendable ends the
	// connection.
	Send(route int, entry core.Entry, m broker.Message) (Receipt, error)
	// EndedByMessage reports whether a message can be why the connection has ended.
	EndedByMessage() bool
}

// remote is a connection with its protocol.
type remote struct {
	*Conn
	Sender
}

// Receipt is the remote's answer to one message.
type Receipt interface {
	// Done is closed when there is an answer. It may stay open if the connection ends.
	Done() <-chan struct{}
	// Error, after Done, is nil only if the remote has the message.
	Error() error
}

// Outbound sends its routes' entries in order, and acknowledges each entry once the remote has. It stores nothing but
// the groups' pending lists.
type Outbound struct {
	b      *broker.Broker
	log    *Log
	routes []*route

	// inFlight is held from an entry's sending until its answer. An entry that must be sent alone takes the write
	// lock, and any other takes a read lock.
	inFlight sync.RWMutex
	// progressed says that an entry was confirmed or set aside in this Run.
	progressed atomic.Bool
}

// NewOutbound declares the routes' streams and groups. It starts nothing.
func NewOutbound(b *broker.Broker, log *Log, routes []OutRoute) (*Outbound, error) {
	out := &Outbound{b: b, log: log}
	return out, b.Do(context.Background(), func(tx *broker.Tx) error {
		for i, r := range routes {
			if err := tx.Declare(r.Stream, core.DeclaredGroup{Name: r.Group, StartAtEnd: r.StartAtEnd}); err != nil {
				return err
			}
			log.status.add(RouteState{Stream: r.Stream, Group: r.Group})
			out.routes = append(out.routes, &route{OutRoute: r, out: out, index: i})
		}
		return nil
	})
}

// Run sends over one connection until the connection or ctx ends, and returns why. After ctx has ended, Run still
// waits for outstanding answers until the connection ends. Unacknowledged entries go to the group's next reader. One
// Run may be active at a time.
func (out *Outbound) Run(ctx context.Context, conn *Conn, sender Sender) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(conn.Context(), func() { stop(conn.Cause()) })()
	var running sync.WaitGroup
	for _, r := range out.routes {
		running.Go(func() { r.run(ctx, remote{conn, sender}) })
	}
	running.Wait()
	<-ctx.Done()
	if out.progressed.Swap(false) {
		return afterProgress{context.Cause(ctx)}
	}
	return context.Cause(ctx)
}
